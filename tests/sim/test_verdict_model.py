"""What follows from the rule as a whole: slowness is never explained away, a port is not blamed for
its uplink, and neither the order of the nodes nor a true topology changes who is blamed."""

import csv
import itertools
import random

import pytest
from conftest import run
from simulated import judge_cells, named, notes, query, simulate, verdict_of


@pytest.fixture
def db(tmp_path):
    return tmp_path / "sim.db"


def judge(db, flags, *verdict_flags):
    simulate(flags, "--db", db)
    return verdict_of(db, *verdict_flags)


def doubted(verdict):
    return {found["node"] for found in verdict["stragglers"] + verdict["suspects"]}


def matrix(nodes, rate):
    return [(f"n{a}", f"n{b}", rate(a, b)) for a, b in itertools.permutations(range(nodes), 2)]


@pytest.mark.parametrize("nodes", [4, 9])
@pytest.mark.parametrize("shape", ["ring", "disjoint pairs"])
def test_evidence_too_thin_for_blame_gives_a_suspect(tmp_path, nodes, shape):
    pairs = [(a, (a + 1) % nodes) for a in range(nodes)]
    if shape != "ring":
        pairs = pairs[: nodes - 1 : 2]
    cells = [(f"n{a}", f"n{b}", 20 if 2 in (a, b) else 200) for a, b in pairs]
    verdict = judge_cells(tmp_path, cells)
    assert verdict["status"] == "attention" and "n2" in doubted(verdict)


@pytest.mark.parametrize("nodes, slow", [(8, 5), (8, 6), (20, 17)])
def test_slow_majority_is_not_the_baseline(tmp_path, nodes, slow):
    verdict = judge_cells(tmp_path, matrix(nodes, lambda a, b: 40 if min(a, b) < slow else 200))
    assert doubted(verdict) == {f"n{node}" for node in range(slow)}


@pytest.mark.parametrize("percent, status", [(2, "healthy"), (5, "healthy"), (25, "attention")])
def test_noise_widens_the_threshold_only_so_far(tmp_path, percent, status):
    draw = random.Random(percent)
    cells = matrix(24, lambda a, b: 200 * draw.lognormvariate(0, percent / 100))
    assert judge_cells(tmp_path, cells)["status"] == status


@pytest.mark.parametrize("nodes", [3, 4, 5])
def test_a_rail_that_dies_is_no_ports_fault(db, nodes):
    assert judge(db, f"--nodes {nodes} --rails 2 --fault dies:all:1")["status"] == "attention"
    for node in range(nodes):
        verdict = judge(db, f"--nodes {nodes} --fault dead:{node}")
        assert named(verdict) == [("stragglers", "unreachable", f"gpu{node}", 0)]


def test_two_nodes_that_differ_by_direction_are_not_healthy(db):
    assert judge(db, "--nodes 2 --fault tx:0:0:0.5")["status"] == "attention"


def test_mixed_generations_on_one_switch_are_healthy(db):
    assert judge(db, "--half-speed 80 --quick")["status"] == "healthy"


@pytest.mark.parametrize("mode", ["", "--quick"])
def test_oversubscription_must_slow_every_leaf_alike(db, mode):
    faults = "uplinks:0:0:0.1,uplinks:8:0:0.1"
    verdict = judge(db, f"--nodes 32 --leaf-size 8 --name-leaves --fault {faults} {mode}")
    assert verdict["stragglers"] == []
    assert sorted(found["leaves"] for found in verdict["fabric"]) == [["sw0"], ["sw1"]]


def test_slow_uplinks_under_designed_oversubscription_are_loaded_alone(db):
    flags = "--nodes 64 --leaf-size 8 --name-leaves --shuffle --oversubscription 4 --quick"
    (found,) = judge(db, f"{flags} --fault uplinks:5:0:0.65")["fabric"]
    assert found["kind"] == "slow-group" and "gpu5" in found["members"]
    assert any(line.startswith("loaded alone") for line in found["evidence"])


def test_a_thin_core_slows_some_pods_by_design(db):
    flags = "--nodes 52 --leaf-size 4 --pod-size 4 --oversubscription 2 --core-oversubscription 2"
    assert judge(db, f"{flags} --ecmp")["status"] == "healthy"


def test_two_leaves_are_compared_with_the_other_rails(db):
    flags = "--nodes 16 --rails 2 --leaf-size 8 --name-leaves --oversubscription 2"
    verdict = judge(db, f"{flags} --fault uplinks:0:1:0.4")
    assert [found[::3] for found in named(verdict)] == [("fabric", 1)]


@pytest.mark.parametrize(
    "flags",
    [
        "--nodes 32 --targets gpu3 --leaf-size 8 --soak 20 --shuffle --far-limit 0.4",
        "--nodes 18 --leaf-size 16 --far-limit 0.4 --quick --shuffle",
        "--nodes 17 --leaf-size 8 --name-leaves --fault uplinks:16:0:0.02",
        "--nodes 17 --leaf-size 8 --fault uplinks:16:0:0",
        "--nodes 24 --leaf-size 8 --by-destination --quick --shuffle --fault cable-down:3:0:0.2",
    ],
)
def test_a_port_is_not_blamed_for_what_its_uplink_could_explain(flags):
    for seed in range(10):
        score = simulate(flags, "--seed", seed)["robust"]
        assert score["healthy_ports_blamed"] == 0
        assert score["lone_ports_blamed_with_no_sign_of_leaves"] == 0


