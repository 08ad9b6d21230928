"""Real verbs, librdmacm and mpirun on four Soft-RoCE guests with two rails each.

Links are shaped to 5 Mbit/s, so that the true rate is known. Faults that cost a reboot run
only with FABSWEEP_LAB_ALL=1; tests/e2e has the same ones over TCP.
"""

import itertools
import json
import os
import re
import statistics
import time

import pytest
from clusters import Kubernetes
from conftest import need
from lab import gpus as gpu_hosts
from lab.rig import NODES, PAYLOAD_SHARE, RAILS, RATE_MBIT, Lab
from lab.rig import query, steps_stored, verdict, wait_for
from standin.pcie_trees import DATA_DIRECT, MI300X, Device, by_name
from lab.routed import three_routed_rails
from standin.preload import build_preload
from standin.replay import recorded, replayed

pytestmark = pytest.mark.flaky(reruns=1)  # if the lab itself broke

WINDOW = ("--duration", 1.5)
SHAPED_GBPS = RATE_MBIT / 1000 * PAYLOAD_SHARE
ALL_FAULTS = bool(os.environ.get("FABSWEEP_LAB_ALL"))


@pytest.fixture(scope="module")
def booted():
    need("qemu-system-x86_64", "socat", "cpio", "ib_write_bw", "tc", root=True)
    with Lab() as lab:
        yield lab


@pytest.fixture
def lab(booted):
    if booted.damaged:
        booted.boot()
    booted.shape_all()
    return booted


@pytest.fixture
def change(lab):
    """Runs a command of the lab's script, and its undoing after the test."""
    undoings = []

    def apply(words, undoing):
        undoings.append(undoing)
        lab(*words)

    yield apply
    for undoing in reversed(undoings):
        lab(*undoing, expect=None)


def in_guest(change, node, command, undoing):
    change(("on", f"node{node}", command), ("on", f"node{node}", undoing))


def stragglers(found, *keys):
    return sorted(
        tuple(entry[key] for key in ("node", "rail", *keys)) for entry in found["stragglers"]
    )


def accused(found):
    return {entry["node"] for kind in ("stragglers", "suspects") for entry in found[kind]}


def assert_survivors_measured(db, victim):
    survivors = [f"node{node}" for node in range(NODES) if node != victim]
    cells = query(db, "SELECT src, dst, rail FROM matrix WHERE status = 'ok'")
    for src, dst in itertools.permutations(survivors, 2):
        assert [cells.count((src, dst, rail)) for rail in range(RAILS)] == [1] * RAILS


@pytest.mark.parametrize("mode", ["mpi", "rdmacm"])
def test_a_healthy_fabric_fills_every_cell_whatever_its_gid_indices(lab, change, mode):
    in_guest(
        change,
        2,
        "ip addr del 10.1.0.3/24 dev eth1; ip link add pod link eth1 type macvlan;"
        "ip link set pod arp off up; ip addr add fd00::3/64 dev pod nodad; sleep 1;"
        "ip addr add 10.1.0.3/24 dev eth1",
        "ip link del pod",
    )
    db = lab.sweep("--connect", mode, *(WINDOW if mode == "rdmacm" else ()))
    assert query(db, "SELECT src, dst, rail, error FROM measurements WHERE status != 'ok'") == []
    found = verdict(db)
    assert (found["status"], found["source"]) == ("healthy", "soft-roce")
    assert found["coverage"]["cells_measured"] == 24
    cells = query(
        db,
        "SELECT gbps FROM measurements WHERE phase = 'sweep' AND verified AND flow_label > 0 "
        "AND latency_p99_us >= latency_us AND slowest_gbps <= gbps",
    )
    assert len(cells) == 24
    assert statistics.median(gbps for gbps, in cells) == pytest.approx(SHAPED_GBPS, rel=0.15)
    facts = "SELECT DISTINCT value FROM port_facts WHERE rail = 0 AND name = ?"
    assert len(query(db, facts, "gid_index")) == 2
    assert query(db, facts, "connect") == [(mode,)]


