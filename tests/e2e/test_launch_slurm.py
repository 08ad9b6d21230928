"""How fabsweep-launch uses Slurm's names, with stand-ins for scontrol and mpirun."""

import os

import pytest
from clusters import stand_in
from test_launch_options import Launch

# Addresses stand for the host names that resolve, so that nothing asks DNS.
NODES = """NodeName=gpu1 NodeAddr=203.0.113.1 NodeHostName=198.51.100.1 State=IDLE
NodeName=gpu2 NodeAddr=203.0.113.2 NodeHostName=198.51.100.2 State=IDLE
NodeName=gpu3 NodeAddr=198.51.100.3 NodeHostName=a..b State=IDLE"""
JOB = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "gpu[1-2]"}
BY_ADDRESS = ["198.51.100.1", "198.51.100.2", "198.51.100.3"]


@pytest.fixture
def launch(tmp_path):
    recorder = Launch(tmp_path)
    slurm = {**stand_in(tmp_path, "scontrol", f"echo '{NODES}'"), "SLURM_CONF": os.devnull}

    def start(*words, **variables):
        recorder("--management", "eth0", *words, **slurm, **variables)
        return recorder

    return start


def test_ssh_takes_the_host_name_or_else_the_address(launch):
    started = launch("--hosts", "gpu1,198.51.100.2,gpu3")
    assert started.hosts == BY_ADDRESS
    assert " 3 gpu1 gpu2 gpu3 " in " ".join(started.words)


def test_a_host_outside_the_job_is_reached_by_ssh(launch):
    started = launch("--hosts", "gpu[1-3]", **JOB)
    assert started.hosts == BY_ADDRESS and "SLURM_JOB_ID" not in started.environment


def test_a_prolog_uses_ssh(launch):
    started = launch(**JOB, SLURM_SCRIPT_CONTEXT="prolog_slurmctld")
    assert started.hosts == BY_ADDRESS[:2] and "SLURM_JOB_ID" not in started.environment


def test_either_name_excludes(launch):
    started = launch("--hosts", "gpu[1-3]", "--", "--exclude", "198.51.100.1")
    assert started.hosts == BY_ADDRESS[1:] and "--exclude" not in started.words
