#!/bin/bash
# Soaks a drained node over SSH, and releases it if it is clean. The node stays drained meanwhile,
# and an allocation keeps jobs off its healthy partners.
#
#   recheck-ssh.sh /shared/sweep.db gpu17 'gpu[18-20]'
set -u

database=${1:?give the database} node=${2:?give the drained node} partners=${3:?give partners}

# Without these variables, mpirun starts its ranks by SSH and not by srun.
salloc --job-name=fabsweep-recheck --nodelist="$partners" --exclusive --time=15 --immediate=600 \
  env -u SLURM_JOBID -u SLURM_JOB_ID -u SLURM_NODELIST -u SLURM_JOB_NODELIST \
  fabsweep-launch --hosts "$node,$partners" -- --db "$database" --soak 90s
case $? in 0 | 1 | 3) ;; *) exit 2 ;; esac
fabsweep-cordon --db "$database" --slurm --release --apply
