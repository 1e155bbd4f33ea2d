"""Run the benchmarks, and print their figures as JSON.

python -m tests.benchmarks KIT WORK [GROUP ...]
"""

import argparse
import json
import os
import platform
import shutil
import sys
from importlib import import_module

from tests.benchmarks.harness import Bench

# Each is a module of this folder, whose `run(bench)` returns its figures.
GROUPS = (
    "speed",
    "sizes",
    "accuracy",
    "foci",
    "tissue",
    "marks",
    "spectral",
    "peers",
    "paper_table",
    "formats",
    "exports",
    "correction",
    "tiles",
    "cluster",
    "kills",
    "viewer",
    "annotate",
)

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("kit", help="the folder that holds data and tools")
parser.add_argument("work", help="a folder with 20 GB free; the large images stay there for the next run")
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}; by default all")
arguments = parser.parse_args()
if unknown := set(arguments.groups) - set(GROUPS):
    parser.error(f"there is no group {unknown.pop()}")

bench = Bench(arguments.kit, arguments.work)
figures = {"machine": {"cores": len(os.sched_getaffinity(0)), "python": platform.python_version()}}
try:
    for group in arguments.groups or GROUPS:
        print(f"Running {group}", file=sys.stderr)
        figures[group] = import_module(f"tests.benchmarks.{group}").run(bench)
finally:
    shutil.rmtree(bench.scratch)
    print(json.dumps(figures, indent=1))
