"""The planner's modes and limits. fabsim itself fails on a step that breaks a limit."""

import pytest
from conftest import run
from simulated import named, notes, query, simulate, verdict_of

EACH_CELL = "SELECT count(*), count(DISTINCT src || ' ' || dst || ' ' || rail) FROM matrix"


@pytest.fixture
def db(tmp_path):
    return tmp_path / "sim.db"


@pytest.mark.parametrize(
    "limits", ["", "--max-pairs 1", "--max-pairs 3", "--rails-at-once 2", "--max-time 1h"]
)
def test_limits_lose_no_cell_and_the_estimate_is_exact(db, limits):
    flags = f"--nodes 11 --rails 3 --fault tx:4:2,slow:7:0 {limits}"
    estimate = simulate(flags, "--dry-run")
    account = simulate(flags, "--db", db)
    assert query(db, EACH_CELL) == [(330, 330)] and estimate["cells"] == 330
    assert account["steps"] - account["retest_steps"] == estimate["steps"]
    assert named(verdict_of(db)) == [
        ("stragglers", "slow", "gpu4", 2),
        ("stragglers", "slow", "gpu7", 0),
    ]


@pytest.mark.parametrize("mode", ["", "--quick", "--targets gpu4", "--max-pairs 2"])
def test_resume_after_every_step_measures_nothing_twice(db, tmp_path, mode):
    flags = f"--nodes 9 --rails 2 --noise 0.5 --fault tx:4:1 {mode}"
    steps = simulate(flags, "--db", tmp_path / "whole.db")["steps"]
    simulate(flags, "--db", db, "--stop-after", 1)
    for stop in range(2, steps + 1):
        assert simulate(flags, "--db", db, "--resume", "--stop-after", stop)["steps"] == 1
    assert simulate(flags, "--db", db, "--resume")["steps"] == 0
    ((cells, distinct),) = query(db, EACH_CELL)
    assert [(cells, distinct)] == query(tmp_path / "whole.db", EACH_CELL) and cells == distinct
    assert named(verdict_of(db)) == [("stragglers", "slow", "gpu4", 1)]


def test_resume_without_a_node_that_is_gone(db):
    simulate("--nodes 16 --stop-after 10", "--db", db)
    query(db, "UPDATE nodes SET state = 'unresponsive' WHERE node = 3")
    assert simulate("--nodes 16 --resume", "--db", db)["steps"] == 5
    assert query(db, EACH_CELL + " WHERE 'gpu3' NOT IN (src, dst)") == [(210, 210)]


def test_dead_ports_stop_costing_a_time_out_and_their_partners_lose_nothing(db):
    account = simulate("--nodes 64 --fault dead:10,dead:11,dead:13", "--db", db)
    assert account["timed_out_steps"] <= 14
    assert query(db, EACH_CELL + " WHERE status = 'ok'") == [(61 * 60, 61 * 60)]
    assert {found[2] for found in named(verdict_of(db))} == {"gpu10", "gpu11", "gpu13"}


@pytest.mark.parametrize("mode", ["", "--quick"])
@pytest.mark.parametrize("fault", ["dead", "dies", "stalled"])
def test_a_dead_rail_is_one_finding_and_costs_four_time_outs_at_most(db, fault, mode):
    account = simulate(f"--nodes 65 --leaf-size 8 --rails 2 --fault {fault}:all:1 {mode} --db", db)
    assert account["timed_out_steps"] <= 3 and account["retest_steps"] <= 1
    assert named(verdict_of(db)) == [("fabric", "rail-down", None, 1)]


def test_a_rail_that_comes_back_loses_no_cell(db):
    simulate("--nodes 32 --rails 2 --fault dead:all:1 --stop-after 10", "--db", db)
    simulate("--nodes 32 --rails 2 --resume", "--db", db)
    assert query(db, EACH_CELL) == [(1984, 1984)] and verdict_of(db)["stragglers"] == []


def test_port_that_comes_back_is_measured_at_the_end(db):
    simulate("--nodes 16 --fault dead:5 --stop-after 10", "--db", db)
    simulate("--nodes 16 --resume", "--db", db)
    assert query(db, EACH_CELL) == [(240, 240)]
    assert named(verdict_of(db)) == [("suspects", "flapping", "gpu5", 0)]


@pytest.mark.parametrize("mode", ["", "--quick", "--targets gpu4", "--max-pairs 2"])
@pytest.mark.parametrize("every", [4, 7])
def test_abandoned_steps_are_measured_again(db, tmp_path, mode, every):
    flags = f"--nodes 8 --rails 2 {mode}"
    simulate(flags, "--db", tmp_path / "whole.db")
    simulate(flags, "--db", db, "--abandon-every", every)
    assert query(db, EACH_CELL + " WHERE status = 'ok'") == query(tmp_path / "whole.db", EACH_CELL)
    assert verdict_of(db)["coverage"] == verdict_of(tmp_path / "whole.db")["coverage"]
    assert verdict_of(db)["status"] == "healthy"


def test_readers_take_the_second_reading(db, tmp_path):
    simulate("--nodes 8 --abandon-every 4", "--db", db)
    run("fabsweep", "report", "--db", db, "--out", tmp_path / "report")
    for form in ("csv", "matrix"):
        exported, copy = tmp_path / f"{form}.csv", tmp_path / f"{form}.db"
        exported.write_text(run("fabsweep", "export", "--db", db, "--format", form).stdout)
        run("fabsweep", "import", "--db", copy, exported)
        verdict = verdict_of(copy)
        assert (verdict["status"], verdict["coverage"]["cells_measured"]) == ("healthy", 56)