@pytest.mark.parametrize(
    "names, expected",
    [
        (["su{}-rail0", "su{}-rail1"], ["su1-rail1"]),
        (["leaf{}r1", "leaf{}r2"], ["leaf1r2"]),
        (["east{}", "west{}"], ["east1", "west1"]),
    ],
)
def test_rail_optimised_topology_names_that_rails_switch(db, tmp_path, names, expected):
    lines = [
        f"SwitchName={name.format(unit)} Nodes=gpu[{8 * unit}-{8 * unit + 7}]\n"
        for unit in range(3)
        for name in names
    ]
    (tmp_path / "topology.conf").write_text("".join(lines))
    flags = "--nodes 24 --rails 2 --leaf-size 8 --fault switch:9:1"
    (found,) = judge(db, flags, "--topology", tmp_path / "topology.conf")["fabric"]
    assert (found["kind"], found["rail"], found["leaves"]) == ("leaf-fault", 1, expected)


def test_partial_topology_is_completed_and_counted(db):
    verdict = judge(db, "--nodes 32 --leaf-size 8 --name-leaves --unlisted 40 --fault switch:9")
    matched = verdict["coverage"]["topology_nodes"]
    assert 0 < matched < 32 and f"{matched} of 32" in notes(verdict)["topology"]["summary"]
    assert [len(found["members"]) for found in verdict["fabric"]] == [8]


@pytest.mark.parametrize("routing, relabelled", [("--ecmp", True), ("--by-destination", False)])
def test_new_flow_labels_are_cited_only_where_they_change_the_route(db, routing, relabelled):
    (path,) = judge(db, f"--nodes 16 --leaf-size 8 {routing} --fault path:1:0:0.3")["fabric"]
    assert ("new flow labels" in " ".join(path["evidence"])) == relabelled


def drawn_matrix(db, seed):
    """One rail's cells of a drawn fabric, each pair once."""
    simulate(f"--fabrics 1 --nodes 40 --seed {seed} --no-counters", "--db", db)
    newest = "run = (SELECT max(id) FROM runs) AND rail = 0 AND gbps > 0"
    return query(db, f"SELECT src, dst, max(gbps) FROM matrix WHERE {newest} GROUP BY src, dst")


def findings(verdict, name):
    return sorted(
        (
            (
                which,
                found["kind"],
                found["direction"],
                sorted(name[node] for node in [found["node"], found["peer"]] if node),
                sorted(name[node] for node in found["members"]),
            )
            for which in ("stragglers", "suspects", "fabric")
            for found in verdict[which]
        ),
        key=str,
    )


def test_renumbering_the_nodes_changes_no_finding(db, tmp_path):
    found = 0
    for seed in range(40):
        cells = drawn_matrix(db, seed)
        nodes = sorted({node for cell in cells for node in cell[:2]})
        draw = random.Random(seed)
        renamed = dict(zip(nodes, draw.sample(nodes, len(nodes))))
        shuffled = [(renamed[a], renamed[b], gbps) for a, b, gbps in draw.sample(cells, len(cells))]
        before = findings(judge_cells(tmp_path, cells), renamed)
        assert findings(judge_cells(tmp_path, shuffled), dict(zip(nodes, nodes))) == before, seed
        found += len(before)
    assert found > 40


def test_a_true_topology_adds_no_false_blame(db, tmp_path):
    named_with_it = 0
    for seed in range(30):
        draw = random.Random(seed)
        size, nodes = draw.choice([2, 4, 8]), draw.randrange(9, 40)
        slow = {f"gpu{node}" for node in draw.sample(range(nodes), 3)}
        faults = [f"{draw.choice(['slow', 'tx', 'rx'])}:{name[3:]}:0:0.6" for name in sorted(slow)]
        faults.append(f"{draw.choice(['uplinks', 'cable', 'cable-down'])}:{nodes - 1}:0:0.2")
        routing = draw.choice(["", "--ecmp", "--by-destination"])
        mode = draw.choice(["", "--quick", "--no-latency", "--far-limit 0.6"])
        flags = f"--nodes {nodes} --leaf-size {size} {routing} {mode} --seed {seed}"
        without = judge(db, f"{flags} --fault {','.join(faults)}")
        with open(tmp_path / "leaves.csv", "w") as file:
            rows = [(f"gpu{node}", f"leaf{node // size}") for node in range(nodes)]
            csv.writer(file).writerows([("node", "switch"), *rows])
        told = verdict_of(db, "--topology", tmp_path / "leaves.csv")
        blamed = [{found["node"] for found in verdict["stragglers"]} for verdict in (without, told)]
        assert blamed[1] - slow <= blamed[0] - slow, flags
        named_with_it += len(blamed[1] & slow)
    assert named_with_it > 45


@pytest.mark.parametrize(
    "name, status, node",
    [
        ("ring", "attention", "gpu003"),
        ("disjoint-pairs", "attention", "gpu002"),
        ("majority-slow", "attention", "gpu004"),
        ("spine-cable-cross-leaf", "attention", "gpu005"),
        ("noise5", "healthy", None),
    ],
)
def test_matrices_that_misled_a_release(db, field_data, name, status, node):
    folder = field_data / "cases" / "verdict"
    run("fabsweep", "import", "--db", db, folder / f"{name}.csv")
    topology = folder / f"{name}.topo.csv"
    verdict = verdict_of(db, *(["--topology", topology] if topology.exists() else []))
    assert verdict["status"] == status and (not node or node in doubted(verdict))


@pytest.mark.parametrize(
    "name, number", [("tcp-majority-slow", 2), ("tcp-thin-link", 3), ("soft-roce-bad-uplink", 1)]
)
def test_sweeps_that_misled_a_release(field_data, name, number):
    verdict = verdict_of(field_data / "format-1" / f"{name}.db", "--run", number)
    assert verdict["status"] == "attention"
