"""Each kind of fault, planted in a simulated fabric, gets its own finding and no other."""

import json
import re

import pytest
from conftest import ROOT, run
from simulated import FABSIM, SCHEMA, named, notes, query, simulate, verdict_of

LAB = "--nodes 4 --rails 2 --link-gbps 0.005 --noise 3 --dips 4 --coupled --duration 2"
LEAVES = "--nodes 32 --rails 2 --leaf-size 8 --shuffle"


@pytest.fixture
def db(tmp_path):
    return tmp_path / "sim.db"


def judge(db, flags, *verdict_flags):
    simulate(flags, "--db", db)
    return verdict_of(db, *verdict_flags)


@pytest.mark.parametrize(
    "fault, expected",
    [
        ("slow:5:1:0.8", [("stragglers", "slow", "gpu5", 1)]),
        ("slow:5:1:0.9", []),
        ("slow:5", [("stragglers", "slow", "gpu5", None)]),
        ("downtrained:5:1", [("stragglers", "slow", "gpu5", 1)]),
        ("late:5:1", [("stragglers", "slow", "gpu5", 1)]),
        ("dead:5:1", [("stragglers", "unreachable", "gpu5", 1)]),
        ("dies:5", [("stragglers", "unreachable", "gpu5", None)]),
        ("stalled:5:0", [("stragglers", "unreachable", "gpu5", 0)]),
        ("corrupt:5:0", [("stragglers", "corrupting", "gpu5", 0)]),
        ("transient:5:1", []),
        ("load:5:1", [("suspects", "load-dependent", "gpu5", 1)]),
        ("unsteady:5:1", [("suspects", "unsteady", "gpu5", 1)]),
        ("flapping:5:1:0.3", [("suspects", "flapping", "gpu5", 1)]),
        ("latency:5:1", [("suspects", "high-latency", "gpu5", 1)]),
        ("far:5:1", [("suspects", "partly-slow", "gpu5", 1)]),
        ("hung:5", [("suspects", "unresponsive", "gpu5", None)]),
        ("busy:5:1", [("setup", "busy", "gpu5", 1)]),
        ("down:5:1", [("setup", "down", "gpu5", 1)]),
        ("path:5:1:0", [("fabric", "failed-path", "gpu5", 1)]),
        ("uplinks:5:1:0.4", [("fabric", "slow-group", None, 1)]),
        ("uplinks:5:1:0", [("fabric", "partition", None, 1)]),
        ("switch:5:1", [("fabric", "leaf-fault", None, 1)]),
        ("switch:5:1:0", [("fabric", "leaf-fault", None, 1)]),
    ],
)
def test_fault(db, fault, expected):
    assert named(judge(db, f"{LEAVES} --no-counters --fault {fault}")) == expected


def test_slow_path_names_both_ends_and_blames_neither(db):
    verdict = judge(db, f"{LEAVES} --fault path:5:1")
    (path,) = verdict["fabric"]
    assert (path["kind"], {path["node"], path["peer"]}) == ("slow-path", {"gpu5", "gpu21"})
    assert len(named(verdict)) == 1


