"""Rings, incasts and rail crossings on simulated fabrics, read back with the real readers."""

import json

import pytest
from conftest import run
from simulated import FABSIM, named, notes, query, simulate, verdict_of

SPINES = "--nodes 128 --rails 2 --leaf-size 16 --ecmp"
RING = f"--pattern ring --qps 1 {SPINES}"
INCAST = "--pattern incast --nodes 12"
CROSS = "--pattern cross-rail --nodes 8 --rails 4"


@pytest.fixture
def db(tmp_path):
    return tmp_path / "sweep.db"


def judged(db, flags):
    simulate(flags, "--db", db)
    return verdict_of(db)


def fabric(verdict, *keys):
    assert verdict["stragglers"] == verdict["suspects"] == verdict["setup"] == []
    return sorted((tuple(f.get(key) for key in keys) for f in verdict["fabric"]), key=str)


@pytest.mark.parametrize(
    "flags, kind, cause",
    [
        ("--qos no-pfc:3", "incast-loss", "lossy-priority"),
        ("--qos no-headroom:3 --senders 8", "incast-loss", "pfc-headroom"),
        ("--qos no-headroom:3,ecn-off", "incast-loss", "pfc-headroom"),
        ("--qos ecn-off:3", "ecn-off", None),
        ("--qos ecn-eager:3", "ecn-too-eager", None),
        ("--qos ecn-late:3", "head-of-line-blocking", None),
        ("--qos no-cnps:3", "cnps-not-handled", None),
        ("--qos cnps-lost:3", "cnps-not-handled", None),
        ("--qos ignores-cnps:3", "cnps-not-handled", None),
        ("--qos timid:3", "unfair-share", None),
        ("--fault rx:3", "slow-edge", None),
    ],
)
def test_each_fault_of_one_port_is_named_there_alone(db, flags, kind, cause):
    verdict = judged(db, f"{INCAST} {flags}")
    assert fabric(verdict, "kind", "node", "cause") == [(kind, "gpu3", cause)]
    assert verdict["status"] == "attention"


@pytest.mark.parametrize(
    "setting, kind",
    [
        ("no-pfc", "incast-loss"),
        ("ecn-eager", "ecn-too-eager"),
        ("ecn-late", "head-of-line-blocking"),
        ("ignores-cnps", "cnps-not-handled"),
    ],
)
def test_a_fault_of_every_port_is_one_finding(db, setting, kind):
    (finding,) = judged(db, f"{INCAST} --qos {setting}")["fabric"]
    assert (finding["kind"], finding["node"], len(finding["members"])) == (kind, None, 12)


@pytest.mark.parametrize(
    "flags, noted",
    [
        ("", {"not-tested"}),
        ("--senders 2 --half-speed 50", {"not-tested"}),
        ("--senders 8 --rails 2", set()),
        ("--qos ecn-off", {"no-ecn", "head-of-line-blocking"}),
        ("--qos ecn-off,deep-buffer", {"no-queue"}),
    ],
)
def test_healthy_settings_give_no_finding(db, flags, noted):
    verdict = judged(db, f"{INCAST} {flags}")
    assert (verdict["status"], set(notes(verdict))) == ("healthy", noted)
    lowest = query(db, "SELECT min(gbps) FROM incast_sums")[0][0]
    assert verdict["pattern"]["lowest_sum_gbps"] == pytest.approx(lowest, rel=1e-4)


@pytest.mark.parametrize("pattern", ["ring --qps 1", "cross-rail"])
@pytest.mark.parametrize(
    "layout", ["", "--shuffle", "--shuffle --name-leaves --oversubscription 2", "--half-speed 30"]
)
def test_collisions_are_no_finding(db, pattern, layout):
    for seed in range(1, 4):
        assert named(judged(db, f"--pattern {pattern} {SPINES} {layout} --seed {seed}")) == []


def test_a_slow_port_limits_the_ring_and_its_ceiling(db):
    verdict = judged(db, "--pattern ring --nodes 16 --rails 4 --fault rx:3:2:0.25")
    assert fabric(verdict, "kind", "node", "rail", "direction") == [("slow-edge", "gpu3", 2, "rx")]
    ring = verdict["pattern"]
    edge = ring["slowest_edge"]
    assert (edge["dst"], edge["rail"], edge["limit"]) == ("gpu3", 2, "receiver")
    assert ring["slowest_gbps"] == pytest.approx(388 / 4, rel=0.05)
    assert ring["allreduce_ceiling_gbyte"] == pytest.approx(4 * 388 / 4 / 8, rel=0.05)


