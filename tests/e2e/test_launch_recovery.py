"""
fabsweep-launch's decisions in cases that a real sweep cannot be made to produce on demand.

mpirun and the hosts are real. fabsweep-run and fabsweep are stand-in scripts.
"""

import shutil
from pathlib import Path

import pytest
from conftest import run
from hosts import Hosts

SWEEP = """#!/bin/sh
rank=$OMPI_COMM_WORLD_RANK host=$(uname -n)
say() {{ [ "$rank" != 0 ] || printf '@fabsweep %s\\n' "$@"; }}
[ "$rank" != 0 ] || echo "$host $OMPI_COMM_WORLD_SIZE $*" >>{folder}/starts
case "$*" in *--resume*) resumed=true ;; *) resumed=false ;; esac
{behaviour}
"""
READER = """#!/bin/sh
case "$*" in *--json) echo '{{"coverage": {{"finished": {finished}}}}}' ;; *) echo "$*" ;; esac
exit 3
"""


@pytest.fixture
def hosts(tmp_path):
    made = Hosts(tmp_path / "hosts", count=3, rails=0)
    yield made
    made.close()


@pytest.fixture
def launch(hosts, tmp_path, monkeypatch):
    """Returns the launcher's result, and for each start its rank 0, size and options."""
    installed = Path(shutil.which("fabsweep-launch")).resolve()
    programs = tmp_path / "bin"
    programs.mkdir()
    (tmp_path / "share").symlink_to(installed.parent.parent / "share")
    (tmp_path / "db").mkdir()
    (tmp_path / "starts").touch()
    shutil.copy(installed, programs)
    monkeypatch.setenv("OMPI_MCA_odls_base_sigkill_timeout", "0")  # ends jobs 2 s sooner

    def start(behaviour, *options, expect, finished="false"):
        for name, script in (("fabsweep-run", SWEEP), ("fabsweep", READER)):
            text = script.format(folder=tmp_path, behaviour=behaviour, finished=finished)
            (programs / name).write_text(text)
            (programs / name).chmod(0o755)
        command = [programs / word if word == installed.name else word for word in hosts.launcher]
        done = run(*command, *options, "--", "--db", tmp_path / "db/x.db", expect=expect)
        assert list((tmp_path / "db").iterdir()) == []
        return done, [line.split() for line in (tmp_path / "starts").read_text().splitlines()]

    return start


def test_rank_0_moves_to_a_host_that_sees_the_database(hosts, launch, tmp_path):
    hosts.nodes[0].sh(f"mount -t tmpfs none {tmp_path}/db")
    done, starts = launch("say alive 'run 7' done", expect=3)
    assert [start[:2] for start in starts] == [["node1", "3"]]
    assert done.stdout.endswith("--run 7\n") and "dropp" not in done.stderr


def test_a_folder_that_no_host_shares_is_refused_before_the_sweep(hosts, launch, tmp_path):
    for node in hosts.nodes:
        node.sh(f"mount -t tmpfs none {tmp_path}/db")
    done, starts = launch("say alive 'run 7' done", expect=2)
    assert starts == [] and "shared file system" in done.stderr and done.stdout == ""


@pytest.mark.parametrize("behaviour", ["exit 127", "kill -SEGV $$"])
def test_what_befalls_every_rank_is_a_setup_error(launch, behaviour):
    done, starts = launch(behaviour, expect=2)
    assert len(starts) == 1 and "dropp" not in done.stderr and done.stdout == ""


def test_an_unknown_mpirun_option_drops_nobody(launch):
    done, starts = launch("say done", "--no-such-option", expect=2)
    assert starts == [] and "no-such-option" in done.stderr and "dropp" not in done.stderr


def test_a_rank_killed_with_its_script_is_still_found(launch):
    killed = "$resumed && say done && exit; say alive 'run 7'; sleep 0.3\n"
    killed += "[ $host != node1 ] || kill -KILL $PPID $$; sleep 60"
    done, starts = launch(killed, expect=3)
    assert "dropped: node1 (10.0.0.2)\n" in done.stderr
    assert starts[1][:2] == ["node0", "2"] and starts[1][-3:] == ["--resume", "--run", "7"]


def test_restarts_are_bounded_and_blame_nobody(launch):
    done, starts = launch("say alive 'run 7'", "--retries", "1", expect=3)
    assert len(starts) == 2 and "dropp" not in done.stderr
    assert "--resume --run 7" in done.stderr and done.stdout.endswith("--run 7\n")


def test_a_slow_host_is_not_taken_for_dead(hosts, launch):
    hosts.delay_logins(1, 2.5)
    crash = "say alive 'run 7'; ! $resumed || say done"
    done, starts = launch(crash, "--probe-timeout", "2", expect=3)
    assert [start[1] for start in starts] == ["3", "3"] and "dropp" not in done.stderr


def test_a_dead_host_in_an_allocation_is_left_alone(hosts, launch, monkeypatch):
    """mpirun reads the allocation from these variables, and must keep to the hosts it is given."""
    monkeypatch.setenv("SLURM_JOBID", "1")
    monkeypatch.setenv("SLURM_NODELIST", "10.0.0.1,10.0.0.2,10.0.0.3")
    monkeypatch.setenv("SLURM_TASKS_PER_NODE", "1(x3)")
    hosts.refuse_logins(0)
    _, starts = launch("say alive 'run 7' done", "--mca", "plm", "^slurm", expect=3)
    assert [start[:2] + start[-2:] for start in starts] == [["node1", "2", "--lost", "10.0.0.1"]]


def test_losing_all_partners_gives_the_partial_verdict(launch):
    done, starts = launch("sleep 0.5; say alive 'run 7' 'lost 1' 'lost 2' failed", expect=3)
    assert len(starts) == 1 and "too few hosts" in done.stderr and done.stdout.endswith("--run 7\n")


def test_a_run_that_finished_unheard_is_not_resumed(launch):
    done, starts = launch("say alive 'run 7'", expect=3, finished="true")
    assert len(starts) == 1 and done.stdout.endswith("--run 7\n")


def test_a_host_whose_rank_alone_keeps_failing_to_start_is_dropped(launch):
    behaviour = "[ $host != node1 ] || exit 1; [ $OMPI_COMM_WORLD_SIZE = 2 ] || sleep 60\n"
    done, starts = launch(behaviour + "say alive 'run 7' done", expect=3)
    assert "dropped: node1 " in done.stderr
    assert starts[-1][1] == "2" and starts[-1][-2:] == ["--lost", "node1"]