def test_lost_arp_replies_neither_fail_a_pair_nor_cost_its_time_out(lab, change):
    setting = "/proc/sys/net/ipv4/conf/eth1/arp_ignore"
    answer_again = f"echo {lab.on(1, f'cat {setting}').strip()} >{setting}"
    in_guest(change, 1, f"ip neigh flush dev eth1; echo 8 >{setting}", answer_again)
    lab.on(0, "ip neigh flush dev eth1")
    db = lab.new_db()
    options = ("--db", db, "--connect", "rdmacm", "--pair-timeout", 200, "--duration", 0.5)
    with lab.started("mpirun", "-np", 2, lab.program, *options) as job:
        gave_up = "ip neigh show dev eth1 | grep -q FAILED"
        lab.on(0, f"for i in {{1..1000}}; do {gave_up} && exit; sleep .02; done; false")
        lab.on(1, answer_again)
        job.wait(120)
    assert query(db, "SELECT DISTINCT status, error FROM measurements") == [("ok", None)]


def test_one_way_limits_are_named_with_their_direction(lab):
    lab("shape", 1, 0, "tx", "2.5mbit")
    lab("shape", 2, 1, "rx", "2.5mbit")
    found = verdict(lab.sweep(*WINDOW))
    assert stragglers(found, "direction") == [("node1", 0, "tx"), ("node2", 1, "rx")]


def test_a_port_at_half_rate_is_cordoned_and_released_once_repaired(lab, tmp_path):
    for direction in ("tx", "rx"):
        lab("shape", 3, 1, direction, "2.5mbit")
    db = lab.sweep(*WINDOW)
    assert stragglers(verdict(db), "direction") == [("node3", 1, "both")]
    with Kubernetes.start(tmp_path) as cluster:
        cluster.reset(*(f"node{node}" for node in range(NODES)))
        cluster.hook("--db", db, "--apply")
        assert cluster.cordoned() == {"node3"}
        lab.shape_all()
        lab.mpirun("--db", db, "--nodes", "node3", "--soak", 8, *WINDOW)
        print(cluster.hook("--db", db, "--release", "--apply", "--min-soak", 8).stdout)
        assert cluster.cordoned() == set()


def test_a_rings_slowest_edge_is_its_shaped_link(lab):
    lab("shape", 2, 0, "tx", f"{RATE_MBIT / 2}mbit")
    found = verdict(lab.sweep("--pattern", "ring", "--hca", "rxe0", "--duration", 1))
    assert found["pattern"]["slowest_gbps"] == pytest.approx(SHAPED_GBPS / 2, rel=0.1)
    assert found["pattern"]["slowest_edge"]["part"] == "the link of node2 rxe0"
    assert accused(found) == set()


def test_incasts_fill_each_link_and_a_missing_route_between_rails_is_named(lab):
    """The fourth sender is node0's second port. A guest cannot write to itself that way."""
    one_rail = lab.rw / "one-rail.csv"
    one_rail.write_text("node,device,rail\n*,rxe0,0\n*,rxe1,0\n")
    own_port = ("--oversubscribe", "--map-by", "node", "sh", "-c")
    own_port += ('exec "$0" "$@" --hca rxe$((OMPI_COMM_WORLD_RANK / 4))',)
    incast = ("--pattern", "incast", "--rail-map", one_rail, "--duration", 1, "--qps", 2)
    incast += ("--pair-timeout", 3)
    crossing = ("--pattern", "cross-rail", "--hca", "rxe", "--qps", 1, "--threshold", 90)
    with three_routed_rails(lab):
        incasts = verdict(lab.sweep(*incast, ranks=NODES + 1, wrapper=own_port))
        crossings = verdict(lab.sweep(*crossing, "--duration", 0.3, "--pair-timeout", 3))
    sums = {e["node"]: (e["senders"], e["sum_gbps"]) for e in incasts["pattern"]["receivers"]}
    for node in range(1, NODES):
        assert sums[f"node{node}"] == (4, pytest.approx(SHAPED_GBPS, rel=0.1))
    routes = [f for f in crossings["fabric"] if f["kind"] == "no-route"]
    assert [(f["node"], f["rail"], f["far_rails"]) for f in routes] == [(None, 1, [2])]


def test_a_limit_lifted_before_the_retest_names_nobody(lab):
    lab("shape", 1, 0, "tx", "2.5mbit")
    db = lab.new_db()
    with lab.started("mpirun", "-np", NODES, lab.program, "--db", db, "--duration", 2) as job:
        wait_for(lambda: steps_stored(db) >= 3, 120)
        lab("shape", 1, 0, "tx", f"{RATE_MBIT}mbit")
        assert job.wait(120) == 0
    slow = "SELECT count(*) FROM matrix WHERE src = 'node1' AND rail = 0 AND gbps < ?"
    assert query(db, slow, 0.6 * SHAPED_GBPS) == [(3,)]
    assert query(db, "SELECT count(*) FROM measurements WHERE phase = 'retest'") != [(0,)]
    assert accused(verdict(db)) == set()


