#!/bin/bash
# Soaks a drained node over SSH, and releases it if it is clean. The node stays drained meanwhile,
# and an allocation keeps jobs off its healthy partners.
#
#   recheck-ssh.sh DATABASE NODE PARTNERS [HOOK OPTIONS] [-- SWEEP OPTIONS]
#   recheck-ssh.sh /shared/sweep.db gpu17 'gpu[18-20]'
set -u

database=${1:?give the database} node=${2:?give the drained node} partners=${3:?give partners}
shift 3
hook=()
while (($#)) && [[ $1 != -- ]]; do hook+=("$1") && shift; done
(($# == 0)) || shift
# Draining needs an administrator, who is often root, and mpirun refuses root unless told.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# The node is outside the allocation, so the launcher starts every rank by SSH and not by srun.
salloc --job-name=fabsweep-recheck --nodelist="$partners" --exclusive --time=15 --immediate=600 \
  fabsweep-launch --hosts "$node,$partners" -- --db "$database" --nodes "$node" --soak 90s "$@"
case $? in 0 | 1 | 3) ;; *) exit 2 ;; esac
fabsweep-cordon --db "$database" --slurm --release --apply "${hook[@]}"
