"""fabsweep-switches against the real snmpd and lldpd, and against ibsim with OpenSM."""

import csv
import itertools
import json
import os
import sys
import time
from pathlib import Path

import pytest
from conftest import need, run
from lab.clos import SCRIPT, Clos, faults
from switch_reads import cables_of, query, samples, snmp_environment, unread, watch

V2C = ("defVersion 2c", "defCommunity lab")
V3 = ("defVersion 3", "defSecurityName lab", "defSecurityLevel authPriv", "defAuthType SHA-256")
V3 += ("defAuthPassphrase labauth123", "defPrivType AES", "defPrivPassphrase labpriv123")
SWITCHES = "leaf[0-2],spine[0-1]"
SENSOR, QUEUE = "1.3.6.1.2.1.99.1.1.1", "1.3.6.1.4.1.9.9.580.1.5.5.1.4"


def serve_as_sonic(lab, switch, port):
    index = int(lab("on", switch, "cat", f"/sys/class/net/{port}/ifindex").stdout)
    entity = 10**9 + 100 * index + 31
    rows = [f"1.3.6.1.4.1.9.9.813.1.2.1.3.{index}.3 counter64 0 20"]
    rows.append(f"{QUEUE}.{index}.2.4.5 counter64 0 10")
    rows.append(f"1.3.6.1.2.1.47.1.1.1.1.2.{entity} string DOM_RX_Power_Sensor")
    rows += [f"{SENSOR}.{n}.{entity} integer {value}" for n, value in enumerate((6, 8, 4, 1000), 1)]
    (lab.folder / "vendor.oids").write_text("\n".join(rows))
    server = f"{sys.executable} {SCRIPT.with_name('vendor-mib')} {lab.folder}/vendor.oids"
    roots = ("1.3.6.1.4.1.9", "1.3.6.1.2.1.47", "1.3.6.1.2.1.99")
    (lab.folder / f"{switch}.snmpd").write_text(
        "".join(f"pass_persist .{root} {server}\n" for root in roots)
    )


def start_agents(lab):
    lab.folder.chmod(0o755)  # lldpd gives up root
    lab("agents")


def need_agents():
    need("tc", "snmpd", "lldpd", "mpirun", root=True)


@pytest.fixture(scope="module")
def lab():
    need_agents()
    with Clos(3, 2, 2, 20) as lab:
        serve_as_sonic(lab, "leaf0", "swp1")
        start_agents(lab)
        yield lab


def on_mgmt(lab, settings):
    return (SCRIPT, "on", "mgmt", "env", "-u", "SLURM_CONF"), snmp_environment(
        lab.folder, *settings, environment=lab.environment
    )


def discover(lab, settings, switches=SWITCHES, expect=0):
    prefix, env = on_mgmt(lab, settings)
    return run(*prefix, "fabsweep-switches", "discover", "--snmp", switches, env=env, expect=expect)


@pytest.mark.parametrize("settings", [V2C, V3], ids=["v2c", "v3"])
def test_the_discovered_cabling_is_the_lab_s(lab, settings):
    document = json.loads(discover(lab, settings).stdout)
    rows = list(csv.DictReader(lab.cabling.open()))
    assert cables_of(document) == sorted(
        sorted((row[side], row[f"{side}_port"]) for side in "ab") for row in rows
    )
    found = {cable[side].get("address") for cable in document["cables"] for side in "ab"}
    assert found - {None} == {row[f"{s}_address"] for row in rows for s in "ab" if row[s][0] != "n"}


@pytest.mark.parametrize(
    "right, words", [("labauth123", "Authentication"), ("labpriv123", "password")]
)
def test_a_wrong_password(lab, right, words):
    said = discover(lab, [line.replace(right, "hunter2345") for line in V3], "leaf0", 2).stderr
    assert words in said and "hunter" not in said


