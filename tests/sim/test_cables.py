"""Each kind of bad cable, planted in a simulated fabric, is named, and nothing else is."""

import csv
import json
from collections import Counter

import pytest
from conftest import need, run
from lab.clos import faults
from opensm import routed
from simulated import FABSIM, notes, query, simulate, verdict_of

TWO_TIERS = "--cabled --nodes 16 --leaf-size 4"
THREE_TIERS = "--cabled --nodes 48 --leaf-size 4 --pod-size 4"
UPLINK = "leaf1:6 {} spine1:2"
UPLINKS = ", ".join(f"leaf1:{5 + i} a-to-b spine{i}:2" for i in range(4))
FIXED = ["--ecmp", "--ecmp --answers towards --cables", "--by-destination --lmc 1 --cables"]


@pytest.fixture
def db(tmp_path):
    return tmp_path / "sweep.db"


def judged(db, flags, *more):
    simulate(flags, "--db", db, *more)
    return verdict_of(db)


@pytest.mark.parametrize("routing", FIXED)
@pytest.mark.parametrize(
    "fault, expected",
    [
        ("leaf1:6:0.7:out", "slow-cable " + UPLINK.format("a-to-b")),
        ("leaf1:6:0.1:in", "slow-cable " + UPLINK.format("b-to-a")),
        ("leaf1:6:0.3:lossy", "slow-cable " + UPLINK.format("both")),
        ("leaf1:6:0", "dead-cable " + UPLINK.format("both")),
        ("spine2:all:0.2", "slow-cable spine2"),
    ],
)
def test_a_bad_cable_is_named_with_its_direction(db, routing, fault, expected):
    verdict = judged(db, f"{TWO_TIERS} {routing} --bad-cables {fault}")
    assert faults(verdict) == [expected]
    assert verdict["status"] == "attention"
    assert verdict["coverage"]["cables_tested"] == verdict["coverage"]["cables_known"] == 16


@pytest.mark.parametrize("routing", FIXED)
@pytest.mark.parametrize("design", ["", "--oversubscription 2", "--shuffle --dips 3 --noise 2"])
def test_a_healthy_fabric_has_every_cable_shown_sound(db, routing, design):
    verdict = judged(db, f"{THREE_TIERS} {routing} {design}")
    assert verdict["status"] == "healthy"
    assert verdict["coverage"]["cables_sound"] == verdict["coverage"]["cables_known"] > 0


def test_a_core_cable_and_a_port_are_both_named(db):
    verdict = judged(db, f"{THREE_TIERS} --ecmp --bad-cables spine5:6:0.5:out --fault tx:6")
    assert faults(verdict) == ["slow gpu6", "slow-cable spine5:6 a-to-b core5:2"]
    assert verdict["stragglers"][0]["far_end"] == {"switch": "leaf1", "port": "3"}


def test_a_cable_that_is_faster_than_a_port_is_filled(db):
    shape = "--cabled --ecmp --nodes 64 --leaf-size 16 --uplink-ports 4"
    verdict = judged(db, shape, "--bad-cables", "leaf1:18:0.5:out")
    assert faults(verdict) == ["slow-cable leaf1:18 a-to-b spine1:2"]


@pytest.mark.parametrize(
    "routing, limit",
    [
        ("--ecmp --no-trace", "routes are unknown"),
        ("--by-destination --cabling cables", "routes are unknown"),
        ("--by-destination --adaptive afresh", "contradict"),
        ("--by-destination --adaptive by-load", "contradict"),
        ("--by-destination --adaptive evenly", "contradict"),
        ("--ecmp --silent 100", "no flow surely"),
    ],
)
def test_without_routes_the_set_is_reported(db, routing, limit):
    verdict = judged(db, f"{TWO_TIERS} {routing} --bad-cables leaf1:6:0.25:out")
    assert faults(verdict) == ["slow-cable? " + UPLINKS]
    assert "4 uplinks of leaf1" in verdict["fabric"][0]["summary"]
    assert verdict["coverage"]["cables_tested"] == 0
    assert limit in verdict["coverage"]["cables_limit"]


