#!/bin/bash
# Soaks a drained node where SSH is closed, and releases it if it is clean.
#
#   recheck-reservation.sh DATABASE NODE PARTNERS [HOOK OPTIONS] [-- SWEEP OPTIONS]
#   recheck-reservation.sh /shared/sweep.db gpu17 'gpu[18-20]'
#
# Slurm starts no job on a drained node, even in a reservation. So this reserves the node, lifts
# the drain for the soak, and puts it back with the same reason for the hook to decide.
set -euo pipefail

database=${1:?give the database} node=${2:?give the drained node} partners=${3:?give partners}
shift 3
hook=()
while (($#)) && [[ $1 != -- ]]; do hook+=("$1") && shift; done
(($# == 0)) || shift
# Draining needs an administrator, who is often root, and mpirun refuses root unless told.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

reservation=fabsweep-$node

reason=$(sinfo --all --noheader --nodes="$node" --format=%E)
if [[ $reason != 'fabsweep: '* || $reason == *$'\n'* ]]; then
  echo "$node is not one node that fabsweep drained: $reason" >&2
  exit 2
fi

# It has no end, so that the node stays out of use even if this script is killed.
scontrol create reservation ReservationName="$reservation" Nodes="$node,$partners" \
  Users="$(id -un)" StartTime=now Duration=UNLIMITED Flags=MAINT,IGNORE_JOBS

restore() {
  local now
  now=$(sinfo --all --noheader --nodes="$node" --format=%E)
  # Whoever has taken the node out of service meanwhile keeps it, and the hook then leaves it alone.
  if [[ $now == none || -z $now ]]; then
    scontrol update NodeName="$node" State=DRAIN Reason="$reason"
  fi
  scontrol delete ReservationName="$reservation" ||
    echo "delete the reservation $reservation once its job has ended" >&2
}
trap restore EXIT

scontrol update NodeName="$node" State=UNDRAIN
status=0
salloc --job-name=fabsweep-recheck --reservation="$reservation" --nodelist="$node,$partners" \
  --exclusive --time=15 --immediate=600 \
  fabsweep-launch -- --db "$database" --nodes "$node" --soak 90s "$@" || status=$?
trap - EXIT
restore

case $status in 0 | 1 | 3) ;; *) exit 2 ;; esac
fabsweep-cordon --db "$database" --slurm --release --apply "${hook[@]}"
