#!/bin/bash
# Sweeps a large job's nodes before it starts. If the hook drains one, Slurm requeues the job.
# In slurm.conf, with prolog.conf beside this file:
#
#   PrologSlurmctld=/shared/fabsweep/prolog.sh
#
# Slurm starts no step from a prolog, so SlurmUser must be able to ssh to the nodes. If the sweep
# cannot run, the job starts all the same. What happened is in the file DATABASE.prolog.log.
set -u

# Slurm gives a prolog no PATH.
export PATH=/usr/local/bin:/usr/bin:/bin
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
# shellcheck source=examples/slurm/prolog.conf
source "$(dirname "$0")/prolog.conf" || exit 0

[[ ${SLURM_JOB_NAME:-} != fabsweep* ]] || exit 0
(($(scontrol show hostnames "$SLURM_JOB_NODELIST" | wc -l) >= fewest_nodes)) || exit 0
exec >>"$database.prolog.log" 2>&1 || exit 0
echo "$(date --iso-8601=seconds) job $SLURM_JOB_ID on $SLURM_JOB_NODELIST"

# A database takes one sweep at a time.
exec 9>"$database.prolog.lock" || exit 0
flock --wait "$wait_seconds" 9 || { echo "skipped: another job's sweep is running" && exit 0; }

timeout --kill-after=20 "$sweep_seconds" fabsweep-launch -- --db "$database" "${sweep[@]}" 9>&-
(($? == 1)) || exit 0
fabsweep-cordon --db "$database" --slurm "${hook[@]}"
# Only a drain keeps the requeued job from meeting the same node again.
reasons=$(sinfo --all --noheader --nodes="$SLURM_JOB_NODELIST" --format=%E)
[[ $reasons != *'fabsweep: '* ]]