def test_cables_side_by_side_are_a_set(db):
    verdict = judged(db, f"{TWO_TIERS} --ecmp --parallel 2 --bad-cables leaf1:6:0.25:out")
    assert faults(verdict) == ["slow-cable? leaf1:6 a-to-b spine1:3, leaf1:8 a-to-b spine1:4"]


def test_with_no_file_a_dead_core_cable_accuses_no_node(db):
    verdict = judged(db, f"{THREE_TIERS} --ecmp --cabling none --bad-cables spine5:6:0")
    assert {line.split()[0].rstrip("?") for line in faults(verdict)} == {"dead-cable"}


def test_a_flow_that_stalled_and_lost_nothing_does_not_clear_a_lossy_cable(db):
    def flows(retransmits):
        return f"x'0100001018{retransmits:08x}02'"  # one stream that counts them, as TCP's do

    simulate(f"{TWO_TIERS} --ecmp --cables --bad-cables leaf1:6:0.25:out", "--db", db)
    chosen = "step IN (SELECT step FROM steps WHERE phase = 'cables' AND pair_offset = 0)"
    across = f"{chosen} AND bytes * 8.0 / nanoseconds < 200"
    ((last,),) = query(db, f"SELECT max(step) FROM cells WHERE {across}")
    query(db, f"UPDATE cells SET flows = {flows(0)} WHERE {chosen}")
    lossy = f"bytes = 4 * bytes, flows = {flows(100_000)}"
    query(db, f"UPDATE cells SET {lossy} WHERE {across} AND step < {last}")
    assert faults(verdict_of(db)) == ["lossy-cable " + UPLINK.format("a-to-b")]


def test_a_run_that_saw_no_cable_says_so(db):
    verdict = judged(db, f"{TWO_TIERS} --ecmp --cabling none --no-trace")
    assert verdict["coverage"]["cables_known"] == 0 and not query(db, "SELECT * FROM routes")
    assert "switches: none seen" in run("fabsweep", "verdict", "--db", db).stdout


def test_one_hash_on_every_tier_is_polarisation(db):
    verdict = judged(
        db, "--cabled --ecmp --nodes 128 --leaf-size 8 --pod-size 8 --polarised --cables"
    )
    switches = [one["switch"] for one in verdict["fabric"] if one["kind"] == "hash-polarisation"]
    assert switches and all(name.startswith("spine") for name in switches)
    assert not any("cables" in finding for finding in verdict["fabric"])


def test_an_interrupted_run_resumes_among_the_cables(db):
    flags = f"{TWO_TIERS} --ecmp --cables --bad-cables leaf1:6:0.5:out"
    simulate(flags, "--db", db, "--stop-after", 11)
    assert query(db, "SELECT phase FROM steps ORDER BY step")[-1] == ("cables",)
    assert faults(judged(db, flags, "--resume")) == ["slow-cable " + UPLINK.format("a-to-b")]


def sweep_as_csv(db, flags):
    """Returns a list of readings with their steps, and the fabric's files."""
    readings, cabling = db.with_name("readings.csv"), db.with_name("cabling.txt")
    simulate(f"{TWO_TIERS} --by-destination {flags}", "--db", db, "--save-cabling", cabling)
    rows = query(db, "SELECT src, dst, gbps, step FROM measurements WHERE phase = 'sweep'")
    readings.write_text("src,dst,gbps,step\n" + "".join("%s,%s,%f,%d\n" % row for row in rows))
    return readings, cabling


def imported(db, readings, cabling):
    run("fabsweep", "import", "--db", db, readings, "--fabric", cabling)
    return verdict_of(db)


def test_an_import_with_steps_names_the_cable(db):
    verdict = imported(db, *sweep_as_csv(db, "--bad-cables leaf1:6:0.6:out"))
    assert faults(verdict) == ["slow-cable " + UPLINK.format("a-to-b")]