@pytest.mark.parametrize(
    "fault, expected",
    [
        ("load:3:1", {("slow-ring", "gpu3", 1, None)}),
        ("dead:3:1", {("failed-edge", "gpu3", 1, None)}),
        ("uplinks:3:1:0.3", {("slow-ring-leaf", None, 1, "leaf")}),
    ],
)
def test_a_ring_tells_faults_from_collisions(db, fault, expected):
    verdict = judged(db, f"{RING} --name-leaves --fault {fault}")
    found = fabric(verdict, "kind", "node", "rail", "members")
    assert {(*row[:3], "leaf" if "gpu3" in row[3] else None) for row in found} == expected


def test_a_ring_that_is_slow_everywhere_is_not_healthy(db):
    assert fabric(judged(db, "--pattern ring --fault load:all"), "kind") == [("slow-ring",)]
    assert fabric(judged(db, "--pattern ring --efficiency 0.6"), "kind") == [("under-line-rate",)]


def test_the_hostfile_enters_each_leaf_once_and_a_ring_shows_the_gain(db):
    ring = judged(db, f"{RING} --shuffle --name-leaves")["pattern"]
    ceilings = {order["order"]: order["allreduce_ceiling_gbyte"] for order in ring["orders"]}
    assert ring["slowest_edge"]["limit"] == "uplinks"
    assert ceilings["by-leaf"] > 2 * ceilings["job"]
    hosts = run("fabsweep", "export", "--db", db, "--format", "hostfile").stdout.split()
    leaves = dict(query(db, "SELECT node, leaf FROM node_list"))
    assert sorted(hosts) == sorted(leaves)
    assert sum(leaves[a] != leaves[b] for a, b in zip(hosts, hosts[1:] + hosts[:1])) == 128 / 16


@pytest.mark.parametrize(
    "crossings, expected",
    [
        ("0:2:0", [("no-route", None, 0, [2])]),
        ("3:all:0", [("no-route", None, rail, [3]) for rail in range(3)]),
        ("1:all:0:3", [("no-route", "gpu3", 1, [0, 2, 3])]),
        ("0:1:0.5", [("slow-cross-rail", None, 0, [1]), ("slow-cross-rail", None, 1, [0])]),
        ("1:all:0.5:3", [("slow-cross-rail", "gpu3", 1, None)] * 2),
    ],
)
def test_faults_between_rails_are_named(db, crossings, expected):
    verdict = judged(db, f"{CROSS} --crossings {crossings}")
    assert fabric(verdict, "kind", "node", "rail", "far_rails") == expected


@pytest.mark.parametrize("crossings, steps", [("all:all:0", 1), ("0:1:0,0:3:0,2:1:0,2:3:0", 2)])
def test_rails_that_are_separate_by_design_are_a_note_and_cost_little(db, crossings, steps):
    cost = simulate(f"{CROSS} --nodes 32 --crossings {crossings}", "--db", db)
    verdict = verdict_of(db)
    assert (verdict["status"], set(notes(verdict))) == ("healthy", {"separate-rails"})
    assert cost["timed_out_steps"] <= steps


@pytest.mark.parametrize("pattern, steps", [("ring", 9), ("incast", 11), ("cross-rail", 5)])
def test_steps_do_not_grow_with_the_nodes(pattern, steps):
    """The simulator also refuses a step that gives a port more peers than it has seats."""
    for nodes in (21, 64, 256 if pattern == "incast" else 4096):
        flags = f"--pattern {pattern} --nodes {nodes} --rails 2"
        assert simulate(flags)["steps"] == simulate(flags, "--dry-run")["steps"] == steps


