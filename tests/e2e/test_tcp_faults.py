"""Faults in mid-sweep, on hosts that are namespaces with shaped links."""

import contextlib
import functools
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import run
from hosts import Hosts, send, wait_until
from sweeps import FULL_SIZE, Sweep, assert_each_pair_once, named, query, side_by_side, verdict

NODES = [f"node{index}" for index in range(5)]
OPTIONS = "--interface eth1,eth2 --duration 0.3 --qps 2 --pair-timeout 1.5 --node-timeout 4".split()
# One pair at a time leaves a fault the time to land. Short duplex TCP windows vary by a third.
OPTIONS += "--max-pairs 1 --threshold 50".split()
PATIENCE = "--heartbeat-timeout 4 --probe-timeout 10".split()
OPEN_MPI_5 = os.environ.get("FABSWEEP_OPENMPI5")


def stop_rank(hosts, index):
    send(hosts.rank(index), signal.SIGSTOP)


# Each: what happens, to which host, after how many steps, and which list must name it.
FAULTS = {
    "link cut": (Hosts.cut_link, 2, 1, "stragglers"),
    "port down": (Hosts.port_down, 2, 1, "stragglers"),
    "rank killed": (Hosts.kill_rank, 1, 1, "suspects"),
    "rank 0 killed": (Hosts.kill_rank, 0, 1, "suspects"),
    "node frozen": (Hosts.freeze, 3, 1, "suspects"),
    "node off": (Hosts.power_off, 3, 1, "suspects"),
    "rank 0's node off": (Hosts.power_off, 0, 1, "suspects"),
    "silent from the start": (Hosts.power_off, 0, 0, "suspects"),
    "login refused": (Hosts.refuse_logins, 2, 0, "suspects"),
}
CASES = [(4, name) for name in FAULTS]
CASES += [(5, name) for name in (FAULTS if FULL_SIZE else ("rank killed", "rank 0's node off"))]


def open_mpi(version):
    """Version 5 keeps the ABI of 4.1, so one build runs under both."""
    if version == 4:
        return []
    if not OPEN_MPI_5:
        pytest.skip("set FABSWEEP_OPENMPI5 to the prefix of Open MPI 5")
    return ["--mpirun", f"{OPEN_MPI_5}/bin/mpirun", "-x", f"LD_LIBRARY_PATH={OPEN_MPI_5}/lib"]


@contextlib.contextmanager
def cluster(folder, **options):
    with contextlib.closing(Hosts(folder / "hosts", len(NODES), **options)) as hosts:
        yield hosts


def assert_no_rank_is_left(hosts, but=None):
    others = [index for index in range(len(NODES)) if index != but]
    wait_until(lambda: not any(map(hosts.rank, others)), 10, "the ranks to end")


def strike(folder, version, name):
    fault, index, after_steps, listed_in = FAULTS[name]
    database = folder / "sweep.db"
    with cluster(folder, rails=2, rate="20mbit") as hosts:
        launcher = [*hosts.launcher, *PATIENCE, *open_mpi(version)]
        if not after_steps:
            fault(hosts, index)
            launcher += ["--launch-timeout", "6"]
        with Sweep(launcher, database, *OPTIONS) as sweep:
            if after_steps:
                sweep.wait_for_steps(after_steps)
                fault(hosts, index)
            output = sweep.finish(1 if listed_in == "stragglers" else 3)
            assert_no_rank_is_left(hosts, but=index)

            victim = NODES[index] if after_steps else f"10.0.0.{index + 1}"
            result = verdict(database)
            assert victim in named(result[listed_in]) and victim in output
            blamed = query(database, "SELECT node FROM node_list WHERE state != 'ok'")
            blamed += [(node,) for node in named(result["stragglers"])]
            assert blamed == [(victim,)]
            assert (f"dropped: {victim}" in output) == (listed_in == "suspects")
            assert query(database, "SELECT run, finished FROM run_list") == [(1, 1)]
            survivors = NODES[:index] + NODES[index + 1 :]
            assert_each_pair_once(database, survivors, rail=0)
            assert_each_pair_once(database, NODES if result["stragglers"] else survivors, rail=1)
            assert all(straggler["rail"] == 0 for straggler in result["stragglers"])


def read_a_file_that_never_answers(folder):
    os.mkfifo(folder / "topology.conf")
    mpirun = "mpirun --allow-run-as-root --oversubscribe -np 2 fabsweep-run --transport tcp".split()
    files = ("--db", folder / "sweep.db", "--topology", folder / "topology.conf")
    return run(*mpirun, *files, "--node-timeout", 2, expect=2)


@pytest.fixture(scope="module", autouse=True)
def stuck_job(tmp_path_factory):
    """It only waits, so it does that beside the other tests."""
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(read_a_file_that_never_answers, tmp_path_factory.mktemp("stuck"))


@pytest.fixture(scope="module")
def strikes(request, tmp_path_factory):
    chosen = [
        item.callspec.params for item in request.session.items if "strikes" in item.fixturenames
    ]
    cases = [(params["version"], params["name"]) for params in chosen]
    return side_by_side(
        {case: functools.partial(strike, tmp_path_factory.mktemp("f"), *case) for case in cases}
    )


@pytest.mark.parametrize("version, name", CASES)
def test_the_survivors_are_measured_and_the_victim_is_named(strikes, version, name):
    strikes[version, name].result()


def test_workers_stop_when_rank_0_freezes_and_its_host_is_not_blamed(tmp_path):
    database = tmp_path / "sweep.db"
    with cluster(tmp_path) as hosts:

        def bytes_in(seconds):
            before = sum(hosts.sent_bytes(index) for index in range(1, len(NODES)))
            time.sleep(seconds)
            return sum(hosts.sent_bytes(index) for index in range(1, len(NODES))) - before

        launcher = [*hosts.launcher, "--heartbeat-timeout", "60"]
        with Sweep(launcher, database, "--interface", "eth1", "--duration", "600") as sweep:
            wait_until(lambda: bytes_in(0.2) > 1e6, what="the load")
            stop_rank(hosts, 0)
            wait_until(lambda: bytes_in(0.5) < 1e4, 15, "the load to stop")
            sweep.process.terminate()
            assert "dropp" not in sweep.finish(3)
            assert_no_rank_is_left(hosts)


def test_a_file_that_never_answers_does_not_hang_the_job(stuck_job):
    assert "rank 0 is stuck on a file" in stuck_job.result().stderr
