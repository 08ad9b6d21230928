#!/bin/sh
# One end of an ib_write_bw pair, for fabsweep-launch --prove. Rank 0 serves, and rank 1 connects.
# Usage: perftest.sh SERVER SECONDS DEVICE0 OPTIONS0 DEVICE1 OPTIONS1

server=$1 limit=$2
shift $((2 + 2 * OMPI_COMM_WORLD_RANK))
device=$1 options=$2

if ! command -v ib_write_bw >/dev/null; then
  echo "ib_write_bw is not installed on $(uname -n); it is in the package perftest" >&2
  exit 1
fi
# Next to the card, as fabsweep's own threads are.
cores=$(cat "/sys/class/infiniband/$device/device/local_cpulist" 2>/dev/null) &&
  taskset -p -c "$cores" $$ >/dev/null 2>&1

# shellcheck disable=SC2086 # the options are plain words
set -- timeout "$limit" ib_write_bw -d "$device" $options
[ "$OMPI_COMM_WORLD_RANK" = 0 ] && exec "$@" >/dev/null

for _ in $(seq 40); do
  said=$("$@" "$server" 2>&1) && break
  case $said in *"Couldn't connect"*) sleep 0.25 ;; *) break ;; esac
done
echo "$said"
