"""`fabsweep fabric --plan`, and the check of rails that needs no plan."""

import json

import fabric_files
import pytest
from conftest import run
from fabric_files import save

CABLES = [(a, "mlx5_0" if a[0] == "n" else p, b, q) for a, p, b, q in fabric_files.cables()]


def table(cables):
    return "a,a_port,b,b_port\n" + "".join(",".join(map(str, row)) + "\n" for row in cables)


def dot(cables):
    edges = [
        f'  "{b}.Example.org":"{q}" -- {a.upper()}:"{p}" [BFD="upMinTx=150"];'
        for a, p, b, q in cables
    ]
    return "\r\n".join(
        ["# PTM", "graph G {", '  hostidtype="hostname"', "  /* a -- b */", *edges, "}"]
    )


def netbox(cables):
    rows = [f'{n},,"{a}","{p}",{b},{q},Connected' for n, (a, p, b, q) in enumerate(cables[2:])]
    (a, p, b, q), (c, r, _, s) = cables[:2]
    rows += [f'90,,"{a},{c}","{p},{r}",{b},"{q},{s}",Connected', "91,,,,leaf0,9,Connected"]
    return "\ufeffID,Label,Device A,Termination A,Device B,Termination B,Status\n" + "\n".join(rows)


def check(folder, found, plan=None, expect=0):
    paths = save(folder, found, plan or "")
    words = ("fabsweep", "fabric", "--fabric", paths[0], *(("--plan", paths[1]) if plan else ()))
    text = run(*words, expect=expect)
    if expect == 2:
        return text.stderr
    result = json.loads(run(*words, "--json", expect=expect).stdout)
    assert all(finding["summary"] in text.stdout for finding in result["findings"])
    return result


def named(result):
    return sorted(
        (
            each["kind"],
            *sorted(f"{c['a']}:{c['a_port']}".lower() for c in each["cables"] or each["planned"]),
        )
        for each in result["findings"]
    )


@pytest.mark.parametrize("form", [table, dot, netbox])
def test_a_fabric_as_planned(form, tmp_path):
    plan = form([*CABLES, ("leaf0", "eth0", "oob", "1")])
    result = check(tmp_path, fabric_files.ibnetdiscover(), plan)
    assert result["plan"] == {"cables": len(CABLES) + 1, "as_planned": len(CABLES), "unchecked": 1}


def test_each_mistake_is_named_once(tmp_path):
    changes = {
        ("leaf1", 5): ("leaf1", 5, "spine1", 2),
        ("leaf1", 6): ("leaf1", 6, "spine0", 2),
        ("leaf2", 5): None,
        ("node0", "mlx5_0"): ("node0", "mlx5_0", "leaf0", 8),
    }
    found = [changes.get(cable[:2], cable) for cable in CABLES] + [("leaf0", 7, "spine0", 7)]
    result = check(tmp_path, table(filter(None, found)), table(CABLES), expect=3)
    assert named(result) == [
        ("missing-cable", "leaf2:5"),
        ("miswired-cable", "node0:mlx5_0"),
        ("swapped-cables", "leaf1:5", "leaf1:6"),
        ("unplanned-cable", "leaf0:7"),
    ]


def test_other_names_for_a_host_s_ports_prove_nothing(tmp_path):
    found = [(a, "ens1" if a[0] == "n" else p, b, q) for a, p, b, q in CABLES]
    assert check(tmp_path, table(found), table(CABLES))["plan"]["unchecked"] == 12


@pytest.mark.parametrize(
    "plan, cause",
    [
        (dot(CABLES)[:-20], "no whole DOT graph"),
        ("graph G { a -- b }", "needs a port at each end"),
        (table([("x", "1", "y", "1"), ("x", "2", "y", "2")]), "none of the switches"),
        ('{"nodes": []}', "not what `fabsweep-switches discover` writes"),
        ('{"fabsweep_fabric": 1, "cables": [', "cut off"),
    ],
)
def test_a_plan_that_cannot_be_used(plan, cause, tmp_path):
    assert cause in check(tmp_path, table(CABLES), plan, expect=2)


def rails(card=lambda host, rail: f"mlx5_{rail}", leaf=lambda host, rail: rail):
    return table(
        (f"gpu{host}", card(host, rail), f"leaf{leaf(host, rail)}", f"swp{4 * host + rail}")
        for host in range(8)
        for rail in range(4)
    )


def test_a_port_on_another_rail_s_leaf(tmp_path):
    crossed = rails(leaf=lambda host, rail: rail ^ (host == 5 and rail < 2))
    assert named(check(tmp_path, crossed, expect=3)) == [
        ("wrong-rail", "gpu5:mlx5_0"),
        ("wrong-rail", "gpu5:mlx5_1"),
    ]


@pytest.mark.parametrize(
    "design",
    [
        rails(),
        rails(leaf=lambda host, rail: host // 2),
        rails(leaf=lambda host, rail: rail // 2),
        rails(card=lambda host, rail: f"mlx5_{(0, 3, 5, 8)[rail] if host else (0, 1, 3, 5)[rail]}"),
    ],
    ids=["rails", "top of rack", "two rails a leaf", "a host with other names"],
)
def test_other_designs_are_not_wrong(design, tmp_path):
    assert check(tmp_path, design)["findings"] == []