def test_pauses_queues_and_optics_from_the_real_agent(lab, tmp_path):
    _, env = on_mgmt(lab, V3)
    prefix = ("ip", "netns", "exec", f"{env['CLOS_NS']}-mgmt")  # so that a signal reaches the watch
    hosts = (lab.folder / "hosts").read_text().split()
    db, rounds = tmp_path / "watch.db", itertools.count()
    watch(
        db,
        "--snmp",
        hosts[hosts.index("leaf0") - 1],
        prefix=prefix,
        env=env,
        until=lambda: next(rounds) > 40,
    )
    for signal in ("pause_rx_frames", "queue_drops"):
        assert {row[:2] for row in samples(db, "leaf0", "swp1", signal)} == {(3, "read")}
    assert samples(db, "leaf0", "swp1", "rx_dbm") == [(1, "read", pytest.approx(-10))]


def launch(lab, *own, environment=None):
    prefix, env = on_mgmt(lab, V3)
    words = (
        "fabsweep-launch",
        "--hostfile",
        lab.folder / "hostfile",
        "--management",
        "mgmt0",
        *own,
    )
    words += ("--allow-run-as-root", "--mca", "plm_rsh_agent", lab.folder / "agent")
    words += ("--mca", "orte_tmpdir_base", lab.folder, "--", "--db", lab.folder / "sweep.db")
    words += (
        "--transport",
        "tcp",
        "--interface",
        "eth1",
        "--json",
        "--pair-timeout",
        1,
        "--cables",
    )
    return run(*prefix, *words, env={**env, **(environment or {})}, expect=(1, 3), timeout=240)


def test_a_sweep_names_a_cable_with_its_discards_and_a_port_with_its_neighbour(lab):
    lldpcli = lab.folder / "bin" / "lldpcli"
    lldpcli.parent.mkdir()
    lldpcli.write_text(
        f'#!/bin/sh\nexec /usr/sbin/lldpcli -u {lab.folder}/$(hostname).socket "$@"\n'
    )
    lldpcli.chmod(0o755)
    # A veth passes a train of segments whatever its MTU, so the hosts must send them one by one.
    for node in range(6):
        lab("on", f"node{node}", "ip", "link", "set", "eth1", "gso_max_segs", 1)
    lab("on", "spine1", "ip", "link", "set", "swp2", "mtu", 1000)
    # Or the way back would teach TCP the smaller MTU.
    lab("on", "spine1", *"ip route replace 10.1.1.0/24 via 10.2.1.3 mtu lock 1500".split())
    path = {"PATH": f"{lldpcli.parent}:{os.environ['PATH']}"}
    done = launch(lab, "--snmp", f"{SWITCHES},192.168.77.250", environment=path)
    verdict = json.loads(done.stdout)
    assert len(verdict["fabric"]) == 1, done.stdout + done.stderr
    [finding] = verdict["fabric"]
    assert faults(verdict) == [f"{finding['kind']} leaf1:swp4 a-to-b spine1:swp2"], done.stdout
    counted = int(lab("on", "leaf1", "cat", "/sys/class/net/swp4/statistics/tx_dropped").stdout)
    [told] = [line for line in finding["evidence"] if line.startswith("leaf1 port swp4 counted")]
    assert counted / 2 < int(told.split()[4]) <= counted and "tx_discards" in told
    assert finding["cause"] == "packet-loss" and list(unread(verdict)) == ["192.168.77.250"]
    db = lab.folder / "sweep.db"
    facts = (
        "SELECT value FROM port_facts WHERE node = 'node3' AND name GLOB 'switch*' ORDER BY name"
    )
    assert query(db, facts) == [("leaf1",), ("swp2",)]
    assert b"labauth123" not in db.read_bytes() + (done.stdout + done.stderr).encode()


def test_a_swapped_pair_of_cables_is_named(tmp_path):
    need_agents()
    with Clos(2, 2, 1, 20) as lab:
        for old, new in (("swp2", "spare"), ("swp3", "swp2"), ("spare", "swp3")):
            lab(
                "on",
                "leaf1",
                "sh",
                "-c",
                f"ip link set {old} down name {new} && ip link set {new} up",
            )
        start_agents(lab)
        (tmp_path / "found.json").write_text(discover(lab, V2C, "leaf[0-1],spine[0-1]").stdout)
        compare = ("--fabric", tmp_path / "found.json", "--plan", lab.cabling, "--json")
        [finding] = json.loads(run("fabsweep", "fabric", *compare, expect=3).stdout)["findings"]
    assert finding["kind"] == "swapped-cables"
    assert [(c["a"], c["a_port"], c["b"]) for c in finding["cables"]] == [
        ("leaf1", "swp2", "spine1"),
        ("leaf1", "swp3", "spine0"),
    ]


