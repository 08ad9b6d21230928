#!/bin/sh
# Runs one rank for fabsweep-launch and reports its start and its death. mpirun kills every rank
# when one dies, so only a report from the spot tells which was first.
# Usage: rank.sh MARKER|- ORDINALS|- COUNT [SLURM_NAME|-]... PROGRAM [ARGUMENT]...
#   MARKER    a file beside the database, which rank 0 must see
#   ORDINALS  for each rank, its number among the ranks that share its host, or x: "0,1,x"
#   COUNT     how many names follow: none, or Slurm's name for each rank's node

marker=$1 ordinals=$2 count=$3 rank=$OMPI_COMM_WORLD_RANK
shift 3
if [ "$count" != 0 ]; then
  slurm_name=$(shift "$rank" && echo "$1")
  [ "$slurm_name" = - ] || export FABSWEEP_SLURM_NAME="$slurm_name"
  shift "$count"
fi
name=$(uname -n)

# A rank keeps its name when an earlier one on its host is dropped.
if [ "$ordinals" != - ]; then
  ordinal=$(echo "$ordinals" | cut -d , -f $((rank + 1)))
  if [ "$ordinal" != x ]; then
    name=$name:$ordinal
    export FABSWEEP_NODE_NAME="$name"
  fi
fi
echo "@fabsweep-rank $rank started $name"

if [ "$rank" = 0 ] && [ "$marker" != - ]; then
  if [ ! -e "$marker" ]; then
    echo "@fabsweep-rank $rank folder missing"
    exit 0
  fi
  echo "@fabsweep-rank $rank folder shared"
fi

child='' ending=''
trap 'ending=yes; kill -TERM $child 2>/dev/null' HUP INT TERM
"$@" &
child=$!
exec 2>/dev/null # the shell's own "Killed" would say nothing new
wait "$child"
status=$?

if [ "$ending" ]; then
  while kill -0 "$child"; do wait "$child"; done
  exit 0
fi
if [ "$status" != 0 ]; then
  echo "@fabsweep-rank $rank exited $status"
  sleep 3 # mpirun stops passing output on as soon as this script fails
fi
exit "$status"
