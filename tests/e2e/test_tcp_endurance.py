"""Many ranks on loopback: no hang, and no growth from step to step."""

import contextlib
import os
import time
from pathlib import Path

from conftest import need
from sweeps import FULL_SIZE, Sweep, on_loopback, query, stored_steps

RANKS, REPEATS = (64, 10) if FULL_SIZE else (16, 1)
WINDOW = "0.05" if FULL_SIZE else "0.25"  # a quarter of the steps must last long enough to sample
OPTIONS = ("--duration", WINDOW, "--qps", "2", "--threshold", "99", "--pair-timeout", "60")
ALLOWED_GROWTH_KIB = 1024
MEASURED = "SELECT DISTINCT src, dst FROM matrix WHERE status = 'ok'"
FAILED = "SELECT * FROM matrix WHERE status NOT IN ('ok', 'local-error')"


def usage(pid):
    """Descriptors, and KiB of memory that belongs to no file."""
    status = Path(f"/proc/{pid}/status").read_text()
    return len(os.listdir(f"/proc/{pid}/fd")), int(status.split("RssAnon:")[1].split()[0])


def sample(sweep):
    """Each rank's usage in the second and in the last quarter of the sweep's steps."""
    sweep.wait_for_steps(1, seconds=300)
    ranks = sweep.ranks()
    early, late = ({rank: [] for rank in ranks} for _ in range(2))
    deadline = time.monotonic() + 1200
    with contextlib.suppress(OSError, IndexError):  # the ranks have ended
        while time.monotonic() < deadline:
            now = {rank: usage(pid) for rank, pid in ranks.items()}
            steps = stored_steps(sweep.database)
            if steps >= RANKS - 1:
                break
            quarter = {1: early, 3: late}.get(steps * 4 // (RANKS - 1))
            for rank in quarter or ():
                quarter[rank].append(now[rank])
            time.sleep(0.02)
    return early, late


def growth(early, late, column):
    """From the most that a rank held early on to the least that it held late."""
    return max(
        min(row[column] for row in late[rank]) - max(row[column] for row in early[rank])
        for rank in early
    )


def test_a_large_sweep_neither_hangs_nor_grows(tmp_path):
    need("mpirun")
    for repeat in range(REPEATS):
        database = tmp_path / f"{repeat}.db"
        started = time.monotonic()
        with Sweep([*on_loopback(RANKS), "--retries", "0"], database, *OPTIONS) as sweep:
            early, late = sample(sweep)
            assert "dropp" not in sweep.finish(0, 1, 3, seconds=600)
            assert query(database, "SELECT finished FROM run_list") == [(1,)]
            assert len(query(database, MEASURED)) == RANKS * (RANKS - 1)
            assert query(database, FAILED) == []
            descriptors, memory = growth(early, late, 0), growth(early, late, 1)
            print(f"{time.monotonic() - started:.0f} s, {descriptors:+} fds, {memory:+} KiB")
            assert len(early) == RANKS and descriptors <= 0 and memory <= ALLOWED_GROWTH_KIB