def test_loss_and_an_mtu_black_hole_each_get_their_cause(lab, change):
    in_guest(change, 3, "tc qdisc add dev eth2 root netem loss 2%", "tc qdisc del dev eth2 root")
    mtu = ("beside", "ip", "link", "set", "rx1n1", "mtu")
    change((*mtu, 1500), (*mtu, 4200))
    db = lab.sweep("--duration", 2, "--pair-timeout", 2)
    found = verdict(db)
    causes = {(e["node"], e["rail"], e["cause"]) for e in found["stragglers"] + found["suspects"]}
    assert causes == {("node1", 0, "mtu-black-hole"), ("node3", 1, "packet-loss")}

    resent = query(
        db,
        "SELECT src, dst, sum(delta) FROM pair_counters WHERE rail = 1 AND counted_at = 'src' "
        "AND signal = 'retransmits' GROUP BY src, dst",
    )
    assert {dst for src, dst, _ in resent if src == "node3"} == {"node0", "node1", "node2"}
    elsewhere = sum(count for src, dst, count in resent if "node3" not in (src, dst))
    assert elsewhere < sum(count for src, _, count in resent if src == "node3") / 4


def test_a_down_port_and_a_low_memlock_limit_are_set_up_findings(lab, change):
    in_guest(change, 0, "ip link set eth2 down", "ip link set eth2 up")
    limit = (
        '[ "$(hostname)" != node3 ] || '
        'exec prlimit --memlock=65536 setpriv --bounding-set -ipc_lock "$@"; exec "$@"'
    )
    (lab.rw / "limited").write_text(limit)
    db = lab.sweep(*WINDOW, wrapper=("sh", lab.rw / "limited"))
    found = verdict(db)
    setup = {(entry["node"], entry["cause"]) for entry in found["setup"]}
    assert setup == {("node0", "port-down"), ("node3", "memlock")}
    assert accused(found) == set()
    assert query(db, "SELECT rail, count(gbps) FROM matrix GROUP BY rail") == [(0, 6), (1, 2)]


def test_a_flipped_bit_is_put_on_its_port(lab):
    library = build_preload("flip_bit", lab.rw)
    wrapper = ("env", f"LD_PRELOAD={library}", "FLIP_HOST=node2", "FLIP_DEVICE=rxe1")
    found = verdict(lab.sweep("--duration", 1, "--verify", "full", wrapper=wrapper))
    assert stragglers(found, "direction", "cause") == [("node2", 1, "tx", "corruption")]


@pytest.fixture(scope="module")
def gpus(booted):
    return gpu_hosts.Gpus(booted)


def facts_by_port(db, name):
    sql = "SELECT value FROM port_facts WHERE name = ? ORDER BY node, rail"
    return [value for value, in query(db, sql, name)]


def test_from_gpu_memory_a_slow_gpu_path_is_told_from_a_slow_port(lab, gpus):
    """Every maker, way to register and way to flush is on some node."""
    wrapper = gpus.wrapper(
        ("node1", 0, "dmabuf peermem flush=driver mbit=0.75"),
        ("node1", 1, "dmabuf peermem flush=driver"),
        ("node2", 0, "peermem"),
        ("node2", 1, "peermem"),
        ("*", 0, "dmabuf"),
        ("*", 1, "dmabuf"),
        hosts={1: gpu_hosts.host(gpu0={"trained": (32.0, 8)}), 3: gpu_hosts.host(MI300X)},
    )
    lab.shape_all("2mbit")
    lab("shape", 2, 1, "tx", "0.75mbit")
    db = lab.sweep("--memory", "gpu", "--duration", 1, wrapper=wrapper)
    assert query(db, "SELECT DISTINCT status, verified FROM measurements") == [("ok", 1)]
    ways = ["dma-buf"] * 4 + ["peer-memory"] * 2 + ["dma-buf"] * 2
    assert facts_by_port(db, "gpu_registration") == ways
    assert facts_by_port(db, "gpu_runtime") == ["CUDA"] * 6 + ["HIP"] * 2
    assert facts_by_port(db, "gpu") == [gpus.address(0), gpus.address(1)] * NODES
    assert query(db, "SELECT count(*) FROM host_parts WHERE kind = 'gpu'") == [(NODES * RAILS,)]

    found = verdict(db)
    assert (found["memory"], found["coverage"]["cells_measured"]) == ("gpu", 24)
    assert stragglers(found, "cause") == [("node1", 0, "gpu-path"), ("node2", 1, None)]
    (of_gpu,) = (entry for entry in found["stragglers"] if entry["cause"])
    assert [part["name"] for part in of_gpu["host_parts"]] == [gpus.address(0)]
    assert any("link under load 32 GT/s x8" in line for line in of_gpu["evidence"])


