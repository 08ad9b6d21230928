"""Runs fabsim, and reads what it stored with the real readers."""

import json
import sqlite3
from contextlib import closing

import jsonschema
from conftest import BUILD, ROOT, run

FABSIM = BUILD / "tests" / "sim" / "fabsim"
SCHEMA = jsonschema.Draft7Validator(json.loads((ROOT / "schema/verdict.schema.json").read_text()))
EXIT_CODES = {"healthy": 0, "stragglers": 1, "attention": 3}


def simulate(flags, *more):
    return json.loads(run(FABSIM, *flags.split(), *more).stdout)


def verdict_of(db, *flags):
    """Every verdict that a test reads is also held to the schema and to its exit code."""
    done = run("fabsweep", "verdict", "--db", db, "--json", *flags, expect=(0, 1, 3))
    verdict = json.loads(done.stdout)
    SCHEMA.validate(verdict)
    assert done.returncode == EXIT_CODES[verdict["status"]]
    return verdict


def judge_cells(folder, cells, *flags):
    """Imports (src, dst, Gb/s) rows as the newest run of a database in the folder."""
    lines = ["src,dst,gbps", *(f"{src},{dst},{gbps}" for src, dst, gbps in cells)]
    (folder / "matrix.csv").write_text("\n".join(lines))
    run("fabsweep", "import", "--db", folder / "import.db", folder / "matrix.csv")
    return verdict_of(folder / "import.db", *flags)


def named(verdict):
    """Everything but the notes, as sorted (list, kind, node, rail) tuples."""
    return sorted(
        (
            (name, finding["kind"], finding["node"], finding["rail"])
            for name in ("stragglers", "suspects", "fabric", "setup")
            for finding in verdict[name]
        ),
        key=str,
    )


def notes(verdict):
    return {note["kind"]: note for note in verdict["notes"]}


def query(db, sql):
    with closing(sqlite3.connect(db)) as connection, connection:
        return connection.execute(sql).fetchall()
