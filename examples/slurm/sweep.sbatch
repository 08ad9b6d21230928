#!/bin/bash
# Sweeps whole nodes, then runs the hook. Arguments after the database go to the hook:
#
#   sbatch --nodes=64 sweep.sbatch /shared/sweep.db [--apply]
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

fabsweep-launch -- --db "$database"
# 0, 1 and 3 are verdicts. After anything else the newest run is not this one.
case $? in 0 | 1 | 3) ;; *) exit 2 ;; esac
fabsweep-cordon --db "$database" --slurm "$@"
