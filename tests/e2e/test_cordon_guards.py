"""What the hook decides before it needs a cluster."""

import json
import re
import shutil
from pathlib import Path

import pytest

from clusters import hook_without_cluster
from conftest import ROOT, run
from cordon_runs import HOSTS, Runs


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path / "a sweep?#%41.db")


@pytest.fixture
def hook(tmp_path, runs):
    return lambda *words, **options: hook_without_cluster(tmp_path, "--db", runs, *words, **options)


def test_dry_run_without_kubectl_says_what_it_would_do_and_what_it_could_not_check(runs, hook):
    runs.sweep("gpu3")
    before = runs.path.read_bytes()
    done = hook()
    assert "gpu3: would cordon: run 1: rail 1 tx and rx slow, 190 against 380 Gb/s" in done.stdout
    assert "could not check node names" in done.stderr and "kubectl is not installed" in done.stderr
    assert "gpu3: would drain" in hook("--slurm").stdout
    assert runs.path.read_bytes() == before


@pytest.mark.parametrize("flags, program", [([], "kubectl"), (["--slurm"], "scontrol")])
def test_apply_without_the_client_fails_and_lists_what_was_not_done(runs, hook, flags, program):
    runs.sweep("gpu3")
    done = hook("--apply", *flags, expect=5)
    assert f"{program} is not installed" in done.stderr
    assert "gpu3: NOT" in done.stdout and "Nothing was changed." in done.stdout


def test_without_stragglers_it_needs_no_cluster_and_ignores_suspects(runs, hook):
    runs.sweep("gpu3")
    runs.sql("DELETE FROM cells WHERE step IN (SELECT step FROM steps WHERE phase = 'retest')")
    outcome = json.loads(hook("--apply", "--json").stdout)
    assert [each["node"] for each in outcome["verdict"]["suspects"]] == ["gpu3"]
    assert (outcome["outcome"], outcome["nodes"], outcome["warnings"]) == ("done", [], [])


@pytest.mark.parametrize(
    "change, flags, reason",
    [
        ("finished = 0", [], "unfinished"),
        ("source = 'simulation'", ["--accept", "imported,tcp"], "simulated"),
        ("source = 'tcp'", ["--accept", "imported"], "--accept tcp"),
        ("source = 'import'", ["--accept", "tcp"], "--accept imported"),
        ("measured_at = measured_at - 3601", [], "stale"),
        ("measured_at = measured_at - 100", ["--max-age", "1m"], "stale"),
        ("measured_at = measured_at + 900", [], "in the future"),
    ],
)
def test_refuses_a_run(runs, hook, change, flags, reason):
    runs.sweep("gpu3")
    runs.sql(f"UPDATE runs SET {change}")
    for mode in ([], ["--apply"], ["--release"]):
        done = hook(*flags, *mode, expect=4)
        assert reason in done.stderr and "would" not in done.stdout


@pytest.mark.parametrize("source, reason", [("simulation", "simulated"), ("tcp", "--accept tcp")])
def test_an_export_and_import_lifts_no_guard(runs, hook, tmp_path, source, reason):
    runs.sweep("gpu3")
    runs.sql("UPDATE runs SET source = ?", source)
    run("fabsweep", "export", "--db", runs.path, "--out", tmp_path / "cells.csv")
    run("fabsweep", "import", "--db", runs.path, tmp_path / "cells.csv")
    assert reason in hook("--accept", "imported", expect=4).stderr


@pytest.mark.parametrize(
    "options, flags",
    [
        ({"source": "soft-roce", "gbps": 0.005}, []),
        ({"source": "tcp"}, ["--accept", "imported", "--accept", "TCP"]),
        ({"age": 7000}, ["--max-age", "2h"]),
    ],
)
def test_accepts_a_run(runs, hook, options, flags):
    runs.sweep("gpu3", **options)
    assert "gpu3: would cordon" in hook(*flags).stdout


def test_a_resumed_run_does_not_make_old_readings_fresh(runs, hook):
    runs.sweep("gpu3")
    runs.sql("UPDATE steps SET started_at = started_at - 86400")
    assert "gpu3 in run 1 is stale" in hook(expect=4).stderr


def test_acts_on_an_import_and_shows_hostile_names_as_text(tmp_path):
    names = [*HOSTS, "-$(touch x);\u8282\u70b9"]
    rows = [
        f"{a},{b},{100 if names[-1] in (a, b) else 380}" for a in names for b in names if a != b
    ]
    (tmp_path / "m.csv").write_text("\n".join(["src,dst,gbps", *rows]), encoding="utf-8")
    run("fabsweep", "import", "--db", tmp_path / "m.db", tmp_path / "m.csv")
    Runs(tmp_path / "m.db").sql("UPDATE nodes SET name = name || ?", "\x1b[2J")
    done = hook_without_cluster(tmp_path, "--db=m.db", "--accept=imported", cwd=tmp_path)
    assert "-$(touch x);\u8282\u70b9\\x1b[2J: would cordon" in done.stdout


