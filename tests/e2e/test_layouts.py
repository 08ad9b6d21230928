"""Real ranks under mpirun on GPU nodes as vendors build them, with cluster_verbs.c for the cards."""

import contextlib
import re
import threading
import time

import pytest
from gpu_nodes import GpuNodes
from hosts import wait_until
from standin.layouts import alike, changed, parse
from standin.preload import build_preload
from sweeps import query

COMPUTE = """
mlx5_4 0000:18:00.0 ib up 400 391 compute - 16
mlx5_5 0000:9a:00.0 ib up 400 391 compute - 16
"""
BRIDGE = "".join(
    f"mlx5_{k} 0000:05:00.{k} ib up 100 25 nvlink{{n}} - 16 EXTRA\n" for k in range(4)
).lstrip()
FRONT = "mlx5_9 0000:29:00.0 eth up 200 190 front 10.60.0.{n}/24 16"
# Two dual-port cards, each with a port for storage and one in the management bond.
EIGHT_CARDS = "".join(
    f"mlx5_{k} 0000:{bus}:00.0 ib up 400 391 compute - 16\n"
    for k, bus in enumerate("18 40 4f 5e 9a c0 ce dc".split())
) + "".join(
    f"mlx5_{k} 0000:{bus}:00.0 ib up 200 195 storage - 16\n"
    f"mlx5_{k + 1} 0000:{bus}:00.1 eth up 100 96 front 10.60.0.{{n}}/24 16 bond=bond0.12\n"
    for k, bus in ((8, "29"), (10, "aa"))
)
TWO_FUNCTIONS = """
roceA 0000:01:00.0 eth up 200 98 lan 10.61.1.{n}/24 4
roceB 0002:01:00.0 eth up 200 98 lan 10.61.2.{n}/24 4
"""
SHARED_UPLINK = """
mlx5_0 0000:31:00.0 ib up 200 195 compute - 16 uplink=30
mlx5_1 0000:32:00.0 ib up 200 195 compute - 16 uplink=30
"""
RING = parse(
    "".join(
        f"gpu{n} roce0 0000:01:00.0 eth up 100 97 cable{n} 10.62.{n}.1/30 16\n"
        f"gpu{n} roce1 0000:01:00.1 eth up 100 97 cable{n % 3 + 1} 10.62.{n % 3 + 1}.2/30 16\n"
        for n in range(1, 4)
    )
)
SHORT = ("--duration", "0.2")  # for retests, which would take 5 s each


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_preload("cluster_verbs", tmp_path_factory.mktemp("library"))


@pytest.fixture
def nodes(tmp_path, library):
    with contextlib.ExitStack() as stack:
        yield lambda ports: stack.enter_context(
            contextlib.closing(GpuNodes(tmp_path / "n", ports, library))
        )


def swept(cluster):
    return {name for name, in query(cluster.database, "SELECT DISTINCT device FROM ports")}


def blamed(verdict, kind="stragglers"):
    return sorted((finding["node"], finding["rail"]) for finding in verdict[kind])


def problems(result):
    return sorted((found["kind"], found["node"], found["rail"]) for found in result["setup"])


def test_eight_compute_cards_beside_storage_and_management_need_no_flags(nodes):
    cluster = nodes(alike(4, EIGHT_CARDS))
    verdict, said = cluster.launch()
    assert verdict["status"] == "healthy"
    assert swept(cluster) == {f"mlx5_{k}" for k in (*range(9), 10)}
    (note,) = [note for note in verdict["notes"] if note["kind"] == "left-out"]
    for text in (said, note["evidence"][0]):
        assert "mlx5_9, mlx5_11 on 4 nodes (in a bond that spans two cards)" in text


def test_a_narrow_card_among_eight_is_named_with_its_cause(nodes):
    verdict, _ = nodes(changed(alike(4, EIGHT_CARDS), "gpu3", "mlx5_5", lanes="8")).launch(*SHORT)
    (found,) = verdict["stragglers"] + verdict["suspects"] + verdict["fabric"]
    assert (found["node"], found["cause"]) == ("gpu3", "pcie-downtrained")
    assert found["part"].startswith("mlx5_5") and verdict["status"] == "stragglers"


@pytest.mark.parametrize("vpd", ["", "vpd=denied"])
def test_nvswitch_management_is_left_out_with_or_without_root(nodes, vpd):
    cluster = nodes(alike(4, BRIDGE.replace("EXTRA", vpd) + COMPUTE.strip()))
    verdict, said = cluster.launch()
    assert verdict["status"] == "healthy" and swept(cluster) == {"mlx5_4", "mlx5_5"}
    assert "mlx5_0, mlx5_1, mlx5_2, mlx5_3 on 4 nodes" in said and "NVSwitch" in said


@pytest.mark.parametrize("bond", ["", " bond=bond0.7"])
def test_a_slow_front_end_port_is_blamed_only_when_it_is_named(nodes, bond):
    cluster = nodes(changed(alike(5, COMPUTE + FRONT + bond), "gpu3", "mlx5_9", tx="90"))
    verdict, said = cluster.launch()
    assert verdict["status"] == "healthy" and "mlx5_9 on 5 nodes" in said
    if not bond:
        assert blamed(cluster.launch("--hca", "mlx5", *SHORT)[0]) == [("gpu3", 2)]


def test_a_virtual_function_is_swept_only_without_its_physical_one(nodes):
    virtual = "mlx5_7 0000:18:00.2 ib up 400 391 compute - 16 physfn=0000:18:00.0"
    cluster = nodes(alike(2, COMPUTE + virtual))
    result, said = cluster.launch("--check")
    assert {port["device"] for port in result["ports"]} == {"mlx5_4", "mlx5_5"}
    assert "virtual functions" in said
    result, _ = cluster.launch("--check", "--hca", "^mlx5_4")
    assert {port["device"] for port in result["ports"]} == {"mlx5_5", "mlx5_7"}


