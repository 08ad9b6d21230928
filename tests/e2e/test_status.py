"""What stands across runs, for `status`, `ack`, the exports and prune."""

import json
import os
import shutil
import time

import pytest
from conftest import ROOT, run
from imported import add_counters, query, read_json
from nights import DAY, ack, excluded, export, status, sweep

FIRST, OTHERS = range(8), range(8, 16)
SLOW = {3: "tx:1:0.5"}
LEAVES = ("--leaf-size", 4, "--name-leaves")
FOR_A_WEEK = ("--reason", "optic on order", "--for", "7d")


@pytest.fixture
def db(tmp_path):
    """Five days ago, n3 sent at half rate on rail 1."""
    sweep(tmp_path / "sweep.db", FIRST, SLOW, days_ago=5)
    return tmp_path / "sweep.db"


def stamp(days_ago):
    return time.strftime("%FT%TZ", time.gmtime(time.time() - days_ago * DAY))


def standing(db, *options):
    document = status(db, *options)
    lists = ("stragglers", "suspects", "fabric", "setup")
    return [(each["node"], each["rail"], each["kind"]) for name in lists for each in document[name]]


def raised(db, metric):
    lines = export(db, "prometheus").splitlines()
    return [line for line in lines if line.startswith(f"fabsweep_{metric}{{") and line[-2:] == " 1"]


def import_healthy(db, *options):
    rows = [f"n{a},n{b},{rail},390" for a in FIRST for b in FIRST for rail in (0, 1) if a != b]
    text = "\n".join(["src,dst,rail,gbps", *rows])
    run("fabsweep", "import", "--db", db, "-", *options, input=text)


def over_tcp(db):
    query(db, "UPDATE runs SET source = 'tcp' WHERE id = ?", sweep(db, FIRST))


def undated_import_after_tcp(db):
    query(db, "UPDATE runs SET source = 'tcp'")
    import_healthy(db)


NO_PROOF = {
    "other nodes": lambda db: sweep(db, OTHERS),
    "one step": lambda db: sweep(db, FIRST, SLOW, "--stop-after", 1),
    "unfinished": lambda db: sweep(db, FIRST, {}, "--stop-after", 6),
    "measured earlier": lambda db: sweep(db, FIRST, days_ago=6),
    "old import": lambda db: import_healthy(db, "--time", "2020-01-01"),
    "undated import": undated_import_after_tcp,
    "tcp": over_tcp,
    "only a partner": lambda db: sweep(
        db, FIRST, {}, "--targets", "gpu0", "--partners", "gpu[1-3]"
    ),
    "all as slow": lambda db: sweep(db, FIRST, {}, "--efficiency", 0.5),
    "busy": lambda db: sweep(db, FIRST, {3: "busy:1"}),
    "no rates": lambda db: sweep(db, FIRST, {}, "--paced"),
    "fewer rails": lambda db: sweep(db, FIRST, rails=1),
    "two slow nodes": lambda db: sweep(db, [3, 4], {3: "slow:1:0.5"}),
}


@pytest.mark.parametrize("later", NO_PROOF)
def test_a_fault_stands_through_a_run_that_proves_nothing(db, later):
    series = [line.split(",", 1)[1] for line in raised(db, "port_straggler")]
    NO_PROOF[later](db)
    assert ("n3", 1, "slow") in standing(db) and status(db)["status"] == "stragglers"
    assert "n3" in excluded(db) or excluded(db) == "n[3-4]"
    assert [line.split(",", 1)[1] for line in raised(db, "port_straggler")] == series != []
    assert "n3" not in export(db, "hostfile").split()


@pytest.mark.parametrize(
    "nodes, flags",
    [(FIRST, ()), ([3, *OTHERS], ("--quick",)), ([3, 8, 9, 10], ("--targets", "gpu0"))],
)
def test_a_later_measurement_clears_it(db, nodes, flags):
    run_id = sweep(db, nodes, {}, *flags)
    assert standing(db) == [] and excluded(db) == "" and not raised(db, "port_straggler")
    ports = status(db, "--nodes", "n3")["ports"]
    assert [(each["state"], each["run"]) for each in ports] == [("ok", run_id)] * 2
    assert excluded(db, "--run", 1) == "n3"


@pytest.mark.parametrize("fault", ["dead:0", "down:0", "corrupt:0", "hung:all", "unsteady:0"])
def test_every_kind_of_fault_stands_and_is_cleared(tmp_path, fault):
    db = tmp_path / "sweep.db"
    sweep(db, FIRST, {5: fault}, days_ago=3)
    found = standing(db)
    sweep(db, OTHERS, days_ago=2)
    assert standing(db) == found and {node for node, *_ in found} == {"n5"} and excluded(db) == "n5"
    sweep(db, FIRST, days_ago=1)
    assert standing(db) == []


def test_a_leaf_is_cleared_only_by_a_run_that_leaves_it(tmp_path):
    db = tmp_path / "sweep.db"
    sweep(db, range(16), {4: "uplinks:0:0.3"}, *LEAVES, days_ago=3)
    assert excluded(db) == "n[4-7]"
    sweep(db, range(4, 8), {}, *LEAVES, days_ago=2)
    assert excluded(db) == "n[4-7]"
    sweep(db, range(16), {}, *LEAVES, days_ago=1)
    assert standing(db) == []