def test_dry_run_without_a_cluster_applies_max_nodes_to_machines(runs, hook):
    runs.sweep("gpu1:0", "gpu1:1", "gpu2", hosts=["gpu1:0", "gpu1:1", *HOSTS[1:], "gpu9", "gpu10"])
    assert hook("--max-nodes", "2").stdout.count("would cordon") == 2
    assert "--max-nodes 1" in hook("--max-nodes", "1", expect=4).stderr


def test_passes_on_the_verdicts_options(runs, hook):
    runs.sweep("gpu3")
    assert "No straggler" in hook("--threshold", "60").stdout
    assert "missing.conf" in hook("--topology", "missing.conf", expect=2).stderr


@pytest.mark.parametrize(
    "later, cleared",
    [
        ({}, True),
        ({"source": "simulation"}, False),
        ({"source": "tcp"}, False),
        ({"hosts": HOSTS[3:]}, False),
        ({"hosts": HOSTS[2:4], "gbps": 190}, False),
    ],
)
def test_leaves_a_straggler_that_a_later_run_cleared(runs, hook, later, cleared):
    runs.sweep("gpu3", age=100)
    runs.sweep(**later)
    done = hook("--run", "1", "--accept", "tcp")
    assert ("run 2 has since cleared" if cleared else "gpu3: would cordon") in done.stdout
    assert ("would cordon" in done.stdout) != cleared


@pytest.mark.parametrize(
    "words",
    [
        "--app",
        "--accept simulation",
        "--max-nodes -1",
        "--max-age nan",
        "--max-age 0",
        "--max-total 101%",
        "--timeout 99d",
        "--run 9",
        "--run 0",
        "--threshold much",
        "--node-map missing",
        "--db missing.db",
        "--notify file:///dev/null",
    ],
)
def test_bad_input_gets_one_message(tmp_path, runs, hook, words):
    runs.sweep("gpu3")
    done = hook(*words.split(), expect=2, cwd=tmp_path)
    assert done.stderr.startswith("fabsweep-cordon: ") and done.stderr.count("\n") == 1
    assert not (tmp_path / "missing.db").exists()


def test_runs_from_a_moved_prefix_through_a_link(tmp_path, runs, hook):
    prefix = Path(shutil.which("fabsweep-cordon")).resolve().parent.parent
    moved = tmp_path / "moved here"
    shutil.copytree(prefix / "share" / "fabsweep", moved / "share" / "fabsweep")
    (moved / "bin").mkdir()
    shutil.copy(prefix / "bin" / "fabsweep-cordon", moved / "bin")
    (tmp_path / "link").symlink_to(moved / "bin" / "fabsweep-cordon")
    runs.sweep("gpu3")
    assert "fabsweep is not installed" in hook(program=tmp_path / "link", expect=2).stderr
    (tmp_path / "bare" / "fabsweep").symlink_to(prefix / "bin" / "fabsweep")
    assert "would cordon" in hook(program=tmp_path / "link").stdout
    assert not list(moved.rglob("__pycache__"))


def test_the_manual_has_every_option(hook):
    options = set(re.findall(r"--[a-z-]+", hook("--help").stdout))
    manual = (ROOT / "man" / "fabsweep-cordon.1").read_text().replace("\\-", "-")
    assert set(re.findall(r"^\.TP\n\.B[IR]? (--[a-z-]+)", manual, re.MULTILINE)) == options


def test_never_acts_on_the_mean_baseline(runs, hook):
    """The mean blames a sound card of an older generation."""
    runs.sweep("gpu3")
    runs.sql("UPDATE ports SET link_gbps = 200 WHERE rail = 1 AND node < 3")
    runs.sql(
        "UPDATE cells SET bytes = bytes / 2, slowest_kbps = slowest_kbps / 2"
        " WHERE rail = 1 AND (src < 2 OR dst < 2) AND 2 NOT IN (src, dst)"
    )
    runs.sql("INSERT INTO settings VALUES (:run, 'baseline', 'mean')")
    assert "gpu3" in run("fabsweep", "verdict", "--db", runs, expect=1).stdout
    assert "No straggler" in hook().stdout


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full", "| true", ">&- 2>&-"])
def test_a_closed_output_gives_no_traceback(runs, redirection):
    runs.sweep("gpu3", age=7200)
    command = f'set -o pipefail; fabsweep-cordon --db "$0" {redirection}'
    errors = run("bash", "-c", command, runs, expect=4).stderr
    assert "Traceback" not in errors and "Exception" not in errors


def test_the_reason_has_the_verdict_s_units(runs, hook):
    runs.sweep("gpu3", gbps=0.04)
    assert "20 against 40 Mb/s" in hook().stdout
    assert "Mb/s" in run("fabsweep", "verdict", "--db", runs, expect=1).stdout