@pytest.mark.parametrize("pattern", ["ring", "incast", "cross-rail"])
def test_resuming_limits_and_lost_nodes(db, tmp_path, pattern):
    flags = f"--pattern {pattern} --nodes 11 --rails 3 --rails-at-once 2"
    flags += "" if pattern == "ring" else " --max-pairs 5"
    edges = "SELECT phase, round, src, src_rail, dst, dst_rail FROM pattern_edges"
    counted = f"SELECT phase, src, src_rail, count(*) FROM ({edges}) GROUP BY 1, 2, 3"
    whole = simulate(flags, "--db", tmp_path / "whole.db")
    verdict = judged(db, f"{flags} --stop-after {whole['steps'] - 3}")
    assert verdict["status"] == "attention" and "partial" in notes(verdict)
    verdict = judged(db, f"{flags} --resume")
    assert (verdict["status"], verdict["pattern"]["ports_tested"]) == ("healthy", 33)
    assert query(db, counted) == query(tmp_path / "whole.db", counted)

    verdict = judged(db, f"{flags} --fault hung:3")
    assert named(verdict) == [("suspects", "unresponsive", "gpu3", None)]
    assert verdict["pattern"]["ports_tested"] == 30


def test_a_deadline_shortens_the_windows_and_never_passes_an_untested_fabric(db):
    assert simulate(f"{INCAST} --max-time 8", "--db", db)["seconds"] <= 8
    assert verdict_of(db)["pattern"]["ports_tested"] == 12
    assert ("no-data",) in fabric(judged(db, f"{INCAST} --max-time 0.7"), "kind")
    assert simulate("--pattern ring --soak 30")["steps"] == 4 + 30


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--pattern ring --max-pairs 4", "--max-pairs"),
        ("--pattern incast --max-pairs 1", "--max-pairs of 2"),
        ("--pattern incast --nodes 2", "three usable nodes"),
        ("--pattern cross-rail", "two rails"),
    ],
)
def test_a_pattern_with_no_room_is_refused(flags, cause):
    assert cause in run(FABSIM, *flags.split(), expect=2).stderr


def read(db, *words, expect=0):
    return run("fabsweep", *words, "--db", db, expect=expect).stdout


def standing(db):
    status = json.loads(read(db, "status", "--json", expect=(0, 1, 3)))
    return [(name, f["kind"]) for name in ("stragglers", "fabric") for f in status[name]]


def test_patterns_stand_apart_from_sweeps(db):
    simulate("--nodes 12 --fault slow:5 --age 4h", "--db", db)
    released = [f"SELECT * FROM {view}" for view in ("measurements", "matrix", "pair_counters")]
    before = [query(db, sql) for sql in released], read(db, "export")
    simulate("--pattern ring --nodes 12 --age 3h", "--db", db)
    simulate(f"{INCAST} --qos no-pfc:3 --age 2h", "--db", db)
    assert ([query(db, sql) for sql in released], read(db, "export")) == before
    assert ",ok," in before[1] and ",ok," not in read(db, "export", "--run", 3)
    assert standing(db) == [("stragglers", "slow"), ("fabric", "incast-loss")]
    assert read(db, "export", "--format", "slurm-exclude") == "gpu5\n"
    assert json.loads(read(db, "assess"))["verdict"]["run"] == 1

    simulate("--nodes 12 --age 1h", "--db", db)
    assert standing(db) == [("fabric", "incast-loss")]
    simulate(INCAST, "--db", db)
    assert standing(db) == []


def test_history_and_diff_compare_runs_of_one_pattern(db):
    for flags in ["--age 3h", "--age 2h --seed 2", "--age 1h --seed 3", "--fault load:3"]:
        simulate(f"--pattern ring {flags}", "--db", db)
    simulate("--age 5h", "--db", db)
    history = json.loads(read(db, "history", "--run", 4, "--json", expect=(0, 1, 3)))
    assert [entry["run"] for entry in history["runs"]] == [1, 2, 3, 4]
    diff = json.loads(read(db, "diff", 3, 4, "--json", expect=(0, 1, 3)))
    assert {change["node"] for change in diff["figures"]} == {"gpu3"}
    assert {(f["kind"], f["change"]) for f in diff["findings"]} == {("slow-ring", "new")}
    diff = json.loads(read(db, "diff", 4, 5, "--json", expect=(0, 1, 3)))
    assert {f["change"] for f in diff["findings"]} == {"not-retested"}
