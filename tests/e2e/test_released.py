"""What a release promised still holds: its interface, and its databases."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from conftest import ROOT, run
from imported import query
from released import digest_of, flags_of, replay, restore, views_of
from standin.preload import build_preload

RELEASES = sorted(path.parent for path in ROOT.glob("tests/released/*/interface.json"))
MIGRATE = ("fabsweep", "prune", "--keep", 1000, "--db")


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def promised(release):
    return json.loads((release / "interface.json").read_text())


@pytest.fixture
def db(release, tmp_path):
    return restore(release, tmp_path / "sweep.db")


@pytest.fixture(scope="module")
def killer(tmp_path_factory):
    return build_preload("kill_at_write", tmp_path_factory.mktemp("killer"))


def test_flags_and_their_choices_remain(promised):
    for command, flags in promised["flags"].items():
        now = flags_of(command)
        for flag, choices in flags.items():
            assert set(choices) <= set(now.get(flag, ())), f"{command} {flag}"


@pytest.mark.parametrize("migrated", [False, True])
def test_calls_give_the_same_exit_codes_keys_and_columns(promised, db, migrated):
    if migrated:
        run(*MIGRATE, db)
    before = db.read_bytes()
    for call, then in promised["calls"].items():
        now = replay(call, db)
        assert now["exit"] == then["exit"], call
        assert not set(then.get("keys", ())) - set(now.get("keys", ())), call
        assert now.get("text") == then.get("text"), call
        if "columns" in then:
            head, *rows = (row[: len(then["columns"])] for row in now["table"])
            assert (head, digest_of(rows)) == (then["columns"], then["rows"]), call
    assert db.read_bytes() == before


def test_views_keep_their_columns_and_rows(promised, db):
    run(*MIGRATE, db)
    assert query(db, "PRAGMA user_version") > [(1,)]
    assert views_of(db, promised["views"]) == promised["views"]


def killed_copies(db, killer, command, stride=1):
    """A copy of `db` for each write, sync or removal at which the command can be killed."""
    for moment in range(1, 10000, stride):
        copy = shutil.copy(db, db.with_name(f"killed-{moment}.db"))
        settings = {**os.environ, "LD_PRELOAD": str(killer), "KILL_AT_WRITE": str(moment)}
        if run(*command, copy, env=settings, expect=(0, -signal.SIGKILL)).returncode == 0:
            assert moment > 10
            return
        yield copy
    pytest.fail("the command never ended")


def test_a_migration_killed_at_any_moment_loses_nothing(promised, db, killer):
    readings = run("fabsweep", "export", "--db", db).stdout
    for copy in killed_copies(db, killer, MIGRATE):
        assert run("fabsweep", "export", "--db", copy).stdout == readings
        assert query(copy, "PRAGMA integrity_check") == [("ok",)]
        assert views_of(copy, promised["views"]) == promised["views"]
        run(*MIGRATE, copy)
        assert views_of(copy, promised["views"]) == promised["views"]


def test_a_killed_prune_leaves_each_run_whole_or_gone(db, killer):
    run(*MIGRATE, db)
    prune = ("fabsweep", "prune", "--keep", 4, "--db")
    sizes = "SELECT run, count(*) FROM measurements GROUP BY run"
    whole = set(query(db, sizes))
    for copy in killed_copies(db, killer, prune, stride=17):
        left = query(copy, sizes)
        assert set(left) <= whole
        assert [(run_id,) for run_id, _ in left] == query(copy, "SELECT run FROM run_list")
        run(*prune, copy)
        assert query(copy, "SELECT DISTINCT run FROM cells") == [(3,), (4,), (5,), (6,)]


def test_real_databases_of_format_1_read_whole(field_data, tmp_path):
    def everything(db):
        commands = [("runs", "--json"), ("history", "--json"), ("status", "--json")]
        for (run_id,) in query(db, "SELECT run FROM run_list"):
            commands += [("verdict", "--json", "--run", run_id), ("export", "--run", run_id)]
            commands += [("export", "--format", "json", "--run", run_id)]
        return [run("fabsweep", *each, "--db", db, expect=(0, 1, 3)).stdout for each in commands]

    paths = sorted((field_data / "format-1").glob("*.db"))
    assert paths
    for path in paths:
        db = Path(shutil.copyfile(path, tmp_path / path.name))
        views, answers = views_of(db), everything(db)
        assert db.read_bytes() == path.read_bytes()
        cells = sum(len(json.loads(each)["cells"]) for each in answers if '"cells":' in each)
        assert [(cells,)] == query(db, "SELECT count(*) FROM cells")
        run(*MIGRATE, db)
        assert query(db, "PRAGMA user_version") > [(1,)]
        assert (views_of(db, views), everything(db)) == (views, answers)
