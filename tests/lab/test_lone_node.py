"""A real sweep in which one node is the only one swept on a leaf whose uplinks are slow."""

import pytest
from conftest import need
from lab.clos import Clos, faults


@pytest.fixture(scope="module")
def lab():
    need("tc", "mpirun", root=True)
    with Clos(3, 4, 4, 20) as lab:
        for port in range(5, 9):
            lab.slow("leaf1", f"swp{port}", 10)
        yield lab


def sweep(lab, *options):
    return lab.sweep("--exclude", "node[5-7]", "--duration", 1, *options)


def test_with_traces_alone_it_is_not_blamed_for_its_uplinks(lab):
    verdict = sweep(lab)
    assert (verdict["status"], verdict["stragglers"]) == ("attention", []), faults(verdict)


def test_with_a_topology_and_no_traces_it_is_a_suspect(lab):
    """With neither, only chance collisions would show that there are leaves."""
    leaves = lab.folder / "leaves.csv"
    leaves.write_text("node,switch\n" + "".join(f"node{n},leaf{n // 4}\n" for n in range(12)))
    verdict = sweep(lab, "--no-trace", "--topology", leaves)
    assert verdict["status"] == "attention" and "slow? node4" in faults(verdict)
