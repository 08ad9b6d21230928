#!/bin/bash
# Shows what fabsweep saw on a job's nodes, and on the switches between them, around its run.
#
#   why-slow.sh DATABASE JOB [OPTIONS OF fabsweep status]
#
# Slurm forgets a job minutes after its end. From then on this needs accounting, for sacct.
set -euo pipefail

database=${1:?give the path of the database} job=${2:?give the id of a job}
shift 2
export SLURM_TIME_FORMAT=%s

line=$(squeue --noheader --states=all --jobs="$job" --format='%N|%S|%e' 2>/dev/null) || true
[[ $line ]] ||
  line=$(sacct --noheader --parsable2 --allocations --jobs="$job" --format=NodeList,Start,End) || true
if [[ $line == *$'\n'* ]]; then
  echo "$job is several jobs; name one, as in 4711_3" >&2
  exit 2
fi
IFS='|' read -r nodes start end <<<"$line"
if [[ -z $nodes || $nodes == None* || ! $start =~ ^[0-9]+$ ]]; then
  echo "Slurm knows no job $job that has started" >&2
  exit 2
fi

stamp() { date --utc --date="@$1" +%FT%TZ; }
window=(--from "$(stamp "$start")")
# While a job runs, its end is unknown or lies ahead.
if [[ $end =~ ^[0-9]+$ ]] && ((end < $(date +%s))); then
  window+=(--to "$(stamp $((end + 1)))")
fi
exec fabsweep status --db "$database" --nodes "$nodes" "${window[@]}" "$@"