def test_resume_measures_what_was_abandoned(db):
    simulate("--nodes 8 --stop-after 6 --abandon-every 1", "--db", db)
    assert simulate("--nodes 8 --resume", "--db", db)["steps"] == 7
    assert query(db, EACH_CELL + " WHERE status = 'ok'") == [(56, 56)]
    assert verdict_of(db)["status"] == "healthy"


def test_steps_that_are_always_abandoned_are_given_up(db):
    assert 31 < simulate("--nodes 32 --abandon-every 1", "--db", db)["steps"] < 2 * 31
    assert verdict_of(db)["status"] == "attention"


def test_full_run_that_lost_cells_is_not_healthy(db):
    simulate("--nodes 8", "--db", db)
    query(db, "UPDATE cells SET status = 6, bytes = NULL WHERE step = 2")
    verdict = verdict_of(db)
    assert named(verdict) == [("setup", "local-error", None, None)]
    assert verdict["setup"][0]["summary"].startswith("8 cells")


@pytest.mark.parametrize("nodes", [64, 65, 1000])
def test_quick_takes_few_steps_whatever_the_size(db, nodes):
    account = simulate(f"--quick --nodes {nodes} --leaf-size 16 --bad-percent 5", "--db", db)
    score = account["robust"]
    assert account["steps"] <= 16 and score["healthy_ports_blamed"] == 0
    assert score["slow_ports_named_in_all"] == score["slow_ports"] > 0
    assert "most paths were not tested" in notes(verdict_of(db))["not-tested"]["summary"]


CROWDED = "--quick --leaf-size 16 --shuffle --no-counters"


def test_quick_behind_full_uplinks_says_what_it_could_not_see(db):
    flags = f"{CROWDED} --nodes 1024 --oversubscription 3 --ecmp --fault slow:5:0:0.8"
    simulate(flags, "--db", db)
    verdict = verdict_of(db)
    assert named(verdict) == [("fabric", "uplink-limited", None, 0)]
    assert "gpu5" in verdict["fabric"][0]["members"]
    simulate(flags, "--name-leaves", "--db", db)
    assert named(verdict_of(db)) == [("stragglers", "slow", "gpu5", 0)]


@pytest.mark.parametrize("network", ["--no-latency", "--ecmp", "--ecmp --qps 1"])
def test_quick_blames_nobody_for_retests_that_fill_the_uplinks(network):
    for seed in range(6):
        flags = f"{CROWDED} --nodes 160 --oversubscription 4 {network} --bad-percent 3"
        assert simulate(flags, "--seed", seed)["robust"]["healthy_ports_blamed"] == 0


def test_targets_meet_only_a_few_partners(db):
    simulate("--nodes 64 --targets gpu[10,40] --fault rx:10,slow:55", "--db", db)
    assert query(db, "SELECT count(DISTINCT src) FROM measurements") == [(10,)]
    assert named(verdict_of(db)) == [("stragglers", "slow", "gpu10", 0)]


def test_slow_targets_may_outnumber_the_given_partners(db):
    faults = ",".join(f"slow:{node}" for node in range(5))
    simulate(f"--nodes 16 --targets gpu[0-4] --partners gpu[12-15] --fault {faults}", "--db", db)
    assert query(db, "SELECT count(DISTINCT src) FROM measurements") == [(9,)]
    assert [found[:3] for found in named(verdict_of(db))] == [
        ("stragglers", "slow", f"gpu{node}") for node in range(5)
    ]


@pytest.mark.parametrize("seconds, passes", [(0.1, 1), (20, 12)])
def test_soak_lasts_its_time_and_at_least_one_pass(db, seconds, passes):
    simulate(f"--nodes 8 --soak {seconds}", "--db", db)
    verdict = verdict_of(db)
    assert seconds <= verdict["measured_at"] - verdict["started_at"] < seconds + 2
    assert (verdict["status"], verdict["coverage"]["cells_measured"]) == ("healthy", 56)
    whole = query(db, "SELECT attempt FROM matrix GROUP BY attempt HAVING count(*) = 56")
    assert whole == [(attempt,) for attempt in range(passes)]


def test_soak_catches_a_link_that_rarely_flaps(db):
    simulate("--nodes 8 --soak 2m --fault flapping:3:0:0.04", "--db", db)
    assert named(verdict_of(db)) == [("suspects", "flapping", "gpu3", 0)]


def test_soak_catches_a_slow_spell(db):
    simulate("--nodes 8 --soak 30", "--db", db)
    query(db, "UPDATE cells SET bytes = bytes / 2 WHERE src = 3 AND step BETWEEN 40 AND 60")
    assert named(verdict_of(db)) == [("suspects", "unsteady", "gpu3", 0)]


def test_max_time_spreads_its_pairs_and_keeps_time_for_retests(db):
    account = simulate("--nodes 256 --duration 1 --max-time 40 --fault tx:9", "--db", db)
    assert account["seconds"] <= 40
    assert named(verdict_of(db)) == [("stragglers", "slow", "gpu9", 0)]
    counts = [count for (count,) in query(db, "SELECT count(*) FROM matrix GROUP BY src")]
    assert len(counts) == 256 and min(counts) == max(counts) > 20
    offsets = query(db, "SELECT DISTINCT pair_offset FROM steps WHERE phase = 'sweep'")
    assert {(offset - 1) // 16 for (offset,) in offsets} == set(range(8))
