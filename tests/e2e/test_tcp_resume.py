"""Interrupted sweeps and the database, with ranks on loopback."""

import contextlib
import os
import random
import shutil
import signal
import socket
import sqlite3
import time

import pytest
from conftest import need, run
from hosts import Namespace, send, wait_until
from sweeps import (
    FULL_SIZE,
    Sweep,
    assert_each_pair_once,
    named,
    on_loopback,
    query,
    stored_steps,
    verdict,
)

RANKS = 6
NODES = [f"{socket.gethostname()}:{index}" for index in range(RANKS)]
# Loopback rates follow the CPU's noise, so nothing may count as slow.
OPTIONS = ("--duration", "0.2", "--qps", "1", "--threshold", "99")
# 15 steps, so that a sweep is still running when mpirun passes a signal on, up to 1 s late.
LONG_SWEEP = ("--duration", "0.4", "--max-pairs", "1")
READINGS = "SELECT step, src, dst, bytes FROM measurements"


def sweep_of(database, *options, ranks=RANKS):
    return Sweep(on_loopback(ranks), database, *OPTIONS, *options)


def refusal(database, *options):
    """Starts two ranks, which must leave the file as it was."""
    before = database.read_bytes()
    launcher = [*on_loopback(2), "--mca", "odls_base_sigkill_timeout", "0"]  # ends 2 s sooner
    command = [*launcher, "--", "--db", database, "--transport", "tcp", *OPTIONS, *options]
    done = run(*command, expect=2)
    assert database.read_bytes() == before
    assert done.stdout == "" and done.stderr.count("fabsweep-run:") == 1
    return done.stderr


@pytest.fixture
def database(tmp_path):
    need("mpirun")
    return tmp_path / "sweep.db"


def test_a_run_outlives_ctrl_c_and_sigterm(database):
    kept = set()
    for number, resume in ((signal.SIGINT, []), (signal.SIGTERM, ["--resume"])):
        with sweep_of(database, *LONG_SWEEP, *resume) as sweep:
            sweep.wait_for_steps(stored_steps(database) + 1)
            sweep.process.send_signal(number)
            output = sweep.finish(3)
            assert "--resume --run 1" in output and "dropp" not in output
        partial = verdict(database)
        assert partial["status"] == "attention" and not partial["coverage"]["finished"]
        assert not partial["stragglers"] and not partial["suspects"]
        assert kept < set(query(database, READINGS))
        kept = set(query(database, READINGS))

    assert "--duration was 0.4" in refusal(database, "--max-pairs", "1", "--resume")
    with sweep_of(database, *LONG_SWEEP, "--resume") as sweep:
        sweep.finish(0, 3)
    assert kept < set(query(database, READINGS))
    assert query(database, "SELECT run, finished FROM run_list") == [(1, 1)]
    assert_each_pair_once(database, NODES)
    assert "nothing to resume" in refusal(database, *LONG_SWEEP, "--resume")


def test_ranks_that_share_a_host_keep_their_names(database):
    with sweep_of(database, "--max-pairs", "1") as sweep:
        sweep.wait_for_steps(1)
        send([sweep.ranks()[1]], signal.SIGKILL)
        assert f"dropped: {NODES[1]} " in sweep.finish(3)
        assert NODES[1] in named(verdict(database)["suspects"])
        assert query(database, "SELECT node FROM node_list WHERE state != 'ok'") == [(NODES[1],)]
        assert_each_pair_once(database, NODES[:1] + NODES[2:])


def test_readers_are_welcome_during_a_sweep_and_writers_are_not(database):
    with sweep_of(database, "--soak", "10m", "--duration", "0.05", ranks=2) as sweep:
        sweep.wait_for_steps(1)
        assert verdict(database)["coverage"]["cells_measured"] == 2
        assert NODES[1] in run("fabsweep", "export", "--db", database, "--format", "csv").stdout

        with contextlib.closing(sqlite3.connect(database, timeout=30)) as slow_reader:
            slow_reader.execute("BEGIN")
            (steps,) = slow_reader.execute("SELECT count(*) FROM steps").fetchone()
            second = run(*on_loopback(2), "--", "--db", database, "--transport", "tcp", expect=2)
            released_at = time.time()
        sweep.wait_for_steps(steps + 4)
        started = query(database, f"SELECT started_at FROM steps WHERE step = {steps + 3}")
        assert started[0][0] < released_at, "the sweep waited for the reader"
        assert "another fabsweep is writing" in second.stderr and second.stdout == ""
        assert query(database, "SELECT run FROM run_list") == [(1,)]


