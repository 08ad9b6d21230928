"""Writes runs for the hook's tests: any source, any age, any fault."""

import contextlib
import itertools
import sqlite3
import time
from pathlib import Path

from conftest import ROOT
from rows import insert

HOSTS = [f"gpu{number}" for number in range(1, 9)]
GBPS = 380.0
ONE_WAY, PACED, VERIFIED = 1, 4, 8
ALL_SIGNALS = (1 << 19) - 1


class Runs:
    def __init__(self, path):
        self.path = Path(path)
        if self.path.exists():
            return
        migrations = sorted((ROOT / "schema").glob("*.sql"))
        with self.connect() as database:
            database.executescript("".join(each.read_text() for each in migrations))
            database.execute(f"PRAGMA application_id = {int.from_bytes(b'FSWP', 'big')}")
            database.execute(f"PRAGMA user_version = {len(migrations)}")

    def __str__(self):
        return str(self.path)

    @contextlib.contextmanager
    def connect(self):
        with contextlib.closing(sqlite3.connect(self.path)) as database:
            database.execute("PRAGMA synchronous = OFF")
            with database:
                yield database

    def sql(self, statement, *values):
        """Runs a statement, in which :run is the newest run."""
        with self.connect() as database:
            database.execute(statement.replace(":run", "(SELECT max(id) FROM runs)"), values)

    def sweep(self, *slow, age=0, **options):
        """A run that ended `age` seconds ago, with rail 1 of the `slow` hosts at half rate."""
        return self.add(slow, time.time() - age - 30, 30, **options)

    def soak(self, *slow, seconds=60, soak=60, age=0, **options):
        """A soak that starts now: it may end a minute ahead, as the hook allows for clock skew."""
        return self.add(slow, time.time() - age, seconds, soak=soak, **options)

    def add(self, slow, start, seconds, hosts=HOSTS, source="rdma-hardware", soak=0, gbps=GBPS):
        steps = list(plan(hosts, slow, passes=4 if soak else 1))
        window = seconds / len(steps)
        with self.connect() as database:
            header = (source, "full", 1, start, start + seconds, "test", len(hosts), 2, 0)
            run = insert(database, "runs", [(None, *header)])
            insert(database, "settings", [(run, "soak", str(soak))])
            for node, name in enumerate(hosts):
                add_node(database, run, node, name)
            for step, (phase, attempt, flags, cells) in enumerate(steps):
                timing = (start + step * window, int(window * 1e9))
                insert(database, "steps", [(run, step, phase, attempt, 0, *timing)])
                for rail, src, dst in cells:
                    halved = rail == 1 and (hosts[src] in slow or hosts[dst] in slow)
                    bps = gbps * 1e9 / (2 if halved else 1)
                    key = (run, step, rail, src, dst)
                    reading = (
                        int(bps * window / 8),
                        timing[1],
                        int(bps / 1e3),
                        3000,
                        4000,
                        1,
                        None,
                    )
                    insert(database, "cells", [(*key, 0, flags | VERIFIED, *reading)])
        return run

    def counter(self, node, signal, delta=0, state=0):
        self.sql(
            "INSERT INTO counters SELECT :run, 2, 0, ?, id, 0, 0, ?, ?, 1000"
            " FROM signals WHERE name = ?",
            *(node, state, delta, signal),
        )


def add_node(database, run, node, name):
    insert(database, "nodes", [(run, node, name, None, None, None, "ok", 0, None, None)])
    database.executemany(
        "INSERT INTO ports (run, node, rail, state, guid, device, number, link_gbps, mtu, signals)"
        " VALUES (?, ?, ?, 'ok', ?, ?, 1, 400, 4096, ?)",
        [(run, node, rail, f"{name}/{rail}", f"mlx5_{rail}", ALL_SIGNALS) for rail in (0, 1)],
    )


def plan(hosts, slow, passes):
    """Steps as (phase, attempt, flags, cells): every pair, then retests of the slow ports."""
    nodes = range(len(hosts))
    for attempt, total in itertools.product(range(passes), nodes):
        pairs = [
            (a, b) for a, b in itertools.permutations(nodes, 2) if (a + b) % len(hosts) == total
        ]
        if pairs:
            yield "sweep", attempt, 0, [(rail, *pair) for rail in (0, 1) for pair in pairs]
    healthy = [node for node in nodes if hosts[node] not in slow]
    for node in (node for node in nodes if hosts[node] in slow):
        for attempt, partner in enumerate(healthy[:3]):
            yield "retest", attempt, ONE_WAY, [(1, node, partner)]
            yield "retest", attempt, ONE_WAY, [(1, partner, node)]