def test_an_import_has_its_collisions_explained(db):
    verdict = imported(db, *sweep_as_csv(db, "--shuffle"))
    assert verdict["status"] == "healthy" and "collisions" in notes(verdict)


@pytest.mark.parametrize("entry", ["005", "001", "255"], ids=["loop", "wrong host", "no route"])
def test_broken_tables_name_no_healthy_cable(db, entry):
    readings, cabling = sweep_as_csv(db, "--bad-cables leaf1:6:0.3:out")
    head, table = cabling.read_text().split("(leaf3):\n")
    rows = table.split("\n")
    rows[:16] = [row[:-3] + entry for row in rows[:16]]
    cabling.write_text(head + "(leaf3):\n" + "\n".join(rows))
    for finding in imported(db, readings, cabling)["fabric"]:
        cables = [(cable["a"], cable["a_port"]) for cable in finding.get("cables", [])]
        assert finding["kind"] != "slow-cable" or ("leaf1", "6") in cables


def test_tables_from_before_a_rerouting_are_not_trusted(db):
    readings, cabling = sweep_as_csv(db, "--shuffle --bad-cables leaf1:6:0.3:out")
    head, tables = cabling.read_text().split("Unicast", 1)
    for old, new in (("006", "x"), ("007", "005"), ("x\n", "007\n")):
        tables = tables.replace(" " + old, " " + new)
    cabling.write_text(head + "Unicast" + tables)
    verdict = imported(db, readings, cabling)
    assert "contradict" in verdict["coverage"]["cables_limit"]
    assert all(finding.get("ambiguous", True) for finding in verdict["fabric"])


def test_export_history_and_diff_carry_cables(db):
    for age, fault in (("2d", "leaf1:6"), ("1d", "leaf2:5")):
        simulate(f"{TWO_TIERS} --ecmp --bad-cables {fault} --age {age}", "--db", db)
    simulate(f"{TWO_TIERS} --ecmp --cabling none --no-trace", "--db", db)

    def printed(*words):
        return run("fabsweep", *words, "--db", db).stdout

    def changes(*runs):
        findings = json.loads(printed("diff", "--json", *runs))["findings"]
        return {finding["cables"][0]["a"]: finding["change"] for finding in findings}

    rows = list(csv.DictReader(printed("export", "--format", "cables", "--run", 1).splitlines()))
    (bad,) = [row for row in rows if row["state"] != "sound"]
    assert (len(rows), bad["a"], bad["a_port"], bad["state"]) == (16, "leaf1", "6", "bad")
    assert float(bad["a_to_b_gbps"]) / float(bad["baseline_gbps"]) == pytest.approx(0.25, abs=0.02)
    assert len(json.loads(printed("export", "--format", "json", "--run", 1))["cables"]) == 16
    metrics = printed("export", "--format", "prometheus", "--run", 1)
    assert 'a="leaf1",a_port="6",b="spine1",b_port="2"} 1\n' in metrics
    assert changes(1, 2) == {"leaf1": "resolved", "leaf2": "new"}
    assert changes(2, 2) == {"leaf2": "remaining"}
    assert changes(2, 3) == {"leaf2": "not-retested"}
    history = json.loads(printed("history", "--json"))["cables"]
    assert {cable["a"]: cable["state"] for cable in history} == {
        "leaf1": ["bad", "sound", "untested"],
        "leaf2": ["sound", "bad", "untested"],
    }
    assert "leaf1 port 6 <-> spine1 port 2" in printed("history")


def total(score):
    return sum(map(Counter, score["cables"].values()), Counter())


def test_drawn_fabrics():
    score = total(simulate("--cabled --fabrics 100 --nodes 48"))
    assert score["sound_blamed"] == score["ports_blamed"] == 0
    assert score["named_apart"] >= 0.9 * score["apart"] > 30


