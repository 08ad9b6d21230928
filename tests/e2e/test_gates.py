"""Labels, and `diff --fail-on-regression`."""

import pytest
from conftest import run
from imported import hosts, query, read_json
from nights import sweep

NODES = range(8)


def gate(db, *runs):
    return run("fabsweep", "diff", "--db", db, "--fail-on-regression", *runs, expect=None)


@pytest.mark.parametrize(
    "faults, flags, code, words",
    [
        ({}, (), 0, "No port stands out"),
        ({}, ("--efficiency", 0.8), 1, "typical port is 19"),
        ({3: "tx:1:0.9"}, (), 1, "n3 rail 1"),
        ({3: "dead:0"}, (), 1, "new finding on n3"),
        ({3: "busy:0"}, (), 3, "n3"),
        ({}, ("--stop-after", 4), 3, "partial"),
    ],
)
def test_the_gate(tmp_path, faults, flags, code, words):
    db = tmp_path / "sweep.db"
    sweep(db, NODES, {5: "rx:0:0.5"}, days_ago=1)
    sweep(db, NODES, {5: "rx:0:0.5", **faults}, *flags)
    done = gate(db, 1, 2)
    assert done.returncode == code and words in done.stdout
    run("fabsweep", "diff", "--db", db, 1, 2)


def test_the_gate_passes_a_repair_and_doubts_other_nodes(tmp_path):
    db = tmp_path / "sweep.db"
    sweep(db, NODES, {5: "rx:0:0.5"}, days_ago=2)
    sweep(db, NODES, days_ago=1)
    sweep(db, range(8, 16))
    assert (gate(db, 1, 2).returncode, gate(db, 2, 3).returncode) == (0, 3)


def labelled(db, label, gbps, expect=0):
    rows = [f"{a},{b},{gbps}" for a in hosts(4) for b in hosts(4) if a != b]
    text = "\n".join(["src,dst,gbps", *rows])
    return run("fabsweep", "import", "--db", db, "--label", label, "-", input=text, expect=expect)


def test_readers_take_a_label(tmp_path):
    db, odd = tmp_path / "sweep.db", "it's 28.2"
    for label, gbps in (("before", 100), ("before", 390), (odd, 316)):
        labelled(db, label, gbps)
    assert read_json("verdict", db, "--run", "before")["run"] == 2
    assert read_json("history", db, "--run", odd)["runs"][-1]["run"] == 3
    assert ",316" in run("fabsweep", "export", "--db", db, "--run", odd).stdout
    assert gate(db, "before", odd).returncode == 1
    assert "no run labelled 'after'" in gate(db, "before", "after").stderr
    assert f"[{odd}]" in run("fabsweep", "runs", "--db", db).stdout
    assert "run's number" in labelled(db, "7", 390, expect=2).stderr
    assert query(db, "SELECT count(*) FROM run_list") == [(3,)]
