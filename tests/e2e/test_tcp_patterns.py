"""Patterns through the real engine, on loopback. tests/lab checks their rates."""

import signal
import sqlite3

import pytest
from conftest import run
from hosts import send, wait_until
from sweeps import Sweep, on_loopback, query, verdict


def steps(database):
    try:
        return query(database, "SELECT count(*) FROM steps")[0][0] if database.exists() else 0
    except sqlite3.OperationalError:  # no tables yet
        return 0


def test_a_ring_takes_nccls_qps_and_outlives_a_rank(tmp_path):
    database = tmp_path / "sweep.db"
    options = ("--pattern", "ring", "--duration", 0.3, "--node-timeout", 4, "--threshold", 90)
    with Sweep(on_loopback(4), database, *options, NCCL_IB_QPS_PER_CONNECTION="2") as sweep:
        wait_until(lambda: steps(database) >= 5, 60)
        send([sweep.ranks()[2]], signal.SIGKILL)
        sweep.finish(3)
    found = verdict(database)
    assert found["coverage"]["finished"] and found["stragglers"] == []
    assert [finding["kind"] for finding in found["suspects"]] == ["unresponsive"]
    assert query(database, "SELECT value FROM run_settings WHERE name = 'qps'") == [("2",)]
    sizes = query(database, "SELECT count(*) FROM ring_edges WHERE status = 'ok' GROUP BY step")
    assert (len(sizes), sizes[0], sizes[-1]) == (5, (4,), (3,))


@pytest.mark.parametrize(
    "words, cause",
    [
        ("--pattern ring --quick", "do not go with"),
        ("--pattern incast --verify full", "holds rates down"),
        ("--pattern ring --check", "no load"),
        ("--senders 3", "needs --pattern incast"),
        ("--pattern tree", "pairs|ring|incast|cross-rail"),
    ],
)
def test_options_that_do_not_fit_are_refused(words, cause, tmp_path):
    assert cause in run("fabsweep-run", *words.split(), expect=2, cwd=tmp_path).stderr
