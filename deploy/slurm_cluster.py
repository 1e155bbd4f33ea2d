"""Run a gigactf command on workers that dask-jobqueue starts as SLURM jobs.

On a node that may submit jobs, in an environment and a folder that the compute nodes share:

    pip install dask-jobqueue cryptography
    python deploy/slurm_cluster.py --jobs 8 --interface ib0 label my.model slides -o out

Jobs that die or reach their time limit are replaced. All connections need a certificate that is made for this run.
Set the partition and the account in SBATCH_PARTITION and SBATCH_ACCOUNT.
"""

import argparse
import os

from dask_jobqueue import SLURMCluster
from distributed import Client

from gigactf.cli import cli

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--jobs", type=int, default=4, help="how many SLURM jobs to keep running")
parser.add_argument("--cores", type=int, default=4, help="for each job")
parser.add_argument("--memory", default="8GB", help="for each job")
parser.add_argument("--walltime", default="04:00:00", help="for each job")
parser.add_argument("--interface", required=True, help="the network between the nodes, such as ib0; lo on one node")
parser.add_argument("command", nargs=argparse.REMAINDER, help="what would follow 'gigactf'")
arguments = parser.parse_args()

with SLURMCluster(
    cores=arguments.cores,
    processes=1,
    memory=arguments.memory,
    walltime=arguments.walltime,
    interface=arguments.interface,
    security=True,
    shared_temp_directory=os.getcwd(),  # for the workers' keys, which only this user can read
    scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
) as cluster:
    cluster.adapt(minimum_jobs=arguments.jobs, maximum_jobs=arguments.jobs)
    with Client(cluster):
        cli(arguments.command, prog_name="gigactf")
