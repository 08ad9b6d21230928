#!/bin/bash
# Tests the inside of a node before each job. In slurm.conf:
#
#   Prolog=/shared/fabsweep/self-test-prolog.sh
#
# When a prolog fails, Slurm drains the node and requeues the job. So only a straggler fails it:
# a node that could not be tested, or is only a suspect, runs the job, and the log says why.
set -u

# Slurm gives a prolog no PATH.
export PATH=/usr/local/bin:/usr/bin:/bin
fabsweep-run --self-test 2>&1 | logger --tag fabsweep
((PIPESTATUS[0] != 1))