def test_from_gpu_memory_wrong_data_is_a_suspect_and_nothing_falls_back(lab, gpus):
    wrapper = gpus.wrapper(
        ("node1", 0, "dmabuf flush=never"),
        ("node2", 1, "neither-way"),
        ("node3", 1, "dmabuf busy"),
        ("*", 0, "dmabuf"),
        ("*", 1, "dmabuf"),
    )
    db = lab.sweep("--memory", "gpu", "--duration", 0.3, "--threshold", 60, wrapper=wrapper)
    found = verdict(db)
    assert not found["stragglers"]
    wrong = [entry for entry in found["suspects"] if entry["kind"] == "corrupting"]
    assert [(entry["node"], entry["rail"]) for entry in wrong] == [("node1", 0)]
    assert "only in GPU memory" in wrong[0]["summary"]
    setup = {entry["node"]: entry for entry in found["setup"] if entry["rail"] == 1}
    assert (setup["node2"]["cause"], setup["node3"]["cause"]) == ("no-gpudirect", "gpu-busy")
    assert "nvidia_peermem" in setup["node2"]["summary"]
    assert not query(db, "SELECT * FROM measurements WHERE rail = 1 AND src > 'node1'")


def test_with_no_gpu_anywhere_a_run_from_gpu_memory_does_not_start(lab):
    db = lab.new_db()
    done = lab.mpirun("--db", db, "--memory", "gpu", ranks=2, expect=2)
    assert "found no GPU" in done.stderr and not db.exists()


def self_test(lab, *words):
    patience = ("--max-time", 100, "--pair-timeout", 5)
    done = lab("on", "node0", *words, "--self-test", "--json", *patience, expect=(0, 3))
    print(done.stdout)
    return json.loads(done.stdout[done.stdout.index("{") :])


def test_a_self_test_needs_no_launcher_and_finds_a_dead_gpu(lab, gpus):
    db = lab.new_db()
    found = self_test(lab, lab.program, "--db", db, "--allow-busy")
    assert (found["source"], found["mode"], found["setup"]) == ("soft-roce", "self-test", [])
    paths = query(db, "SELECT DISTINCT rail, target, status FROM loopbacks WHERE gbps > 0")
    assert sorted(paths) == [(0, "numa0", "ok"), (1, "numa0", "ok")]

    db = lab.new_db()
    host, function = gpu_hosts.host(), Device(DATA_DIRECT, "direct")
    by_name(host)["up0"].below.append(function)
    gpus.wrapper(hosts={0: host})
    lines = (("*", 0, f"dmabuf direct=rxe0@{function.address}"), ("*", 1, "peermem dead"))
    wrapper = gpus.wrapper(*lines, hosts={0: host})
    found = self_test(lab, *wrapper, lab.program, "--db", db, "--threshold", 90)
    assert found["coverage"]["cells_measured"] == 6
    (finding,) = found["suspects"]
    assert (finding["kind"], finding["cause"]) == ("unreachable", "gpu-path")
    assert by_name(host)["gpu1"].address in [part["name"] for part in finding["host_parts"]]
    assert facts_by_port(db, "data_direct") == ["used"]


