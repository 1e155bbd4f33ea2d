#!/bin/sh
# A cohort as a job array, with no scheduler and no open port: task I of N labels every Nth image.
#   sbatch --array=1-20 deploy/slurm_array.sh my.model slides -o out
# The array must count from 1 with no gaps. To continue after a failure, submit all of it again.
#SBATCH --job-name=gigactf
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#SBATCH --time=04:00:00
#SBATCH --requeue
set -eu

if [ "${SLURM_ARRAY_TASK_MIN:-}" != 1 ] || [ "$SLURM_ARRAY_TASK_MAX" != "$SLURM_ARRAY_TASK_COUNT" ]; then
    echo "Error: submit this with --array=1-N" >&2
    exit 2
fi
exec gigactf label "$@" --part "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --workers "$SLURM_CPUS_PER_TASK"
