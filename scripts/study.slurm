#!/bin/bash
# sbatch scripts/study.slurm STUDY OUT
# Submit it again after a time limit or a crash, with any number of tasks: the study resumes.
#SBATCH --job-name=cosmogain
#SBATCH --ntasks=64
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=2G
#SBATCH --time=00:30:00
#SBATCH --requeue

set -euo pipefail
study=${1:?Give a study file or name}
out=${2:?Give an output folder that every node can write to}

# sbatch passes on your environment. Before it, load the MPI module that mpi4py uses, activate the Python
# environment, and fill this folder with `cosmogain data fetch` on a node that has a network.
: "${COSMOGAIN_DATA:?Set it to the folder of the surveys files}"

export OMP_NUM_THREADS=1
srun cosmogain study "$study" --out "$out"
