"""Matrices with no retests: from real systems, and small ones that tempt a wrong blame."""

import itertools

import pytest
from conftest import run
from simulated import judge_cells, named, notes, simulate, verdict_of


def judge_file(tmp_path, path, *flags):
    run("fabsweep", "import", "--db", tmp_path / "import.db", path)
    return verdict_of(tmp_path / "import.db", *flags)


def judge_rates(tmp_path, nodes, rate, *flags):
    """`rate` gives a cell's Gb/s, or None to leave it out."""
    cells = ((a, b, rate(a, b)) for a, b in itertools.permutations(range(nodes), 2))
    rows = [(f"n{a}", f"n{b}", gbps + (7 * a + b) % 5 / 10) for a, b, gbps in cells if gbps]
    return judge_cells(tmp_path, rows, *flags)


@pytest.mark.parametrize(
    "name, expected",
    [
        ("alaska-ib-16.csv", []),
        ("csd3-ib-56.csv", []),
        ("csd3-roce-56.csv", []),
        ("h100-17-one-gpu.csv", [("fabric", "slow-paths", None, 0)]),
        (
            "h100-17-four-gpus.csv",
            [("fabric", "slow-paths", None, 0), ("suspects", "partly-slow", "cnode2-003", 0)],
        ),
    ],
)
def test_matrices_from_real_systems(tmp_path, field_data, name, expected):
    assert named(judge_file(tmp_path, field_data / "matrices" / name)) == expected


def test_noisy_mpigraph_output(tmp_path, field_data):
    verdict = judge_file(tmp_path, field_data / "matrices" / "mpigraph-4.txt")
    assert all(found["node"].startswith("node2") for found in verdict["stragglers"])
    doubted = verdict["stragglers"] + verdict["suspects"]
    assert any(found["node"].startswith("node2") for found in doubted)


def test_a_third_of_the_nodes_slow(tmp_path):
    verdict = judge_rates(tmp_path, 12, lambda a, b: 78 if a % 3 == 0 else 100)
    assert {(found["node"], found["direction"]) for found in verdict["stragglers"]} == {
        (f"n{node}", "tx") for node in (0, 3, 6, 9)
    }


@pytest.mark.parametrize("nodes", [3, 4, 5])
def test_smallest_matrices(tmp_path, nodes):
    verdict = judge_rates(tmp_path, nodes, lambda a, b: 50 if 1 in (a, b) else 100)
    assert named(verdict) == [("stragglers", "slow", "n1", 0)]


@pytest.mark.parametrize("slow", [0, 4, 9])
def test_one_triangle_only(tmp_path, slow):
    verdict = judge_rates(tmp_path, 10, lambda a, b: a < b and (50 if slow in (a, b) else 100))
    assert named(verdict) == [("stragglers", "slow", f"n{slow}", 0)]


def test_one_slow_cell_proves_nothing(tmp_path):
    def rate(a, b):
        return 100 if 7 not in (a, b) else 0 in (a, b) and 50

    assert named(judge_rates(tmp_path, 8, rate)) == [("suspects", "slow", "n7", 0)]


def test_two_ports_at_one_rate_that_never_met_may_be_a_leaf(tmp_path):
    def rate(a, b, between):
        return between if min(a, b) >= 6 else 50 if max(a, b) >= 6 else 100

    for between, found in ((None, "suspects"), (50, "stragglers")):
        verdict = judge_rates(tmp_path, 8, lambda a, b: rate(a, b, between))
        assert named(verdict) == [(found, "slow", "n6", 0), (found, "slow", "n7", 0)]


def test_rates_that_vary_with_the_partner_are_not_the_ports_own(tmp_path):
    verdict = judge_rates(tmp_path, 10, lambda a, b: 100 if a and b else (42, 21)[(a + b) % 2])
    assert named(verdict) == [("suspects", "slow", "n0", 0)]


def test_two_partners_of_three_prove_nothing(tmp_path):
    verdict = judge_rates(tmp_path, 4, lambda a, b: a + b != 5 and (50 if 3 in (a, b) else 100))
    assert named(verdict) == [("suspects", "slow", "n3", 0)]


def test_topology_turns_slow_ports_into_their_switch(tmp_path):
    (tmp_path / "topology.conf").write_text(
        "".join(f"SwitchName=s{k} Nodes=n[{4 * k}-{4 * k + 3}]\n" for k in range(4))
    )
    verdict = judge_rates(
        tmp_path,
        16,
        lambda a, b: 50 if min(a, b) < 4 else 100,
        "--topology",
        tmp_path / "topology.conf",
    )
    assert named(verdict) == [("fabric", "leaf-fault", None, 0)]
    assert verdict["fabric"][0]["members"] == ["n0", "n1", "n2", "n3"]


@pytest.mark.parametrize("fault", ["", "--fault path:5", "--fault transient:5", "--fault late:5"])
def test_export_is_judged_with_its_retests(tmp_path, fault):
    db, exported = tmp_path / "sim.db", tmp_path / "export.csv"
    simulate(f"--nodes 32 --leaf-size 8 --ecmp --dips 2 --no-counters {fault}", "--db", db)
    exported.write_text(run("fabsweep", "export", "--db", db, "--format", "csv").stdout)
    original, imported = verdict_of(db), judge_file(tmp_path, exported)
    assert "dips" in notes(original) and (fault or original["status"] == "healthy")
    assert (named(imported), set(notes(imported))) == (named(original), set(notes(original)))
