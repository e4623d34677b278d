#!/usr/bin/env bash
# One task of the array that submit-array starts. Its arguments are the cameras' file and the list of camera-days.
#SBATCH --job-name=tensorbg
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=2G
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

IFS=$'\t' read -r day camera < <(sed -n "${SLURM_ARRAY_TASK_ID}p" "$2")
exec tensorbg nightly "$1" --once --camera="$camera" --day="$day"
