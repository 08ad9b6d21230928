"""Runs for the readers' tests: imported from made-up rates, then given what only a sweep has."""

import csv
import json
import random
import sqlite3
from contextlib import closing

from conftest import BUILD, ROOT, run

SEEDS = ROOT / "tests" / "fuzz" / "seeds"
HOSTILE = [
    "<script>alert(1)</script>",
    "a\"b'c,d",
    "=1+1",
    "'quoted",
    "节点一",
    "#5",
    "back\\slash",
    "@a;b",
]


def hosts(count):
    return [f"gpu{number:02}" for number in range(1, count + 1)]


def query(db, sql, *parameters):
    with closing(sqlite3.connect(db)) as connection, connection:
        return connection.execute(sql, parameters).fetchall()


class Loader:
    """Imports text, bytes or a path into a database of its own."""

    def __init__(self, folder):
        self.folder, self.db = folder, folder / "sweep.db"

    def __call__(self, content, *options, expect=0):
        path = content
        if isinstance(content, (str, bytes)):
            path = self.folder / "input"
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("fabsweep", "import", "--db", self.db, path, *options, expect=expect)

    def cells(self, columns="src, dst, rail, round(gbps, 6)"):
        return query(self.db, f"SELECT {columns} FROM matrix ORDER BY src, dst, rail, attempt")

    def refusal(self, content, *options):
        message = self(content, *options, expect=2).stderr
        assert not self.db.exists()
        return message


def read_json(command, db, *options):
    done = run("fabsweep", command, "--db", db, "--json", *options, expect=(0, 1, 3))
    return json.loads(done.stdout)


def add_run(db, names, limits=None, rails=1, gbps=390, day=None, noise=0.003):
    """`limits` maps (node, rail, "tx" or "rx") to a share of full rate. Returns the run's id."""
    limits = limits or {}
    chance = random.Random(day or 0)
    path = db.with_suffix(".csv")
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(["src", "dst", "rail", "gbps"])
        for rail in range(rails):
            for src in names:
                for dst in names:
                    share = min(limits.get((src, rail, "tx"), 1), limits.get((dst, rail, "rx"), 1))
                    writer.writerow(
                        [src, dst, rail, f"{gbps * share * chance.gauss(1, noise):.4f}"]
                    )
    when = ["--time", f"2025-01-{day:02}"] if day else []
    run("fabsweep", "import", "--db", db, path, *when)
    return query(db, "SELECT max(run) FROM run_list")[0][0]


def simulate(db, flags):
    """Adds a simulated sweep, for what an import cannot hold."""
    run(BUILD / "tests" / "sim" / "fabsim", "--db", db, "--nodes", 16, "--rails", 2, *flags.split())
    return db


def node_number(db, run_id, name):
    return query(db, "SELECT node FROM nodes WHERE run = ? AND name = ?", run_id, name)[0][0]


def set_port(db, run_id, name, rail, **columns):
    assignments = ", ".join(f"{column} = ?" for column in columns)
    place = (run_id, node_number(db, run_id, name), rail)
    sql = f"UPDATE ports SET {assignments} WHERE run = ? AND node = ? AND rail = ?"
    query(db, sql, *columns.values(), *place)


def add_counters(db, run_id, signal, deltas):
    """Makes each step a second long, and counts `deltas`, by node, on rail 0 in the first."""
    number = query(db, "SELECT id FROM signals WHERE name = ?", signal)[0][0]
    query(db, "UPDATE steps SET nanoseconds = 1e9 WHERE run = ?", run_id)
    query(db, "UPDATE ports SET signals = signals | (1 << ?) WHERE run = ?", number, run_id)
    for name, delta in deltas.items():
        row = (run_id, node_number(db, run_id, name), number, delta)
        query(db, "INSERT INTO counters VALUES (?, 0, 0, ?, ?, 0, 0, 0, ?, 1000)", *row)
