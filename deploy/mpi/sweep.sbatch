#!/bin/sh
#SBATCH --job-name=sweepengine
#SBATCH --ntasks=34
#SBATCH --mem-per-cpu=4G
#SBATCH --time=02:00:00
#SBATCH --requeue

# sbatch sweep.sbatch [FLAG...]    or, without SLURM:    RANKS=8 sh sweep.sbatch [FLAG...]
# Rank 0 schedules, rank 1 runs the sweep, the others work. A job that is run again resumes.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
exec mpirun -np "${RANKS:-$SLURM_NTASKS}" sweepengine run --config sweep.toml "$@"