@pytest.fixture(scope="module")
def subnet(tmp_path_factory):
    need("ibsim", "opensm", "ibnetdiscover", "dump_fts")
    folder = tmp_path_factory.mktemp("subnet")
    script, env = Path(__file__).with_name("ib-lab"), dict(os.environ, IB_LAB=str(folder))

    def ib_lab(*words):
        return run(script, *words, env=env).stdout

    (folder / "example").write_text(ib_lab("example"))
    ib_lab.prefix, ib_lab.env = (script, "run"), env
    try:
        ib_lab("up", folder / "example")
        yield ib_lab
    finally:
        ib_lab("down")


def as_stored(db, *files):
    """The cables and routes of a run that was given these files."""
    matrix = db.with_suffix(".csv")
    matrix.write_text("src,dst,gbps\nnode0,node5,190\nnode5,node0,190\n")
    run("fabsweep", "import", matrix, "--db", db, "--fabric", *files)
    ends = """SELECT d.name, d.guid, a.port, a.guid, a.lid, a.lmc, a.gbps, a.lanes, e.name, b.port
        FROM plugs a JOIN plugs b ON a.cable = b.cable AND a.side != b.side
        JOIN devices d ON d.device = a.device JOIN devices e ON e.device = b.device ORDER BY 1, 3"""
    routes = query(db, "SELECT name, exits FROM devices WHERE is_switch")
    return query(db, ends), {name: exits.rstrip(b"\xff") for name, exits in routes}


def test_infiniband_s_cabling_and_routes_are_those_of_its_own_tools(subnet, tmp_path):
    ours, cabling, routes = (tmp_path / name for name in ("ours.json", "cabling", "routes"))
    subnet("run", "fabsweep-switches", "discover", "--infiniband", "--out", ours)
    cabling.write_text(subnet("run", "ibnetdiscover"))
    routes.write_text(subnet("run", "dump_fts"))
    ends, tables = as_stored(tmp_path / "ours.db", ours)
    assert (ends, tables) == as_stored(tmp_path / "theirs.db", cabling, routes)
    assert len(ends) == 36 and len(tables) == 5
    described = run("fabsweep", "fabric", "--fabric", ours, "--json", expect=3)
    [finding] = json.loads(described.stdout)["findings"]
    [cable] = finding["cables"]
    assert finding["kind"] == "narrow-link"
    assert {(cable[side], cable[f"{side}_port"]) for side in "ab"} == {
        ("leaf1", "6"),
        ("spine1", "2"),
    }


def test_infiniband_s_rising_symbol_errors_are_named(subnet, tmp_path):
    def set_errors(switch, port, count):
        subnet(
            "console", f'PerformanceSet "{switch}"[{port}] PortCounters.SymbolErrorCounter={count}'
        )

    def rise():
        set_errors("leaf2", 5, next(counts))
        return time.monotonic() > started + 5

    set_errors("leaf0", 5, 900)
    set_errors("leaf0", 6, 65535)
    db, counts, started = tmp_path / "watch.db", itertools.count(20, 20), time.monotonic()
    options = dict(prefix=subnet.prefix, env=subnet.env, expect=3, until=rise)
    verdict, _ = watch(db, "--infiniband", "--sustain", 2, **options)
    assert faults(verdict) == ["link-errors leaf2:5 b-to-a spine0:3"]
    assert "symbol_errors" in verdict["fabric"][0]["evidence"][0]
    assert [note["evidence"] for note in verdict["notes"]] == [["leaf0 port 6"]]
    assert "900" in subnet(
        "run",
        "perfquery",
        *query(
            db,
            """
        SELECT lid, port FROM plugs JOIN devices USING (device) WHERE name = 'leaf0' AND port = '5'""",
        )[0],
    )