def test_a_proof_s_bundle_replays_to_the_same_inventory(lab, tmp_path):
    rounds = int(ALL_FAULTS)  # with the real ib_write_bw
    lab.shape_all("off")
    path = lab.new_db().with_name("bundle.json")
    words = ("--hosts", "10.0.0.[1-2]", "--prove", path, "--rounds", rounds, "--", "--hca", "=rxe1")
    print(lab(*lab.launcher(*words), expect=(0, 3) if rounds else 0, timeout=400).stdout)
    bundle = json.loads(path.read_text())
    assert bundle["source"] == "soft-roce"
    if rounds:
        ((ours, theirs),) = bundle["comparison"][0]["gbps"]
        assert ours > 0 and theirs > 0
    assert not re.search(r"10\.\d\.0\.\d|52:?54:?00", path.read_text())
    assert len(bundle["ports"]) == 2
    for index, port in enumerate(bundle["ports"]):
        assert "retransmits" in port["signals"]
        assert replayed(port, tmp_path / str(index)) == recorded(port)


@pytest.fixture
def other_traffic(lab):
    """ib_write_bw from node1 to node0 on rail 0. Loss can break its QP, so it starts again."""
    settings = "-s 16384 -t 4 -u 16 -D 600"
    server = lab.perftest_server(0, 0, settings, again=True)
    with server as client, lab.running(1, client, again=True):
        idle = lab.bytes_on_the_wire()
        wait_for(lambda: lab.bytes_on_the_wire() > idle + 500_000, 60)
        yield


def test_other_traffic_blames_nobody_and_watch_finds_its_lossy_link(lab, change, other_traffic):
    found = verdict(lab.sweep("--duration", 1))
    assert found["stragglers"] == []
    busy = {(entry["node"], entry["rail"]) for entry in found["setup"] if entry["cause"] == "busy"}
    assert busy == {("node0", 0), ("node1", 0)}

    in_guest(change, 1, "tc qdisc add dev eth1 root netem loss 2%", "tc qdisc del dev eth1 root")
    printed = lab.mpirun("--watch", 6, "--json").stdout
    worst = json.loads(printed[printed.index("{") : printed.rindex("}") + 1])["ranking"][0]
    assert (worst["node"], worst["rail"]) == ("node1", 0)


def kill_rank(lab, node):
    """The lab's guests run nothing but what this test started."""
    lab.on(node, f"kill -9 $(pgrep -of '^{re.escape(str(lab.program))}')")


def test_killing_rank_0_stops_all_traffic(lab):
    options = ("--db", lab.new_db(), "--duration", 600)
    # Without recovery mpirun would kill the workers itself, which proves nothing of them.
    with lab.started("mpirun", "--enable-recovery", "-np", NODES, lab.program, *options):
        idle = lab.bytes_on_the_wire()
        wait_for(lambda: lab.bytes_on_the_wire() > idle + 5_000_000, 120)
        kill_rank(lab, 0)

        def is_quiet():
            before = lab.bytes_on_the_wire()
            time.sleep(1)
            return lab.bytes_on_the_wire() - before < 10_000

        wait_for(is_quiet, 15)


def cut_link(lab, change):
    change(("link", 2, 1, "down"), ("link", 2, 1, "up"))


def port_down(lab, change):
    in_guest(change, 2, "ip link set eth2 down", "ip link set eth2 up")


def rank_killed(lab, _):
    kill_rank(lab, 2)


def node_frozen(lab, _):
    lab.damaged = True
    lab("freeze", "node2")


def power_off(lab, _):
    lab.damaged = True
    lab("kill", "node2")


def power_off_rank_0(lab, _):
    lab.damaged = True
    lab("kill", "node0")


FAULTS = [cut_link, port_down, rank_killed]
FAULTS += [node_frozen, power_off, power_off_rank_0] if ALL_FAULTS else []


@pytest.mark.parametrize("strike", FAULTS)
def test_the_launcher_finishes_after_a_fault_in_mid_sweep(lab, change, strike):
    victim = 0 if strike is power_off_rank_0 else 2
    db = lab.new_db()
    # A busy guest takes seconds to run a command, and two steps must outlast that.
    seconds = 5 if strike in (port_down, rank_killed) else 2
    with lab.launched(
        db, "--duration", seconds, "--pair-timeout", 2, "--node-timeout", 10
    ) as launcher:
        wait_for(lambda: steps_stored(db) >= 1, 180)
        strike(lab, change)
        code = launcher.wait(400)
    found = verdict(db)
    assert found["coverage"]["finished"]
    assert accused(found) == {f"node{victim}"}
    assert_survivors_measured(db, victim)
    if strike in (cut_link, port_down):
        assert (code, stragglers(found)) == (1, [("node2", 1)])
    else:
        assert (code, stragglers(found)) == (3, [])
