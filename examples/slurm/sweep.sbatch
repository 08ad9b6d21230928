#!/bin/bash
# Sweeps whole nodes, then runs the hook:
#
#   sbatch --nodes=64 sweep.sbatch DATABASE [HOOK OPTIONS] [-- SWEEP OPTIONS]
#   sbatch --nodes=64 sweep.sbatch /shared/sweep.db --apply -- --quick
#
# Every node must see the database. --apply needs a Slurm administrator's rights.
#SBATCH --job-name=fabsweep
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=00:30:00
# A node that dies is a finding, not the end of the job.
#SBATCH --no-kill
# The login node's locked-memory limit is often too low for RDMA.
#SBATCH --propagate=NONE
set -u

database=${1:?give the path of the database}
shift
hook=()
while (($#)) && [[ $1 != -- ]]; do hook+=("$1") && shift; done
(($# == 0)) || shift
# Draining needs an administrator, who is often root, and mpirun refuses root unless told.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

fabsweep-launch -- --db "$database" "$@"
status=$?
# A preempted sweep is unfinished, and the job that preempts it is waiting.
[[ $(scontrol show job "${SLURM_JOB_ID:-0}" 2>&1) != *PreemptTime=[0-9]* ]] || exit 0
# 0, 1 and 3 are verdicts. After anything else the newest run is not this one.
case $status in 0 | 1 | 3) ;; *) exit 2 ;; esac
fabsweep-cordon --db "$database" --slurm "${hook[@]}"