def test_hostfile_keeps_to_the_run_s_hosts_unless_asked(db):
    sweep(db, OTHERS)
    assert export(db, "hostfile").split() == [f"n{n}" for n in OTHERS]
    assert export(db, "hostfile", "--all-hosts").split() == [f"n{n}" for n in range(16) if n != 3]


def test_stalest_and_untested_nodes(db):
    sweep(db, OTHERS, days_ago=3)
    sweep(db, range(4, 12), days_ago=1)

    def stalest(*options):
        return run("fabsweep", "status", "--db", db, "--stalest", *options).stdout.strip()

    assert stalest(8) == "n[0-3,12-15]"
    assert stalest(2, "--nodes", "n[4,12,99]") == "n[12,99]"
    assert status(db, "--nodes", "n[4-5]")["status"] == "healthy"
    unknown = status(db, "--nodes", "n[4,99]")
    assert (unknown["status"], unknown["coverage"]["never_tested"]) == ("attention", ["n99"])


def test_slurm_s_name_is_taken_and_given(db):
    query(db, "UPDATE nodes SET slurm_name = 'gpu' || node")
    assert excluded(db) == "gpu3" and standing(db, "--nodes", "gpu[2-3]") == [("n3", 1, "slow")]
    ack(db, "gpu3", *FOR_A_WEEK)
    assert len(read_json("history", db, "gpu[2-3]")["ports"]) == 4


def test_an_acknowledged_fault_is_visible_and_excluded_but_does_not_fail(db):
    ack(db, "n3", "--rail", 1, *FOR_A_WEEK)
    sweep(db, FIRST, {3: "tx:1:0.48"})
    now = status(db)
    assert now["status"] == "healthy" and excluded(db) == "n3"
    assert now["stragglers"][0]["acknowledged"]["reason"] == "optic on order"
    assert "optic on order" in run("fabsweep", "status", "--db", db).stdout
    assert len(raised(db, "port_straggler")) == len(raised(db, "port_acknowledged")) == 1
    assert "acknowledged: n3 rail 1" in ack(db, "--list").stdout
    ack(db, "--withdraw", "n3")
    assert status(db)["status"] == "stragglers" and "Nothing" in ack(db, "--list").stdout


@pytest.mark.parametrize("fault", ["tx:1:0.2", "slow:1:0.5", "dead:1", "corrupt:1", "tx:0:0.5"])
def test_an_acknowledgement_does_not_cover_what_is_worse(db, fault):
    ack(db, "n3", *FOR_A_WEEK)
    sweep(db, FIRST, {3: fault})
    assert status(db)["status"] == "stragglers"


def test_an_acknowledgement_ends_with_its_time_or_its_fault(db):
    ack(db, "n3", "--reason", "soon", "--for", "30m")
    assert status(db)["status"] == "healthy"
    query(db, "UPDATE acks SET until = until - 1800")
    assert status(db)["status"] == "stragglers" and "expired" in ack(db, "--list").stdout
    ack(db, "n3", *FOR_A_WEEK)
    sweep(db, FIRST, days_ago=2)
    sweep(db, FIRST, SLOW, days_ago=1)
    assert status(db)["status"] == "stragglers" and "ended" in ack(db, "--list").stdout


@pytest.mark.parametrize(
    "words, cause",
    [
        (("n4", *FOR_A_WEEK), "no such fault"),
        (("n3", "--rail", 0, *FOR_A_WEEK), "no such fault"),
        (("n3", "--for", "7d"), "--reason"),
        (("n3", "--reason", "x", "--for", "7"), "--for"),
        (("--withdraw", "n3"), "no such acknowledgement"),
        (FOR_A_WEEK, "needs a node"),
    ],
)
def test_ack_refuses(db, words, cause):
    assert cause in ack(db, *words, expect=2).stderr and not query(db, "SELECT * FROM acks")


def test_a_retired_node_is_forgotten_until_it_is_seen_again(db):
    ack(db, "--retire", "n3", "--reason", "returned")
    assert standing(db) == [] and "n3" not in export(db, "prometheus")
    query(db, "UPDATE acks SET made_at = made_at - ?", DAY)
    sweep(db, FIRST, SLOW)
    assert excluded(db) == "n3"


def add_switch_counter(db, run_id, name):
    [(number,)] = query(db, "SELECT count(*) FROM switches")
    query(
        db,
        "INSERT INTO switches VALUES (?, ?, ?, 'snmp', NULL, 2, 0, 1, 1, 2)",
        run_id,
        number,
        name,
    )
    query(db, "INSERT INTO switch_ports VALUES (?1, ?2, ?2, '6', 0)", run_id, number)
    query(
        db,
        "INSERT INTO samples SELECT r.id, round(1000 * measured_at), ?, s.id, 0, 0, 9, 1000"
        " FROM runs r, switch_signals s WHERE r.id = ? AND s.name = 'crc_errors'",
        *(number, run_id),
    )


