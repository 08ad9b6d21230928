"""Starts sweeps in the background and inspects what they stored, for the failure tests."""

import contextlib
import itertools
import json
import os
import re
import signal
import sqlite3
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from conftest import run
from hosts import is_named, processes, send, wait_until

FULL_SIZE = os.environ.get("FABSWEEP_FULL_SIZE") == "1"


def on_loopback(ranks):
    return ["fabsweep-launch", "--hosts", ",".join(["localhost"] * ranks), "--allow-run-as-root"]


def query(database, sql):
    with contextlib.closing(sqlite3.connect(database, timeout=30)) as connection:
        return connection.execute(sql).fetchall()


def stored_steps(database):
    with contextlib.suppress(sqlite3.OperationalError):  # no tables yet
        if database.exists():
            return query(database, "SELECT count(DISTINCT step) FROM measurements")[0][0]
    return 0


def verdict(database):
    return json.loads(
        run("fabsweep", "verdict", "--db", database, "--json", expect=(0, 1, 3)).stdout
    )


def named(findings):
    return {finding["node"] for finding in findings}


def assert_each_pair_once(database, nodes, rail=0):
    cells = Counter(query(database, f"SELECT src, dst, status FROM matrix WHERE rail = {rail}"))
    among = {cell: count for cell, count in cells.items() if {*cell[:2]} <= {*nodes}}
    assert among == {(*pair, "ok"): 1 for pair in itertools.permutations(nodes, 2)}


def side_by_side(cases, at_once=6):
    """Runs cases that mostly wait for time-outs. Each future gives its case's result or failure."""
    with ThreadPoolExecutor(at_once) as pool:
        return {name: pool.submit(case) for name, case in cases.items()}


class Sweep:
    """A TCP sweep. All its local processes inherit a mark, by which they are found and ended."""

    def __init__(self, launcher, database, *options, **variables):
        self.database = database
        self._log = database.with_suffix(".log")
        self._mark = f"SWEEP_UNDER_TEST={database}".encode()
        environment = {**os.environ, "SWEEP_UNDER_TEST": str(database), **variables}
        environment["TMPDIR"] = str(database.parent)
        command = [*launcher, "--", "--db", database, "--transport", "tcp", *options]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command], stdout=log, stderr=log, env=environment
            )

    def __enter__(self):
        return self

    def __exit__(self, kind, error, trace):
        self.kill()
        if error:
            print(self.output)

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def processes(self):
        return processes(lambda entry: self._mark in (entry / "environ").read_bytes().split(b"\0"))

    def ranks(self):
        found = {}
        for pid in self.processes():
            with contextlib.suppress(OSError):
                environment = Path(f"/proc/{pid}/environ").read_bytes()
                rank = re.search(rb"OMPI_COMM_WORLD_RANK=([0-9]+)", environment)
                if rank and is_named(pid, "fabsweep-run"):
                    found[int(rank[1])] = pid
        return found

    def wait_for_steps(self, count, seconds=60):
        def reached():
            ended = self.process.poll() is not None
            return stored_steps(self.database) >= count or ended

        wait_until(reached, seconds, f"step {count}")
        assert self.process.poll() is None, "the sweep ended too soon"

    def finish(self, *codes, seconds=120):
        """The launcher must end by itself, with one of these codes, and leave no process."""
        assert self.process.wait(seconds) in codes
        wait_until(lambda: not self.processes(), 5, "the launcher's children to end")
        return self.output

    def kill(self):
        def nothing_left():
            left = self.processes()
            send(left, signal.SIGKILL)
            return not left

        self.process.kill()
        wait_until(nothing_left)
        self.process.wait()
