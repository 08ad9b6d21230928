"""Made-up runs for the report's tests, written straight into the schema's tables."""

import random
import sqlite3
from contextlib import closing

from conftest import BUILD, run
from rows import insert

STARTED = 1767236400  # 2026-01-01T03:00:00Z
OK, UNREACHABLE = 0, 3
PAUSE_RX_US, PAUSE_TX_US, CRC_ERRORS = 2, 3, 12
SOME_SIGNALS = 1 << PAUSE_RX_US | 1 << PAUSE_TX_US | 1 << CRC_ERRORS
FAILED = "failed"
HOSTILE = [
    "</script><script>window.hacked=1</script>",
    "<!--<script>",
    "<img src=x onerror=window.hacked=1>",
    "=cmd|' /C calc'!A0",
    "__proto__",
    "a\"b'c&amp;\\",
    "{{data}}",
    "节点一",
]
SIX_FAULTS = """--nodes 64 --rails 4 --leaf-size 16 --name-leaves --ecmp
--fault tx:17:1:0.3,rx:40:0,dead:5:1,downtrained:22:2,corrupt:50:3,unsteady:9:0"""
CABLED = """--cabled --ecmp --nodes 24 --leaf-size 4 --fault tx:9:0:0.3
--bad-cables leaf1:6:0.25:out,spine2:all:0.5"""


def simulate(folder, options):
    folder.mkdir(exist_ok=True)
    run(BUILD / "tests" / "sim" / "fabsim", "--db", folder / "sweep.db", *options.split())
    return folder / "sweep.db"


def report_of(db, *options, name="out"):
    run("fabsweep", "report", "--db", db, "--out", db.parent / name, *options)
    return db.parent / name


def healthy(src, dst, rail):
    return 390


def cells(count, rails, steps, rate):
    noise = random.Random(1)
    for step in range(steps):
        for rail in range(rails):
            for src in range(count):
                dst = src ^ (step + 1)
                gbps = rate(src, dst, rail)
                key = (1, step, rail, src, dst)
                if gbps == FAILED:
                    yield *key, UNREACHABLE, 0, None, None, None, None, None, 0, "retry exceeded"
                elif gbps is not None:
                    size = round(gbps * noise.uniform(0.99, 1) * 1e9 / 8)
                    yield *key, OK, 0, size, 10**9, size * 8 // 1000, 3000, 4500, 0, None


def make_db(folder, names, rate=healthy, rails=1, counters=(), signals=0, steps=None, **header):
    """Step t - 1 takes a second and pairs node i with i ^ t, so `names` counts a power of two.

    `rate` gives Gb/s, FAILED or None. A counter is (first step, last step, rail, node, signal,
    delta). The source is an import, whose matrix alone proves a straggler.
    """
    if isinstance(names, int):
        names = [f"gpu{node}" for node in range(names)]
    steps = len(names) - 1 if steps is None else steps
    path, seed = folder / "sweep.db", folder / "seed.csv"
    path.unlink(missing_ok=True)
    seed.write_text("src,dst,gbps\na,b,1\nb,a,1\n")
    run("fabsweep", "import", "--db", path, seed)
    with closing(sqlite3.connect(path)) as db, db:
        for table in ("nodes", "ports", "steps", "cells"):
            db.execute(f"DELETE FROM {table}")
        header = dict(node_count=len(names), rail_count=rails, started_at=STARTED, **header)
        db.execute(f"UPDATE runs SET {', '.join(f'{key} = :{key}' for key in header)}", header)
        nodes = ((1, node, name, "ok", 0) for node, name in enumerate(names))
        insert(db, "nodes", nodes, "(run, node, name, state, target)")
        ports = (
            (1, node, rail, "ok", f"mlx5_{rail}", signals)
            for node in range(len(names))
            for rail in range(rails)
        )
        insert(db, "ports", ports, "(run, node, rail, state, device, signals)")
        insert(db, "steps", ((1, t, "sweep", 0, 0, STARTED + t, 10**9) for t in range(steps)))
        insert(db, "cells", cells(len(names), rails, steps, rate))
        deltas = (
            (1, last, rail, node, signal, 0, last - first, 0, delta, (last - first + 1) * 1000)
            for first, last, rail, node, signal, delta in counters
        )
        insert(db, "counters", deltas)
    return path


def make_report(folder, *arguments, **options):
    return report_of(make_db(folder, *arguments, **options))