def test_nccl_conf_is_read_as_nccl_reads_it(nodes, tmp_path):
    cluster = nodes(alike(2, COMPUTE + FRONT))
    lines = ["#NCCL_IB_SL=9", " NCCL_IB_SL=8", "NCCL_IB_TC=0x6a # lossless", "NCCL_IB_TC=4"]
    lines += ["NCCL_IB_SL=3", "NCCL_IB_HCA==mlx5_5,mlx5_9", "NCCL_IB_PCI_RELAXED_ORDERING=0"]
    (cluster.folder / ".nccl.conf").write_text("NCCL_IB_TC=8")  # in $HOME, which NCCL ignores
    conf = tmp_path / ".nccl.conf"
    (tmp_path / "passwd").write_text(f"root:*:0:0::{tmp_path}:/bin/sh\n")
    for node in cluster.nodes:
        node.sh(f"mount --bind {tmp_path}/passwd /etc/passwd")
    conf.write_text("\r\n".join([*lines, "NCCL_IB_ECE_ENABLE=0", "NCCL_IB_PKEY=1"]))
    cluster.variables.update(NCCL_IB_ECE_ENABLE="1")
    _, said = cluster.launch("--pkey", "0")
    assert swept(cluster) == {"mlx5_5", "mlx5_9"}
    assert "traffic class 106, service level 3, P_Key 0, relaxed ordering off, ECE where" in said
    assert f"--traffic-class 106, from NCCL_IB_TC in {conf}" in said
    assert "--ece on, from NCCL_IB_ECE_ENABLE in the environment" in said
    assert "--pkey 0, from the command line" in said


def test_cards_under_one_uplink_take_turns_so_that_a_bad_one_shows(nodes):
    cluster = nodes(changed(alike(5, SHARED_UPLINK), "gpu2", "mlx5_1", tx="120"))
    verdict, said = cluster.launch(*SHORT)
    assert "take 2 turns" in said
    assert query(cluster.database, "SELECT min(gbps) > 190 FROM matrix WHERE rail = 0") == [(1,)]
    assert blamed(verdict) == [("gpu2", 1)] and not verdict["fabric"]


def test_switchless_nodes_are_tested_by_their_cables(nodes):
    cluster = nodes(changed(RING, "gpu2", "roce0", tx="48"))
    verdict, _ = cluster.launch("--quick", *SHORT)
    assert query(cluster.database, "SELECT count(*) FROM matrix WHERE gbps > 96") == [(5,)]
    assert not verdict["stragglers"] + verdict["fabric"] + verdict["setup"]
    pairs = {
        (end["node"], re.search(r"cable to (\w+)", end["summary"])[1])
        for end in verdict["suspects"]
    }
    assert pairs == {("gpu1", "gpu2"), ("gpu2", "gpu1")}


def test_check_finds_what_a_sweep_would_trip_over(nodes):
    island = "mlx5_6 0000:a0:00.0 ib up 400 391 island{n} - 16\n"
    unknown = "ionic_0 0000:b0:00.0 ib up 400 391 compute - 16 driven=no"
    cluster = nodes(changed(alike(4, COMPUTE + island + unknown), "gpu2", "mlx5_5", network="cut"))
    result, _ = cluster.launch("--check", "--strict", "--pair-timeout", "0.5", expect=3)
    undriven = [("unusable", f"gpu{n}", 3) for n in range(1, 5)]
    assert problems(result) == [("rail-down", None, 2), ("unreachable", "gpu2", 1), *undriven]
    assert {found["cause"] for found in result["setup"]} >= {"no-provider"}
    cluster.launch("--check", "--hca", "ionic,mlx5_4", expect=0)
    cluster.launch("--check", "--strict", "--hca", "mlx5_4", expect=0)


def test_check_finds_a_neighbour_table_that_is_too_small(nodes):
    cluster = nodes(alike(4, TWO_FUNCTIONS))
    table = "/proc/sys/net/ipv4/neigh"
    for node, room in zip(cluster.nodes, (6, 5)):
        node.sh(f"mount -t tmpfs none {table}; mkdir {table}/default")
        node.sh(f"echo {room} >{table}/default/gc_thresh3")
    (found,) = cluster.launch("--check", expect=0)[0]["setup"]
    assert "1 node, so connections may fail: gpu2 has 6 neighbours" in found["summary"]


def test_ranks_raise_their_limit_on_locked_memory(nodes):
    cluster = nodes(alike(2, COMPUTE))
    cluster.agent.write_text(cluster.agent.read_text().replace("exec ns", "ulimit -Sl 16; exec ns"))
    ports = cluster.launch("--check")[0]["ports"]
    assert len(ports) == 4 and "16 KiB" not in {port["facts"]["memlock_limit"] for port in ports}


def test_bytes_that_are_counted_late_do_not_make_a_port_busy(nodes):
    cluster = nodes(alike(3, COMPUTE))
    done = threading.Event()

    def count_bytes():
        wait_until(lambda: (cluster.folder / "memory0").exists(), what="an open port")
        started = time.monotonic()
        while not done.wait(0.05):
            seconds = time.monotonic() - started
            for node, counted in (("gpu1", min(seconds, 1.5)), ("gpu2", seconds)):
                port = cluster.sysfs[node] / "class/infiniband/mlx5_4/ports/1"
                with open(port / "counters/port_xmit_data", "r+") as counter:
                    counter.write(f"{int(counted * 1e10)}\n")

    threading.Thread(target=count_bytes, daemon=True).start()
    try:
        assert problems(cluster.launch("--check")[0]) == [("busy", "gpu2", 0)]
    finally:
        done.set()
