"""A real sweep in which one node is the only one swept on a leaf whose uplinks are slow."""

import json

from conftest import need, run
from lab.clos import Clos, faults


def test_it_is_not_blamed_for_its_uplinks():
    need("tc", "mpirun", root=True)
    with Clos(3, 4, 4, 20) as lab:
        for port in range(5, 9):
            lab.slow("leaf1", f"swp{port}", 10)
        leaves = lab.folder / "leaves.csv"
        leaves.write_text("node,switch\n" + "".join(f"node{n},leaf{n // 4}\n" for n in range(12)))
        # With no traces the cables cannot be named, so the ports' rule is on its own.
        options = ("--exclude", "node[5-7]", "--no-trace", "--duration", 1)
        inferred = lab.sweep(*options)
        judge = ("fabsweep", "verdict", "--json", "--db", lab.folder / "sweep.db")
        told = json.loads(run(*judge, "--topology", leaves, expect=3).stdout)
    for verdict in (inferred, told):
        assert verdict["status"] == "attention" and "slow? node4" in faults(verdict)