@pytest.mark.parametrize("direction", ["tx", "rx"])
@pytest.mark.parametrize("nodes", [3, 4])
def test_retests_tell_coupled_directions_apart(db, nodes, direction):
    for seed in range(5):
        verdict = judge(
            db,
            f"{LAB} --nodes {nodes} --seed {seed} --dips {4 * (nodes > 3)} --fault {direction}:1:1",
        )
        (found,) = verdict["stragglers"]
        assert (found["node"], found["rail"], found["direction"]) == ("gpu1", 1, direction)
        assert found["gbps"] / found["baseline_gbps"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("fault", ["dead", "dies", "stalled"])
def test_four_nodes_find_the_unreachable_one(db, fault):
    verdict = judge(db, f"{LAB} --fault {fault}:2:0")
    assert named(verdict) == [("stragglers", "unreachable", "gpu2", 0)]
    assert verdict["stragglers"][0]["gbps"] is None


@pytest.mark.parametrize("left", [1, 2])
@pytest.mark.parametrize("fault, kind", [("dead", "unreachable"), ("slow", "slow")])
@pytest.mark.parametrize(
    "fabric, node", [("--nodes 4", 0), ("--nodes 7", 3), ("--nodes 10 --quick", 2), (LEAVES, 5)]
)
def test_port_that_breaks_as_the_sweep_ends_is_named(db, fabric, node, fault, kind, left):
    simulate(fabric, "--db", db, "--stop-after", simulate(fabric, "--dry-run")["steps"] - left)
    verdict = judge(db, f"{fabric} --resume --fault {fault}:{node}:0")
    assert named(verdict) == [("stragglers", kind, f"gpu{node}", 0)]


@pytest.mark.parametrize("factor, kind", [(0, "failed-path"), (0.5, "slow-path")])
@pytest.mark.parametrize("nodes", [4, 8])
def test_path_that_alone_is_bad_clears_its_ends(db, nodes, factor, kind):
    verdict = judge(db, f"--nodes {nodes} --fault path:1:0:{factor}")
    assert [found[:2] for found in named(verdict)] == [("fabric", kind)]
    assert "both ports are fine with others" in verdict["fabric"][0]["summary"]
    for end in ("gpu1", f"gpu{1 + nodes // 2}"):
        assert len(query(db, f"SELECT * FROM measurements WHERE one_way AND src = '{end}'")) >= 1


def test_one_rail_is_rail_zero(db):
    assert named(judge(db, "--nodes 8 --fault slow:3")) == [("stragglers", "slow", "gpu3", 0)]


def test_one_way_retests_are_compared_with_one_way_references(db):
    (found,) = judge(db, "--nodes 8 --one-way-gain 1.3 --fault tx:3:0:0.75")["stragglers"]
    assert found["gbps"] / found["baseline_gbps"] == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("seen_by", ["", "--no-latency", "--name-leaves"])
def test_designed_oversubscription_is_a_note_with_its_ratio(db, seen_by):
    verdict = judge(db, f"--nodes 64 --leaf-size 8 --shuffle --oversubscription 4 {seen_by}")
    note = notes(verdict)["oversubscribed"]
    assert verdict["status"] == "healthy" and note["evidence"][0].startswith("8 leaves")
    assert note["baseline_gbps"] / note["gbps"] == pytest.approx(3.6, abs=0.5)


def test_plain_rule_blames_a_leaf_for_its_uplinks(db):
    verdict = judge(db, f"{LEAVES} --no-counters --fault uplinks:5:1:0.1", "--baseline", "mean")
    assert len(verdict["stragglers"]) == 8
    assert verdict_of(db)["stragglers"] == []


def test_lone_node_at_the_cross_leaf_rate_is_only_a_suspect(db):
    verdict = judge(db, "--nodes 17 --leaf-size 8 --far-limit 0.5")
    assert named(verdict) == [("suspects", "slow", "gpu16", 0)]


@pytest.mark.parametrize("mate", ["dead:5", "slow:5:0:0.5 --no-latency"])
def test_node_whose_only_leaf_mate_is_faulty_is_not_blamed_for_its_paths(db, mate):
    verdict = judge(db, f"--nodes 6 --leaf-size 4 --far-limit 0.35 --fault {mate}")
    assert "gpu4" not in {found["node"] for found in verdict["stragglers"]}
    assert "gpu4" in {found["node"] for found in verdict["suspects"]}


def test_ceiling_shared_with_a_faulty_port_may_be_their_uplink(db):
    flags = "--nodes 10 --leaf-size 8 --far-limit 0.35 --no-latency --coupled --no-counters"
    verdict = judge(db, f"{flags} --fault rx:9:0:0.2")
    assert named(verdict) == [("stragglers", "slow", "gpu9", 0), ("suspects", "slow", "gpu8", 0)]


def scenarios():
    for block in (ROOT / "tests/sim/scenarios.txt").read_text().split("\n\n")[1:]:
        title, flags = block.split("\n", 1)
        yield pytest.param(title, re.sub(r",\s+", ",", flags), id=title)


@pytest.mark.parametrize("title, flags", scenarios())
def test_scenario(title, flags):
    score = simulate(flags)["robust"]
    assert score["healthy_ports_blamed"] == score["lone_ports_blamed_with_no_sign_of_leaves"] == 0
    if least := re.match(r"named (\d+)%", title):
        slow = score["slow_ports_counted"] or score["slow_ports"]
        assert score["slow_ports_named_in_all"] >= int(least[1]) / 100 * slow > 0


@pytest.mark.parametrize("latency", ["", "--no-latency"])
def test_two_ports_at_half_rate_are_not_taken_for_a_leaf(db, latency):
    verdict = judge(db, f"--nodes 10 --coupled --no-counters {latency} --fault slow:8,slow:9")
    assert named(verdict) == [("stragglers", "slow", "gpu8", 0), ("stragglers", "slow", "gpu9", 0)]


def test_sound_direction_places_a_port_on_its_leaf(db):
    flags = "--nodes 96 --leaf-size 4 --oversubscription 3 --no-latency --no-counters"
    faults = ",".join(f"tx:{node}:0:0.39" for node in range(1, 96, 8))
    score = simulate(f"{flags} --dips 3 --fault {faults}")["robust"]
    assert (score["slow_ports_named"], score["healthy_ports_blamed"]) == (12, 0)


def test_two_nodes_are_only_suspects(db):
    verdict = judge(db, "--nodes 2 --fault slow:1")
    assert named(verdict) == [("suspects", "slow", "gpu0", 0), ("suspects", "slow", "gpu1", 0)]


def test_mixed_link_speeds_are_judged_apart(db):
    verdict = judge(db, "--nodes 16 --half-speed 25 --fault slow:2:0:0.7,tx:14:0:0.7")
    assert {found["node"] for found in verdict["stragglers"]} == {"gpu2", "gpu14"}


def test_uniformly_slow_cluster(db):
    verdict = judge(db, "--nodes 8 --efficiency 0.6")
    assert named(verdict) == [("fabric", "under-line-rate", None, 0)]
    assert verdict["efficiency"] == pytest.approx(0.6, abs=0.02)
    assert verdict_of(db, "--expect-gbps", "240")["status"] == "healthy"


def test_what_is_missing_altogether(db):
    assert named(judge(db, "--nodes 2", "--expect-nodes", "3", "--expect-rails", "2")) == [
        ("setup", "missing-nodes", None, None),
        ("setup", "missing-port", "gpu0", None),
        ("setup", "missing-port", "gpu1", None),
    ]


def test_threshold_is_the_runs_own_unless_given(db):
    verdict = judge(db, "--nodes 8 --noise 0.3 --threshold 5 --fault slow:3:0:0.9")
    assert (verdict["threshold"], verdict["status"]) == (5, "stragglers")
    assert verdict_of(db, "--threshold", "15")["status"] == "healthy"


def test_partial_run_is_never_healthy_and_proves_nothing(db):
    verdict = judge(db, "--nodes 8 --stop-after 6")
    assert (verdict["status"], verdict["coverage"]["finished"]) == ("attention", False)
    verdict = judge(db, "--nodes 8 --stop-after 7 --fault slow:3,dead:5")
    assert named(verdict) == [
        ("suspects", "slow", "gpu3", 0),
        ("suspects", "unreachable", "gpu5", 0),
    ]


def test_paced_run_blames_corruption_but_not_speed(db):
    verdict = judge(db, "--nodes 8 --paced --fault slow:3,corrupt:5")
    assert named(verdict) == [("stragglers", "corrupting", "gpu5", 0)]
    assert verdict["stragglers"][0]["direction"] == "tx" and "paced" in notes(verdict)


def test_one_corrupt_cell_is_reported_and_blames_nobody(db):
    simulate("--nodes 8", "--db", db)
    query(db, "UPDATE cells SET status = 1 WHERE src = 2 AND dst = 5")
    assert named(verdict_of(db)) == [("fabric", "corrupt-path", "gpu2", 0)]


def test_local_errors_say_nothing_of_a_link(db):
    simulate("--nodes 8 --fault dead:3", "--db", db)
    query(db, "UPDATE cells SET status = 6 WHERE status != 0")
    assert named(verdict_of(db)) == [("setup", "local-error", "gpu3", 0)]


@pytest.mark.parametrize("fault, expected", [("slow:3:0:1", "suspects"), ("rx:3", "stragglers")])
def test_storm_port_is_a_suspect_unless_its_cells_prove_more(db, fault, expected):
    simulate(f"--nodes 8 --stop-after 7 --fault {fault}", "--db", db)
    query(db, "UPDATE runs SET finished = 1")
    query(db, "UPDATE ports SET state = 'storm', cause = 'pfc-storm' WHERE node = 3")
    assert [(found[0], found[2]) for found in named(verdict_of(db))] == [(expected, "gpu3")]


def test_names_stay_text(db):
    simulate("--nodes 4 --fault slow:1", "--db", db)
    hostile = "节点\x1b[2J\x9b\n".encode() + b"\xff"
    query(db, f"UPDATE nodes SET name = CAST(x'{hostile.hex()}' AS TEXT) WHERE node = 1")
    assert verdict_of(db)["stragglers"][0]["node"] == "节点\x1b[2J\x9b\n?"
    printed = run("fabsweep", "verdict", "--db", db, expect=1).stdout
    assert "节点\\x1b[2J\\xc2\\x9b\\x0a\\xff rail 0" in printed and "\x1b" not in printed


def test_schema_describes_every_key(db):
    verdict = judge(db, "--nodes 4 --fault slow:1")
    assert set(verdict) == set(SCHEMA.schema["properties"]) - {"pattern"}  # a pattern's run adds it
    assert set(verdict["stragglers"][0]) == set(SCHEMA.schema["definitions"]["finding"]["required"])
    assert not SCHEMA.is_valid(json.loads(json.dumps(verdict).replace('"both"', '"up"')))


@pytest.mark.parametrize("nodes", [4, 8, 32])
def test_heavy_noise_blames_nobody(nodes):
    for seed in range(15):
        score = simulate(f"--nodes {nodes} --noise 25 --one-way-gain 2 --duration 1 --seed {seed}")
        assert score["robust"]["healthy_ports_blamed"] == 0


def test_score_over_drawn_fabrics(db):
    score = simulate("--fabrics 150 --nodes 48 --seed 100", "--db", db)
    robust, plain = score["robust"], score["plain"]
    assert robust["healthy_ports_blamed"] == 0 < plain["healthy_ports_blamed"]
    assert robust["slow_ports_named"] >= 0.97 * robust["slow_ports_counted"] > 100


@pytest.mark.parametrize("fault", ["slow", "slow:9", "slow:1:2", "slow:1:0:x", "melt:1"])
def test_simulator_refuses_a_bad_fault(fault):
    assert "--fault takes" in run(FABSIM, "--nodes", 4, "--fault", fault, expect=2).stderr
