"""fabsweep runs, history, diff and prune."""

import fcntl
import struct

import pytest
from conftest import BUILD, run
from imported import HOSTILE, add_counters, add_run, hosts, query, read_json, set_port, simulate

NODES = hosts(8)
WRITER_LOCK_OFFSET = 0x40010000


@pytest.fixture
def db(tmp_path):
    return tmp_path / "sweep.db"


def flags(db, *options):
    found = read_json("history", db, *options)["worsening"]
    return [(flag["node"], flag["rail"], flag["figure"]) for flag in found]


def test_runs(db):
    add_run(db, NODES, rails=2, day=5)
    add_run(db, NODES[:3])
    query(db, "UPDATE runs SET finished = 0 WHERE id = 2")
    listed = read_json("runs", db)["runs"]
    assert [(r["run"], r["nodes"], r["rails"], r["finished"]) for r in listed] == [
        (1, 8, 2, True),
        (2, 3, 1, False),
    ]
    lines = run("fabsweep", "runs", "--db", db).stdout.splitlines()
    assert "2025-01-05T00:00:00Z  import" in lines[1] and "partial" in lines[2]


def test_a_decline_is_flagged_while_the_verdict_is_still_healthy(db):
    for day in (6, 1, 2, 3, 4, 5):
        limits = {("gpu03", 1, "tx"): 1.02 - 0.02 * day, ("gpu05", 0, "rx"): 0.9 if day == 6 else 1}
        add_run(db, NODES, limits, rails=2, day=day)
    assert read_json("verdict", db, "--run", 1)["status"] == "healthy"
    assert flags(db) == flags(db, "GPU03") == [("gpu03", 1, "tx_gbps")]
    assert flags(db, "gpu04") == flags(db, "--run", 4) == flags(db, "--decline", 12) == []
    assert "gpu03 rail 1: tx rate down" in run("fabsweep", "history", "--db", db).stdout
    assert "gpu99" in run("fabsweep", "history", "--db", db, "gpu99", expect=2).stderr


def test_a_decline_that_all_share_is_the_fabric_s(db):
    for day in range(1, 7):
        add_run(db, NODES, gbps=390 if day < 5 else 350, day=day)
    assert flags(db) == [(None, None, "tx_gbps"), (None, None, "rx_gbps")]


@pytest.mark.parametrize(
    "change",
    ["INSERT INTO settings VALUES (?, 'qps', '1')", "UPDATE runs SET source = 'tcp' WHERE id = ?"],
)
def test_runs_made_otherwise_are_left_out(db, change):
    for day in range(1, 7):
        add_run(db, NODES, gbps=390 if day < 4 else 200, day=day)
        if day >= 4:
            query(db, change, day)
    history = read_json("history", db)
    assert [entry["run"] for entry in history["runs"]] == [4, 5, 6]
    assert (history["runs_left_out"], history["worsening"]) == (3, [])
    assert len(read_json("diff", db, 3, 4)["settings"]) == 1


def test_rechecks_of_a_slow_node_blame_neither_its_partners_nor_the_fabric(db):
    recheck = ["--targets", "gpu3", "--fault", "slow:3:0:0.6"]
    for seed in range(1, 7):
        fabric = ["--nodes", 8, "--seed", seed, "--age", f"{7 - seed}d"]
        run(BUILD / "tests" / "sim" / "fabsim", "--db", db, *fabric, *(recheck if seed > 4 else []))
    assert flags(db) == [("gpu3", 0, "tx_gbps"), ("gpu3", 0, "rx_gbps")]
    assert {change["node"] for change in read_json("diff", db, 4, 5)["figures"]} == {"gpu3"}


