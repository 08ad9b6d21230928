"""Describes the interface of the programs on PATH, in terms that a later release must still meet.

To record a release, build it and run, with its programs first on PATH:

    PYTHONPATH=tests python3 tests/e2e/released.py ITS-FABSIM tests/released/NAME
"""

import hashlib
import json
import re
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from conftest import run

READERS = ["verdict", "report", "export", "import", "runs", "history", "diff", "prune"]
COMMANDS = [f"fabsweep {name}" for name in READERS]
COMMANDS += ["fabsweep-run", "fabsweep-launch", "fabsweep-cordon"]

# Runs 1 to 6. The fabric declines, so that history has something to flag.
SWEEPS = ["", "", "", "--efficiency 0.9", "--efficiency 0.9 --fault tx:1:1:0.4"]
SWEEPS += ["--fault down:3:0"]
CALLS = [
    "fabsweep verdict --json --run 1",
    "fabsweep verdict --json --run 5 --threshold 20 --baseline robust --expect-nodes 4",
    "fabsweep verdict --json --run 5 --baseline mean --expect-rails 2",
    "fabsweep verdict --json --run 1 --expect-gbps 800",
    "fabsweep verdict --json",
    "fabsweep verdict --run 99",
    "fabsweep runs --json",
    "fabsweep history --json --run 5 --last 5 --decline 3",
    "fabsweep history --json gpu2",
    "fabsweep diff --json --min-change 2 1 5",
    "fabsweep diff --json 5 6",
    "fabsweep export --format json --run 5",
    "fabsweep export --format csv --run 5 --rail 1 --phase sweep",
    "fabsweep export --format csv",
    "fabsweep export --format matrix --run 5",
    "fabsweep export --format prometheus --run 5",
    "fabsweep export --format hostfile --run 6",
    "fabsweep export --format slurm-exclude --run 5 --keep-suspects",
    "fabsweep prune --keep 2 --max-age 90d --max-size 1G --dry-run",
    "fabsweep-cordon --json --run 5 --accept tcp --max-age 1h",
    "fabsweep-run --check --json --transport tcp --interface lo",
    "fabsweep-run --watch 1 --json --transport tcp --interface lo",
]
OPEN_OBJECTS = {"facts"}  # whose keys depend on the machine


def flags_of(command):
    """Each flag, with whether it takes a value, and its choices."""
    text = run(*command.split(), "--help").stdout
    found = re.findall(r"^  (--[\w-]+)(?: (\S+))?", text, re.MULTILINE)
    return {
        flag: ["a value", *re.findall(r"[a-z][\w-]*|AF_\w+", value)] if value else ["no value"]
        for flag, value in found
    }


def keys_of(value, path=""):
    """Each path, and again with its type where the value is not null."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in OPEN_OBJECTS:
                yield from keys_of(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from keys_of(item, f"{path}[]")
    elif value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


def digest_of(rows):
    return hashlib.sha256(repr(rows).encode()).hexdigest()[:16]


def shape_of(call, text):
    if text.startswith("{"):
        return {"keys": sorted(set(keys_of(json.loads(text))))}
    if "prometheus" in call:
        samples = [line.split("}")[0] for line in text.splitlines() if line[0] != "#"]
        return {"keys": sorted({re.sub(r'="[^"]*"', "", each) + "}" for each in samples})}
    if "csv" in call:
        return {"table": [line.split(",") for line in text.splitlines()]}
    return {"text": text} if "export" in call else {}


def replay(call, db):
    done = run(*call.split(), "--db", db, expect=None)
    return {"exit": done.returncode, **shape_of(call, done.stdout)}


def views_of(db, columns=None):
    """Each view's columns, and a digest of its rows. With `columns`, of those views and columns."""
    with closing(sqlite3.connect(db)) as database:
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall()
        views = {}
        for name in columns or [name for (name,) in names]:
            rows = database.execute(f"SELECT * FROM {name}")
            count = len(columns[name]["columns"]) if columns else None
            views[name] = {
                "columns": [column[0] for column in rows.description][:count],
                "rows": digest_of(sorted((row[:count] for row in rows), key=repr)),
            }
        return views


def restore(folder, db):
    with closing(sqlite3.connect(db)) as database:
        database.executescript("PRAGMA synchronous = OFF;" + (folder / "database.sql").read_text())
    return db


def record(fabsim, folder):
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        db = Path(scratch) / "sweep.db"
        for seed, flags in enumerate(SWEEPS):
            shape = f"--nodes 4 --rails 2 --noise 0.2 --seed {seed} --age {9 - seed}d {flags}"
            run(fabsim, "--db", db, *shape.split())
        with closing(sqlite3.connect(db)) as database:
            lines = list(database.iterdump())
            for pragma in ("application_id", "user_version"):
                (value,) = database.execute(f"PRAGMA {pragma}").fetchone()
                lines.append(f"PRAGMA {pragma} = {value};")
        (folder / "database.sql").write_text("\n".join(lines) + "\n")
        db = restore(folder, db.with_name("restored.db"))
        calls = {call: replay(call, db) for call in CALLS}
        for answer in calls.values():
            if "table" in answer:
                head, *rows = answer.pop("table")
                answer.update(columns=head, rows=digest_of(rows))
        flags = {command: flags_of(command) for command in COMMANDS}
        interface = {"flags": flags, "calls": calls, "views": views_of(db)}
    (folder / "interface.json").write_text(json.dumps(interface, indent=1) + "\n")


if __name__ == "__main__":
    record(sys.argv[1], Path(sys.argv[2]))
