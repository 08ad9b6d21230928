"""Prune on a small file system of its own, which is full."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from conftest import need, run
from imported import query
from nights import excluded, sweep


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    db = tmp_path_factory.mktemp("runs") / "sweep.db"
    sweep(db, range(100, 108), {103: "tx:1:0.5"}, days_ago=9)
    for days_ago in (3, 2, 1):
        sweep(db, range(96), days_ago=days_ago)
    return db


@pytest.fixture
def disk(tmp_path):
    need("mount", root=True)
    run("mount", "-t", "tmpfs", "-o", "size=16m", "fabsweep-test", tmp_path)
    yield tmp_path
    run("umount", tmp_path)


def fill(disk, free):
    space = os.statvfs(disk)
    with (disk / "filler").open("ab") as file:
        file.write(bytes(space.f_bavail * space.f_frsize - free))


def prune(db, expect):
    return run("fabsweep", "prune", "--db", db, "--keep", 1, expect=expect).stderr


def test_it_says_what_it_needs_and_that_is_enough(original, disk):
    db = shutil.copy(original, disk)
    fill(disk, 0)
    assert "With 1 MiB free" in prune(db, expect=2)
    assert query(db, "SELECT count(*) FROM run_list") == [(4,)]
    os.truncate(disk / "filler", (disk / "filler").stat().st_size - 2**20)
    prune(db, expect=0)
    assert query(db, "SELECT run FROM run_list") == [(1,), (4,)] and excluded(db) == "n103"
    assert os.path.getsize(db) < 0.45 * os.path.getsize(original)
    assert query(db, "PRAGMA integrity_check") == [("ok",)]


def test_a_file_that_cannot_shrink_in_place_still_loses_its_runs(original, disk):
    db = shutil.copy(original, disk)
    with closing(sqlite3.connect(db)) as database:
        database.executescript("PRAGMA auto_vacuum = NONE; VACUUM")
    fill(disk, 2**19)
    assert "the runs are removed" in prune(db, expect=2)
    assert query(db, "SELECT run FROM run_list") == [(1,), (4,)]
    (disk / "filler").unlink()
    prune(db, expect=0)
    assert os.path.getsize(db) < 0.45 * os.path.getsize(original)