def test_a_port_is_known_by_its_guid(db):
    """A card that was always a little slow moves to rail 0, and has not declined."""
    for day in range(1, 7):
        slow = 1 if day < 5 else 0
        add_run(db, NODES, {("gpu03", slow, "tx"): 0.9}, rails=2, day=day)
    assert flags(db) == [("gpu03", 0, "tx_gbps")]
    for day in range(1, 7):
        slow = 1 if day < 5 else 0
        set_port(db, day, "gpu03", slow, guid="0002:c903:0000:0001")
        set_port(db, day, "gpu03", 1 - slow, guid="0002:c903:0000:0002")
    assert flags(db) == []
    assert read_json("diff", db, 4, 5)["figures"] == []


def test_rising_errors_are_flagged_but_not_steady_ones_or_a_spike(db):
    for day in range(1, 7):
        add_run(db, NODES, day=day)
        fec = {
            "gpu01": 1000 * 2**day,
            "gpu02": 10**7 + day,
            "gpu03": 10**6 if day == 6 else 900,
        }
        add_counters(db, day, "fec_corrected_bits", fec)
        add_counters(db, day, "crc_errors", {"gpu04": max(0, 20 * day - 60), "gpu05": day // 2})
    assert flags(db) == [
        ("gpu01", 0, "fec_corrected_bits_per_second"),
        ("gpu04", 0, "crc_errors_per_second"),
    ]
    assert read_json("history", db, "gpu04")["ports"][0]["crc_errors_per_second"][-1] == 60 / 8


def test_diff_says_what_a_repair_did(db, tmp_path):
    add_run(db, NODES, {("gpu03", 0, "tx"): 0.4, ("gpu05", 0, "rx"): 0.5}, day=1)
    add_run(db, NODES[:4] + NODES[5:], {("gpu07", 0, "tx"): 0.6}, day=2)
    for number, firmware in ((1, "28.1"), (2, "28.2")):
        set_port(db, number, "gpu03", 0, guid=f"card{number}")
        sql = "INSERT INTO facts SELECT run, node, rail, 'firmware', ? FROM ports WHERE run = ?"
        query(db, sql, firmware, number)
    diff = read_json("diff", db, 1, 2)
    fates = {found["node"]: found["change"] for found in diff["findings"]}
    assert fates == {"gpu03": "resolved", "gpu05": "not-retested", "gpu07": "new"}
    assert [(c["node"], c["what"]) for c in diff["figures"]] == [
        ("gpu03", "tx_gbps"),
        ("gpu07", "tx_gbps"),
    ]
    words = run("fabsweep", "diff", "--db", db, 1, 2, "--out", tmp_path / "diff.png").stdout
    assert "Resolved:\n  [stragglers] gpu03" in words
    assert "firmware: 28.1 -> 28.2, on 7 ports of gpu[01-04,06-08]" in words
    assert "guid: card1 -> card2, on gpu03 rail 0" in words and "Only before: gpu05" in words
    assert (tmp_path / "diff.png").read_bytes().startswith(b"\x89PNG")
    assert "no run 3" in run("fabsweep", "diff", "--db", db, 1, 3, expect=2).stderr


def test_hostile_names_stay_text(db):
    for day in range(1, 5):
        add_run(db, HOSTILE, {("=1+1", 0, "tx"): 1 if day < 3 else 0.9}, day=day)
    assert flags(db) == [("=1+1", 0, "tx_gbps")]
    query(db, "UPDATE nodes SET name = char(27) || '[2J' WHERE name = '=1+1'")
    for command in (["history"], ["diff", 1, 4], ["export"], ["export", "--format", "prometheus"]):
        text = run("fabsweep", *command, "--db", db).stdout
        assert "?[2J" in text and "\x1b" not in text


@pytest.fixture
def five_runs(db):
    for day in range(1, 6):
        add_run(db, hosts(40), day=day)
    return db


def prune(db, *options):
    run("fabsweep", "prune", "--db", db, *options)
    return [row[0] for row in query(db, "SELECT run FROM run_list")]


def test_prune_by_count_leaves_no_trace_and_gives_space_back(five_runs):
    add_counters(five_runs, 1, "crc_errors", {"gpu01": 1})
    query(five_runs, "INSERT INTO facts VALUES (1, 0, 0, 'firmware', '1')")
    before = five_runs.read_bytes()
    plan = run("fabsweep", "prune", "--db", five_runs, "--keep", 2, "--dry-run").stdout
    assert plan.count("Would remove") == 3 and five_runs.read_bytes() == before
    assert prune(five_runs, "--keep", 2) == [4, 5]
    assert five_runs.stat().st_size < 0.65 * len(before)
    sql = "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE c.name = 'run'"
    for (table,) in query(five_runs, sql):
        assert query(five_runs, f"SELECT count(*) FROM {table} WHERE run < 4") == [(0,)], table
    assert add_run(five_runs, NODES) == 6


def test_prune_by_size_and_age_keeps_the_newest(five_runs):
    limit = five_runs.stat().st_size * 3 // 4
    assert prune(five_runs, "--max-size", limit) == [3, 4, 5]
    assert five_runs.stat().st_size <= limit
    query(five_runs, "UPDATE runs SET measured_at = strftime('%s') - 3600 + id WHERE id > 3")
    assert prune(five_runs, "--max-age", "1d") == [4, 5]
    assert prune(five_runs, "--max-age", "0.5h", "--max-size", "1K") == [5]
    add_run(five_runs, NODES, day=1)
    assert prune(five_runs, "--keep", 1) == [5, 6]


@pytest.mark.parametrize("age", ["90", "3m", "1y"])
def test_prune_does_not_guess_the_unit_of_an_age(five_runs, age):
    assert "90d" in run("fabsweep", "prune", "--db", five_runs, "--max-age", age, expect=2).stderr
    assert query(five_runs, "SELECT count(*) FROM run_list") == [(5,)]


@pytest.mark.parametrize(
    "before, after, change",
    [
        ("dead:5:1", "switch:5:1:0", "remaining"),
        ("slow:5:1:0.3", "switch:5:1:0.3", "remaining"),
        ("slow:5:1:0.3", "slow:5:1:0.3 --paced", "not-retested"),
    ],
)
def test_diff_resolves_no_port_that_may_still_be_bad(db, before, after, change):
    for fault in (before, after):
        simulate(db, f"--leaf-size 4 --name-leaves --fault {fault}")
    findings = read_json("diff", db, 1, 2)["findings"]
    assert [found["change"] for found in findings if found["node"] == "gpu5"] == [change]


def test_diff_matches_names_in_either_case(db):
    for names in (NODES, [name.upper() for name in NODES]):
        add_run(db, names, {(names[2], 0, "tx"): 0.4})
    assert [found["change"] for found in read_json("diff", db, 1, 2)["findings"]] == ["remaining"]


def test_time_outs_in_some_runs_move_no_error_rate(db):
    for day in range(1, 7):
        seconds = 1 if day < 5 else 10  # that the counters ran for a second of load
        run_id = add_run(db, NODES, day=day)
        add_counters(db, run_id, "fec_corrected_bits", dict.fromkeys(NODES, 5000 * seconds))
        query(db, "UPDATE steps SET nanoseconds = 0 WHERE step > 0")
        query(db, "UPDATE counters SET milliseconds = ? WHERE run = ?", 1000 * seconds, run_id)
    assert flags(db) == []


def test_prune_needs_a_bound_and_the_writer_s_lock(five_runs):
    before = five_runs.read_bytes()
    run("fabsweep", "prune", "--db", five_runs, expect=2)
    with five_runs.open("r+b") as writer:
        lock = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, WRITER_LOCK_OFFSET, 1, 0)
        fcntl.fcntl(writer, fcntl.F_OFD_SETLK, lock)
        refusal = run("fabsweep", "prune", "--db", five_runs, "--keep", 1, expect=2)
    assert "another fabsweep is writing" in refusal.stderr and five_runs.read_bytes() == before