@pytest.mark.parametrize(
    "planted, least",
    [("leaf1:4:0", 150), ("leaf1:4:0.4:out --fault tx:4:0:0.4", 143)],
    ids=["dead", "beside a slow port"],
)
def test_few_hosts_trace_enough_flows_to_tell_cables_apart(planted, least):
    flags = f"--cabled --ecmp --coupled --cables --nodes 6 --leaf-size 2 --bad-cables {planted}"
    assert sum(total(simulate(flags, "--seed", seed))["named"] for seed in range(150)) >= least


NINE_HOSTS = "--nodes 9 --leaf-size 3 --oversubscription 1.5"
SIX_HOSTS = "--nodes 6 --leaf-size 2"
SLOW_CABLE, DEAD_CABLE = (f"{kind}-cable leaf1:3 both spine0:2" for kind in ("slow", "dead"))
HARD_DRAWS = {
    "the best flows all share a cable": (NINE_HOSTS, "spine1:all:0.2", 907, "slow-cable spine1"),
    "crowds met the slow spine": (NINE_HOSTS, "spine1:all:0.2", 1135, "slow-cable spine1"),
    "no sibling is free as a control": (SIX_HOSTS, "leaf1:3:0.7", 438, SLOW_CABLE),
    "most ways back are dead": (SIX_HOSTS, "leaf1:3:0", 302, DEAD_CABLE),
}


@pytest.mark.parametrize("name", HARD_DRAWS)
def test_few_traced_flows_still_name_the_fault(db, name):
    shape, planted, seed, expected = HARD_DRAWS[name]
    flags = f"--cabled --ecmp --coupled --cables {shape} --bad-cables {planted} --seed {seed}"
    assert faults(judged(db, flags)) == [expected]


@pytest.mark.parametrize("seed", [9100470, 9100755, 9100872, 9101833])
def test_a_cable_that_was_full_is_not_blamed_for_its_flows_rates(seed):
    score = total(simulate(f"--cabled --nodes 96 --fabrics 1 --seed {seed}"))
    assert score["named"] > 0 and score["sound_blamed"] == 0


@pytest.mark.parametrize("seed", [250, 258, 388])
def test_collisions_accuse_no_uplinks_that_were_each_shown_sound(db, seed):
    shape = "--cabled --ecmp --nodes 12 --leaf-size 4 --oversubscription 2 --no-latency"
    verdict = judged(db, f"{shape} --cables --noise 4 --dips 3 --qps 1 --seed {seed}")
    assert verdict["status"] == "healthy"


def test_traces_alone_show_that_a_node_has_no_leaf_mate():
    shape = "--cabled --ecmp --no-latency --cabling none --nodes 9 --leaf-size 4"
    for seed in range(1, 21):
        score = simulate(f"{shape} --bad-cables leaf2:all:0.1:out --seed {seed}")
        assert total(score)["ports_blamed"] == 0


@pytest.mark.parametrize("seed", [21343, 21345])
def test_flows_that_meet_on_a_cable_with_two_names_blame_neither(seed):
    assert total(simulate(f"--cabled --nodes 96 --fabrics 1 --seed {seed}"))["sound_blamed"] == 0


def test_a_dead_core_cable_on_routes_that_vary_makes_no_port_unreachable():
    assert total(simulate("--cabled --nodes 96 --fabrics 1 --seed 21125"))["ports_blamed"] == 0


def test_routes_are_doubted_before_most_cables_are_blamed():
    score = total(simulate("--cabled --nodes 96 --fabrics 1 --seed 9000873"))
    assert score["fabrics"] == 1 and score["sound_blamed"] == 0


@pytest.mark.parametrize("engine", ["ftree", "minhop"])
def test_routes_of_the_real_opensm(engine, tmp_path):
    need("ibsim", "opensm", "ibnetdiscover", "dump_fts")
    flags = routed(FABSIM, "--nodes 32 --leaf-size 8", engine, tmp_path)
    for kind in ("--cables", "--as-import 100"):
        score = total(simulate(f"{kind} --bad-cables leaf1:10:0.7,leaf3:15:0.3:in", *flags))
        assert (score["named"], score["sound_blamed"], score["ports_suspected"]) == (2, 0, 0)
