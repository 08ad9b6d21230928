"""Rings, incasts and rail crossings over TCP, on links of known rate in network namespaces."""

import json

import pytest
from conftest import ROOT, need, run
from lab.clos import Clos, faults
from lab.rig import query

NODES, MBIT = 5, 20
PAYLOAD_SHARE = 1448 / 1514
RAILS = ("--pattern", "cross-rail", "--pair-timeout", 1.5)


def payload_gbps(percent):
    return MBIT / 1000 * percent / 100 * PAYLOAD_SHARE


@pytest.fixture
def lab():
    need("ip", "tc", "mpirun", "mpicc", root=True)
    with Clos(1, 1, NODES, MBIT) as own:
        yield own


def ring_allreduce_gbyte(lab):
    program = lab.folder / "allreduce"
    run("mpicc", "-O1", "-o", program, ROOT / "tests" / "standin" / "allreduce.c")
    ring = ("--mca", "coll_tuned_use_dynamic_rules", 1)
    ring += ("--mca", "coll_tuned_allreduce_algorithm", 4)
    on_the_fabric = ("env", "OMPI_MCA_btl_tcp_if_include=eth1")
    return float(lab("mpirun", *ring, *on_the_fabric, program, 600_000).stdout)


def test_a_ring_finds_its_slow_link_and_bounds_open_mpis_all_reduce(lab):
    lab.slow("node2", "eth1", 25)
    found = lab.sweep("--pattern", "ring", "--duration", 0.6)
    ring = found["pattern"]
    assert ring["slowest_gbps"] == pytest.approx(payload_gbps(25), rel=0.1)
    assert ring["slowest_edge"]["part"] == "the link of node2 eth1"
    assert faults(found) == ["slow-edge node2"]
    assert (found["fabric"][0]["direction"], found["status"]) == ("tx", "attention")
    ratio = ring["allreduce_ceiling_gbyte"] / ring_allreduce_gbyte(lab)
    print(f"slowest edge {ring['slowest_gbps']}; the ceiling over MPI_Allreduce is {ratio:.3f}")
    assert 1 <= ratio <= 1.25


def test_incasts_fill_each_link_and_name_the_port_whose_queue_drops(lab):
    short = ("tbf", "rate", f"{MBIT}mbit", "burst", "16k", "limit", "30k")
    lab("on", "leaf0", "tc", "qdisc", "replace", "dev", "swp3", "root", *short)
    found = lab.sweep("--pattern", "incast", "--duration", 0.8)
    print(found["pattern"])
    receivers = {port["node"]: port for port in found["pattern"]["receivers"]}
    assert [port["senders"] for port in receivers.values()] == [4] * NODES
    for name, port in receivers.items():
        if name != "node2":
            assert port["sum_gbps"] == pytest.approx(payload_gbps(100), rel=0.1)
            assert port["victim_kept"] == pytest.approx(1, abs=0.2)
            assert port["victim_p99_us"] > 0
    assert faults(found) == ["incast-loss node2"]
    assert found["fabric"][0]["direction"] == "rx"
    victims = "SELECT avg(gbps) FROM pattern_edges WHERE victim AND phase = 'baseline'"
    (quiet,) = query(lab.folder / "sweep.db", victims)[0]
    assert quiet == pytest.approx(payload_gbps(50), rel=0.1)


def add_rails(lab):
    """Two more rails are subnets of their own, which the leaf routes."""
    prefix = lab.environment["CLOS_NS"]
    shaped = f"root tbf rate {MBIT}mbit burst 16k limit 4m"
    script = []
    for rail in (1, 2):
        gateway, port = f"10.{10 + rail}.0.254", f"eth{rail + 1}"
        script += [
            f"ip link add rail{rail} up type bridge",
            f"ip address add {gateway}/24 dev rail{rail}",
        ]
        for node in range(NODES):
            host = f"{prefix}-node{node}"
            script += [
                f"ip link add r{rail}n{node} up master rail{rail} type veth peer {port} netns {host}",
                f"ip -n {host} link set {port} up",
                f"ip -n {host} address add 10.{10 + rail}.0.{node + 1}/24 dev {port}",
                f"ip -n {host} route add 10.0.0.0/8 via {gateway} metric {rail}",
                f"tc -n {host} qdisc add dev {port} {shaped}",
            ]
    lab("on", "leaf0", "sh", "-ec", "\n".join(script))


def cut(lab, source, destination):
    lab("on", "leaf0", "ip", "rule", "add", "from", source, "to", destination, "blackhole")


def cross(lab, *options):
    own = ("--transport", "tcp", "--interface", "eth1,eth2,eth3", "--db", lab.folder / "sweep.db")
    return json.loads(lab("mpirun", "fabsweep-run", *own, "--json", *RAILS, *options).stdout)


def test_a_missing_route_is_named_and_separate_rails_are_a_note(lab):
    add_rails(lab)
    cut(lab, "10.11.0.0/16", "10.12.0.0/16")
    found = cross(lab, "--duration", 0.4)
    print(found["pattern"])
    routes = [f for f in found["fabric"] if f["kind"] == "no-route"]
    rails = "SELECT DISTINCT rail FROM port_list WHERE interface != 'eth1' ORDER BY 1"
    (a,), (b,) = query(lab.folder / "sweep.db", rails)
    assert [(f["node"], f["rail"], f["far_rails"]) for f in routes] == [(None, a, [b])]
    assert (found["stragglers"], found["suspects"]) == ([], [])
    crossings = "SELECT src_rail, dst_rail FROM rail_crossings WHERE failed > 0"
    assert query(lab.folder / "sweep.db", crossings) == [(a, b), (b, a)]

    cut(lab, "10.1.0.0/16", "10.8.0.0/13")
    found = cross(lab, "--duration", 0.2, "--threshold", 50)
    assert found["status"] == "healthy"
    assert [note["kind"] for note in found["notes"]] == ["separate-rails"]
    steps = "SELECT count(DISTINCT step) FROM pattern_edges WHERE run = 2 AND phase = 'sweep'"
    assert query(lab.folder / "sweep.db", steps) == [(1,)]
