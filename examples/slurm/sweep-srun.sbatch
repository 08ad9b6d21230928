#!/bin/bash
# Sweeps with srun and PMIx, for sites without mpirun, then runs the hook:
#
#   sbatch --nodes=64 sweep-srun.sbatch DATABASE [HOOK OPTIONS] [-- SWEEP OPTIONS]
#
# Nothing resumes the sweep if a node dies, as fabsweep-launch does in sweep.sbatch.
#SBATCH --job-name=fabsweep
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=00:30:00
# The login node's locked-memory limit is often too low for RDMA.
#SBATCH --propagate=NONE
set -u

database=${1:?give the path of the database}
shift
hook=()
while (($#)) && [[ $1 != -- ]]; do hook+=("$1") && shift; done
(($# == 0)) || shift

# MPI's own traffic stays off RDMA. To keep it off the fabric's cables too, name the management
# network in OMPI_MCA_btl_tcp_if_include.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=tcp,self OMPI_MCA_coll=^hcoll,ucc OMPI_MCA_osc=^ucx

newest_run() { fabsweep runs --db "$database" 2>/dev/null | awk 'END { print $1 }'; }

before=$(newest_run)
srun --mpi=pmix --cpu-bind=none fabsweep-run --db "$database" "$@"
status=$?
# srun's own failures exit with 1 too, so the run must be seen to be new.
[[ $status == [013] && $(newest_run) != "$before" ]] || exit 2
fabsweep-cordon --db "$database" --slurm "${hook[@]}"
