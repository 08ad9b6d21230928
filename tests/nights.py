"""A cluster of which each simulated sweep sees a part, stored as if hardware had measured it."""

import json
import sqlite3
from contextlib import closing

from conftest import BUILD, run

FABSIM = BUILD / "tests" / "sim" / "fabsim"
DAY = 86400


def sweep(db, nodes, faults=None, *flags, days_ago=0.0, rails=2):
    """`nodes` are numbers, and `faults` maps one to KIND:RAIL[:FACTOR]. Returns the run's id."""
    nodes = list(nodes)
    planted = [
        fault.replace(":", f":{nodes.index(node)}:", 1)
        for node, fault in (faults or {}).items()
        if node in nodes
    ]
    flags += ("--fault", ",".join(planted)) if planted else ()
    shape = ("--nodes", len(nodes), "--rails", rails, "--seed", int(days_ago * 100))
    run(FABSIM, "--db", db, *shape, "--age", f"{days_ago * DAY + 300:.0f}s", *flags)
    with closing(sqlite3.connect(db)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        (run_id,) = database.execute("SELECT max(id) FROM runs").fetchone()
        database.execute("UPDATE runs SET source = 'rdma-hardware' WHERE id = ?", (run_id,))
        for place, node in enumerate(nodes):
            values = {"run": run_id, "place": place, "name": f"n{node}"}
            where = "WHERE run = :run AND node = :place"
            database.execute(f"UPDATE nodes SET name = :name {where}", values)
            host = "WHERE run = :run AND name = 'gpu' || :place"
            database.execute(f"UPDATE devices SET name = :name {host}", values)
            database.execute(f"UPDATE ports SET guid = :name || '/' || rail {where}", values)
    return run_id


def status(db, *options):
    done = run("fabsweep", "status", "--db", db, "--json", *options, expect=(0, 1, 3))
    document = json.loads(done.stdout)
    assert done.returncode == {"healthy": 0, "stragglers": 1, "attention": 3}[document["status"]]
    return document


def export(db, form, *options):
    return run("fabsweep", "export", "--db", db, "--format", form, *options).stdout


def excluded(db, *options):
    return export(db, "slurm-exclude", *options).strip()


def ack(db, *words, expect=0):
    return run("fabsweep", "ack", "--db", db, *words, expect=expect)
