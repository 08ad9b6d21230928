#!/bin/bash
# Submits sweep.sbatch, from beside this file, on idle nodes at a priority that any job preempts.
# Of more than MOST_NODES idle nodes, it takes those that were tested longest ago.
#
#   [MOST_NODES=256] sweep-idle.sh DATABASE [HOOK OPTIONS] [-- SWEEP OPTIONS]
#
# It needs the partition of preempt.conf, or another in SBATCH_PARTITION.
set -euo pipefail

database=${1:?give the path of the database}
partition=${SBATCH_PARTITION:-fabsweep} most=${MOST_NODES:-256}
fewest=4 # a port is slow only in comparison with others

queued=$(squeue --all --noheader --name=fabsweep-idle --format=%i)
if [[ $queued ]]; then
  echo "the last sweep, job $queued, has not ended"
  exit 0
fi

# Not --states=idle, which takes in nodes that are drained, reserved or powered down.
states=$(sinfo --noheader --Node --partition="$partition" --format='%N %t')
[[ $states ]] || { echo "there is no partition $partition; see preempt.conf" >&2 && exit 2; }
mapfile -t idle < <(awk '$2 == "idle" { print $1 }' <<<"$states")
if ((${#idle[@]} < fewest)); then
  echo "only ${#idle[@]} nodes are idle"
  exit 0
fi

count=$((${#idle[@]} < most ? ${#idle[@]} : most))
join() { printf '%s\n' "$@" | paste -sd,; }
if ((${#idle[@]} > most)) && [[ -s $database ]]; then
  nodes=$(fabsweep status --db "$database" --nodes "$(join "${idle[@]}")" --stalest "$most")
else
  nodes=$(join "${idle[@]:0:count}")
fi

# If a job takes one of the nodes first, this one gives up after five minutes.
sbatch --job-name=fabsweep-idle --partition="$partition" --nodelist="$nodes" --nodes="$count" \
  --time=30 --deadline=now+35minutes --no-requeue "$(dirname "$0")/sweep.sbatch" "$@"