def test_other_files_are_refused_untouched_and_a_read_only_copy_is_read(database, tmp_path):
    with sweep_of(database, ranks=2) as sweep:
        sweep.finish(0, 3)
    folder = tmp_path / "archive"
    folder.mkdir()
    copy = shutil.copy(database, folder)
    with contextlib.closing(Namespace("unshare", "--map-root-user", "-n", "-u", "-m")) as box:
        box.sh(f"mount --bind -o ro {folder} {folder}; ! touch {copy}")
        assert NODES[1] in box.sh(f"fabsweep export --db {copy} --format csv")
        assert '"finished": true' in box.sh(f"fabsweep verdict --db {copy} --json || true")

    query(database, "PRAGMA user_version = 1000")
    assert "upgrade fabsweep" in refusal(database)
    foreign = tmp_path / "foreign.db"
    query(foreign, "CREATE TABLE recipes (name)")
    assert "not a fabsweep database" in refusal(foreign)


def test_a_full_disk_keeps_what_was_stored(database, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    with contextlib.closing(Namespace("unshare", "--map-root-user", "-n", "-u", "-m")) as box:
        box.sh(f"ip link set lo up; mount -t tmpfs -o size=4m none {disk}")
        launcher = [*box.enter, "-m", *on_loopback(RANKS)]
        inside = f"/proc/{box.pid}/root{disk}"
        options = (*OPTIONS, "--max-pairs", "1", "--db", disk / "sweep.db")

        def copy_out():
            shutil.copy(f"{inside}/sweep.db", database)
            return set(query(database, READINGS))

        with Sweep(launcher, database, *options) as sweep:
            wait_until(lambda: "step 2" in sweep.output or "step 1" in sweep.output)
            while sweep.process.poll() is None:  # takes what a finished commit's journal frees
                box.sh(f"cat /dev/zero >>{disk}/ballast || true")
            output = sweep.finish(2)
            assert "full" in output and "--resume" in output and "dropp" not in output
        os.unlink(f"{inside}/ballast")
        kept = copy_out()
        with Sweep(launcher, database, *options, "--resume") as sweep:
            sweep.finish(0, 3)
        assert kept < copy_out()
    assert query(database, "PRAGMA integrity_check") == [("ok",)]
    assert_each_pair_once(database, NODES)


def stored(database, sql):
    with contextlib.suppress(sqlite3.OperationalError):  # killed before it had tables
        return query(database, sql) if database.exists() else []
    return []


def kill_at_random(sweep, chance):
    """In start-up, in a step or in a commit. Returns what had been committed just before."""
    database = sweep.database
    journal = database.with_name(f"{database.name}-journal")
    wait_until(lambda: sweep.process.poll() is not None or sweep.ranks())
    time.sleep(chance.uniform(0, 1.2))
    committed = stored(database, READINGS)
    pids = [pid for _, pid in sorted(sweep.ranks().items())] + sweep.processes()
    deadline = time.monotonic() + chance.choice([0, 0.3])
    while time.monotonic() < deadline and not journal.exists():
        pass
    was_running = sweep.process.poll() is None
    send(pids, signal.SIGKILL)
    return committed, was_running


def test_kills_at_random_moments_lose_nothing(database):
    """Every process is killed at once, the launcher too."""
    chance = random.Random(4)
    kills_left, in_commit, runs = 100 if FULL_SIZE else 3, 0, 0
    while kills_left or database.exists():
        resume = ["--resume"] * len(stored(database, "SELECT run FROM run_list"))
        committed = stored(database, READINGS)
        with sweep_of(database, "--duration", "0.02", "--max-pairs", "1", *resume) as sweep:
            if kills_left:
                committed, was_running = kill_at_random(sweep, chance)
                kills_left -= was_running
            else:
                sweep.finish(0, 1, 3)
        in_commit += database.with_name("sweep.db-journal").exists()
        assert query(database, "PRAGMA integrity_check") == [("ok",)]
        assert set(committed) <= set(stored(database, READINGS))
        if stored(database, "SELECT finished FROM run_list") == [(1,)]:
            assert_each_pair_once(database, NODES)
            database.unlink()
            runs += 1
    print(f"{runs} runs were finished; {in_commit} kills left a journal behind")


def test_a_killed_launcher_takes_its_ranks_along(database):
    with sweep_of(database, "--soak", "10m", ranks=2) as sweep:
        sweep.wait_for_steps(1)
        sweep.process.kill()
        wait_until(lambda: not sweep.processes(), 15, "mpirun and the ranks to end")