def test_a_window_puts_tests_findings_and_counters_on_one_axis(db):
    within = sweep(db, FIRST, {**SLOW, 6: "slow:0:0.5"}, *LEAVES, days_ago=3)
    add_counters(db, within, "crc_errors", {"n3": 40, "n6": 50})
    for switch in ("sw0", "sw1", "spine0"):
        add_switch_counter(db, within, switch)
    sweep(db, OTHERS, days_ago=2.9)
    after = sweep(db, FIRST, {}, *LEAVES, days_ago=1)
    window = ("--nodes", "n[2-4]", "--from", stamp(4), "--to", stamp(2))
    then = status(db, *window)
    events = [(each["what"], each["when"], each["run"]) for each in then["timeline"]]
    assert [event for event in events if event[0] != "counter"] == [
        ("test", "before", 1),
        ("finding", "before", 1),
        ("test", "within", within),
        ("finding", "within", within),
        ("test", "after", after),
    ]
    assert [each["from"] for each in then["timeline"]] == sorted(
        each["from"] for each in then["timeline"]
    )

    def counted(nodes):
        timeline = status(db, "--nodes", nodes, *window[2:])["timeline"]
        moves = [each for each in timeline if each.get("signal") == "crc_errors"]
        return {each.get("node") or each["switch"] for each in moves}

    assert counted("n[2-3]") == {"n3", "sw0"}
    assert counted("n[2-4]") == {"n3", "sw0", "sw1", "spine0"}
    assert standing(db, *window) == [("n3", 1, "slow")] and standing(db) == []
    assert "n3 rail 1 tx" in run("fabsweep", "status", "--db", db, *window, expect=1).stdout


def test_the_example_takes_a_forgotten_job_from_accounting(db, tmp_path):
    start, end = (int(time.time() - days * DAY) for days in (6, 4))
    for name, body in (("squeue", "exit 1"), ("sacct", f"echo 'n[2-3]|{start}|{end}'")):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    settings = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", "TZ": "XYZ-9"}
    done = run(ROOT / "examples/slurm/why-slow.sh", db, 7, "--json", env=settings, expect=1)
    seen = json.loads(done.stdout)
    assert seen["window"]["from"] == time.strftime("%FT%TZ", time.gmtime(start))
    assert (seen["window"]["runs"], seen["coverage"]["nodes"]) == (1, 2)


def test_a_window_shows_a_decline_that_is_no_fault_yet(tmp_path):
    db = tmp_path / "sweep.db"
    for night, share in enumerate([1, 1, 1, 1, 0.92, 0.9]):
        sweep(db, FIRST, {3: f"slow:0:{share}"}, "--noise", 0.3, days_ago=7 - night)
    timeline = status(db, "--nodes", "n3", "--from", stamp(1))["timeline"]
    assert {(each["node"], each["rail"]) for each in timeline if each["what"] == "trend"} == {
        ("n3", 0)
    }


def test_history_calls_no_node_healthy_in_a_run_that_skipped_it(db):
    sweep(db, OTHERS, days_ago=2)
    sweep(db, FIRST, {}, "--targets", "gpu0", "--partners", "gpu[4-6]")
    runs = read_json("history", db, "n[2-3]")["runs"]
    assert [(each["run"], each["status"]) for each in runs] == [
        (1, "stragglers"),
        (3, "not-tested"),
    ]
    assert "healthy" not in run("fabsweep", "history", "--db", db, "n3").stdout


def test_prune_keeps_the_last_evidence_and_brings_back_no_cleared_fault(db):
    sweep(db, FIRST, {**SLOW, 6: "slow:0:0.5"}, days_ago=4)
    sweep(db, range(4, 12), days_ago=3)
    for days_ago in (2, 1):
        sweep(db, range(12, 20), days_ago=days_ago)
    assert "as evidence" in run("fabsweep", "prune", "--db", db, "--keep", 1).stdout
    assert query(db, "SELECT run FROM run_list") == [(2,), (3,), (5,)] and excluded(db) == "n3"
    sweep(db, FIRST)
    run("fabsweep", "prune", "--db", db, "--max-size", "1K")
    assert query(db, "SELECT run FROM run_list") == [(6,)]


def test_the_cache_changes_no_answer(db, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for days_ago, nodes in enumerate([OTHERS, OTHERS, range(4, 12)]):
        sweep(db, nodes, {9: "dead:0"}, days_ago=days_ago + 1)
    cold = status(db)
    (cache,) = (tmp_path / "cache" / "fabsweep").iterdir()
    assert status(db) == cold
    cache.write_bytes(cache.read_bytes().replace(b"n3", b"n4"))
    assert status(db) == cold
    assert standing(db, "--threshold", 70) == [("n9", 0, "unreachable")]
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").write_text("no folder")
    assert status(db) == cold


def test_a_clock_stepped_back_gives_no_negative_duration(db):
    query(db, "UPDATE runs SET started_at = measured_at + 500")
    for command in ("runs", "verdict"):
        assert " -5" not in run("fabsweep", command, "--db", db, expect=(0, 1)).stdout
