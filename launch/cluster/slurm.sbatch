#!/bin/bash
# Untried on a real cluster. Submit it from an environment with ".[cuda]" installed:
#   sbatch launch/cluster/slurm.sbatch --flagfile=ggt_gpu --data_dir=/shared/data --workdir=/shared/run
# JAX gives each task one GPU, so keep the two counts below equal. A requeued job resumes.
#SBATCH --job-name=ggt
#SBATCH --nodes=2
#SBATCH --gpus-per-node=4
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
#SBATCH --requeue
set -euo pipefail

srun --kill-on-bad-exit=1 ggt train --coordinator=auto "$@"
