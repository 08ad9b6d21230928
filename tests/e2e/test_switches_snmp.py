"""SNMP against agents that misbehave. tests/lab/test_switches_lab.py has the real snmpd."""

import itertools
import json
import re
import time

import pytest
from conftest import need, run
from imported import add_run, hosts, query
from standin import snmp_agent as snmp
from standin.snmp_agent import IF, IF_X, LLDP, Agent, Agents, switch_values
from switch_reads import cables_of, samples, snmp_environment, unread, watch, were_read

HOSTILE = "<b>'\"; DROP TABLE runs;\\\x1b[2J"


@pytest.fixture
def env(tmp_path):
    return snmp_environment(tmp_path)


def leaf(name="leaf", **more):
    return {**switch_values(name, [(f"{name}-host", "eth1"), None]), **more}


def by_read(kind, *values):
    """The first Get is discovery's. The last value stays."""
    return kind, lambda agent: values[min(max(agent.reads - 2, 0), len(values) - 1)]


class Silent(Agent):
    def answer(self, request):
        return None


class CutOff(Agent):
    def spoil(self, reply):
        return reply[:200]


class Endless(Agent):
    stride = 1

    def column(self, oid):
        if oid[:11] != snmp.numbers(f"{IF_X}.1"):
            return super().column(oid)
        rows = itertools.count(sum(oid[11:12]) + self.stride, self.stride)
        return (snmp.binding(oid[:11] + (row,), snmp.encode(snmp.OCTETS, "p")) for row in rows)


class Circling(Endless):
    stride = 0


class Rebooting(Agent):
    def answer(self, request):
        if self.reads == 4 and not self.booted:
            self.booted = time.monotonic() - 0.05
        return super().answer(request)


def test_faults_end_in_time_and_cost_the_others_nothing(env, tmp_path):
    faults = {
        Silent(leaf()): "no valid SNMP reply",
        CutOff(leaf()): "cut off",
        Endless(leaf()): "not end",
        Circling(leaf()): "OIDs repeat",
    }
    errors = {f"{IF}.14.1": (snmp.COUNTER, lambda agent: agent.reads)}
    good, rebooting = Agent(leaf("good")), Rebooting(leaf("rebooting", **errors))
    db = tmp_path / "sweep.db"
    with Agents(good, rebooting, *faults) as agents:
        options = ("--snmp", agents.addresses)
        verdict, said = watch(db, *options, expect=3, env=env, until=were_read(6, good, rebooting))
    assert len(unread(verdict)) == len(faults) and verdict["coverage"]["switches_read"] == 2
    for agent, words in faults.items():
        assert words in unread(verdict)[agent.address], said
    assert "rebooting restarted" in said
    assert [row[1] for row in samples(db, "rebooting", "swp1", "rx_errors")].count("reset") == 1
    assert set(samples(db, "good", "swp1", "rx_bytes")) == {(None, "read", 10**9)}
    assert good.other_requests == 0
    assert snmp.COMMUNITY.encode() not in db.read_bytes() + said.encode()


def test_a_slow_switch_meets_a_deadline(env, tmp_path):
    good, slow = Agent(leaf("good")), Agent(switch_values("slow", 400 * [None]), delay=0.5)
    with Agents(good, slow) as agents:
        both = ("--snmp", agents.addresses)
        done = run("fabsweep-switches", "discover", *both, "--timeout", 1.5, env=env, expect=3)
        options = dict(env=env, expect=3, until=were_read(4, good))
        _, said = watch(tmp_path / "sweep.db", *both, "--beside-sweep", **options)
    assert "--timeout" in done.stderr and json.loads(done.stdout)["devices"][1]["unread"]
    assert f"{slow.address} is unread: it was much slower than the others" in said


def test_absent_stale_wrapped_and_reset_are_not_zero(env, tmp_path):
    counter, wide = snmp.COUNTER, snmp.COUNTER64
    values = {
        f"{IF}.13.1": by_read(counter, 2**32 - 5, 3),
        f"{IF}.14.1": by_read(counter, 900, 2),
        f"{IF}.19.1": by_read(counter, 1, None),
        f"{IF}.19.2": by_read(counter, 1, 8),
        f"{IF_X}.19.2": by_read(snmp.TICKS, 0, 77),
        "1.3.6.1.2.1.10.7.2.1.3.1": (counter, 0),
    }
    cached = {f"{IF_X}.{column}.1": by_read(wide, 5, 5, 9) for column in (6, 10)}
    db = tmp_path / "sweep.db"
    with Agents(
        Agent(leaf(**values)), Agent({**switch_values("cached", [None]), **cached})
    ) as agents:
        watch(db, "--snmp", agents.addresses, env=env, until=were_read(4, *agents.agents))
    assert samples(db, "leaf", "swp1", "rx_discards") == [(None, "wrapped", 8)]
    assert samples(db, "leaf", "swp1", "rx_errors") == [(None, "reset", None)]
    assert samples(db, "leaf", "swp1", "tx_discards") == [(None, "absent", None)]
    assert samples(db, "leaf", "swp2", "tx_discards") == [(None, "reset", None)]
    assert samples(db, "leaf", "swp1", "crc_errors") == []
    assert query(db, "SELECT port FROM switch_port_signals WHERE signal = 'crc_errors'") == [
        ("swp1",)
    ]
    assert [row[1] for row in samples(db, "cached", None, "answered")[:3]] == [
        "read",
        "stale",
        "read",
    ]


def test_vendors_rows_and_a_user_s_own(env, tmp_path):
    def rising(step):
        return snmp.COUNTER64, lambda agent: step * agent.reads

    entity, sensor = "1.3.6.1.2.1.47.1", "1.3.6.1.2.1.99.1.1.1"
    values = {
        "1.3.6.1.4.1.30065.3.11.1.1.1.4.1.3": rising(30),
        "1.3.111.2.802.1.1.21.1.1.1.3.1": rising(30),
        "1.3.6.1.4.1.30065.3.6.1.2.1.6.1.3.0": rising(2),
        "1.3.6.1.4.1.30065.3.6.1.2.1.6.1.3.1": rising(4),
        "1.3.6.1.4.1.40310.2.2.3.1.11.2": rising(40),
        "1.3.6.1.4.1.99.7.4.2": rising(50),
        "1.3.6.1.4.1.25506.2.70.1.1.1.12.2": (snmp.INTEGER, -310),
        "1.3.6.1.4.1.25506.2.70.1.1.1.9.2": (snmp.INTEGER, 2**31 - 1),
        "1.3.6.1.4.1.2011.5.25.31.1.1.3.1.9.70": (snmp.INTEGER, 120),
        f"{entity}.3.2.1.2.70.0": (snmp.OID, f"{IF}.1.1"),
        f"{entity}.1.1.1.4.71": (snmp.INTEGER, 70),
        f"{entity}.1.1.1.2.71": (snmp.OCTETS, "DOM RX Power Sensor for swp1"),
    }
    for column, value in enumerate((6, 8, 4, 1000), 1):
        values[f"{sensor}.{column}.71"] = (snmp.INTEGER, value)
    own = tmp_path / "own.map"
    own.write_text("\ufeffSNMP;.1.3.6.1.4.1.99.7.{n+1}.{port};ECN_marks\r\n")
    db = tmp_path / "sweep.db"
    with Agents(Agent(leaf(**values))) as agents:
        watch(
            db,
            "--snmp",
            agents.addresses,
            "--switch-map",
            own,
            env=env,
            until=were_read(3, *agents.agents),
        )
    for port, name, number, value in [
        ("swp1", "pause_rx_frames", 3, 30),
        ("swp1", "queue_drops", 3, 6),
        ("swp2", "pause_tx_frames", 3, 40),
        ("swp2", "ecn_marks", 3, 50),
        ("swp2", "rx_dbm", None, -3.1),
        ("swp1", "tx_dbm", None, 1.2),
        ("swp1", "rx_dbm", 1, -10),
    ]:
        rows = {(row[0], round(row[2], 6)) for row in samples(db, "leaf", port, name)}
        assert rows == {(number, value)}, name
    assert samples(db, "leaf", "swp2", "tx_dbm") == []


def test_doubtful_neighbours_make_no_cable(env, tmp_path):
    first = switch_values(
        "sonic", [("sonic", "swp1"), ("spine", "swp1"), None, ("a", "eth1"), None]
    )
    second = switch_values("sonic", [("sonic", "swp1")])
    spine = switch_values("spine.example", [("stranger", "eth1"), ("gone", "eth1"), ("h", "?")])
    first[f"{LLDP}.4.1.1.5.0.101.1"] = second[f"{LLDP}.3.2.0"] = (snmp.OCTETS, b"\0\1\2\3\4\2")
    first[f"{LLDP}.4.1.1.9.0.104.2"] = (snmp.OCTETS, "b")
    first["1.3.6.1.2.1.4.20.1.2.10.0.0.4"] = (snmp.INTEGER, 5)
    first["1.3.6.1.2.1.4.20.1.3.10.0.0.4"] = (0x40, b"\xff\xff\xff\xfe")
    spine[f"{IF}.8.2"] = (snmp.INTEGER, 2)
    spine[f"{LLDP}.4.1.1.7.0.103.1"] = (snmp.OCTETS, b"\xb8\0\0\0\0\1")
    spine[f"{LLDP}.4.1.1.8.0.103.1"] = (snmp.OCTETS, "ens1")
    with Agents(Agent(first), Agent(second), Agent(spine)) as agents:
        done = run("fabsweep-switches", "discover", "--snmp", agents.addresses, env=env)
    one, two, _ = agents.addresses.split(",")
    expected = [[(one, "swp1"), (two, "swp1")], [("10.0.0.5", "nic"), (one, "swp5")]]
    expected.append([("h", "ens1"), ("spine.example", "swp3")])
    assert cables_of(json.loads(done.stdout)) == sorted(sorted(pair) for pair in expected)
    assert "several LLDP neighbours" in done.stderr and "disagree" in done.stderr


def test_each_switch_has_its_own_secret(tmp_path):
    env = snmp_environment(tmp_path, "defCommunity wrong", "timeout 1", "retries 0")
    (tmp_path / "hosts").mkdir()
    with Agents(Agent(leaf("a")), Agent(leaf("b"))) as agents:
        first, second = agents.addresses.split(",")
        own = f"defCommunity {snmp.COMMUNITY}\ntransport {first}\n"
        (tmp_path / "hosts" / "localhost.conf").write_text(own)
        command = (
            "fabsweep-switches",
            "discover",
            "--parallel",
            1,
            "--snmp",
            f"localhost,{second}",
        )
        done = run(*command, env=env, expect=3)
    assert cables_of(json.loads(done.stdout)) == [[("a", "swp1"), ("a-host", "eth1")]]
    assert "wrong community" in done.stderr


def test_a_watch_lives_beside_sweeps_and_exports_text_as_text(env, tmp_path):
    need("promtool")
    db, metrics = tmp_path / "sweep.db", tmp_path / "switches.prom"
    errors = {"1.3.6.1.2.1.10.7.2.1.3.1": (snmp.COUNTER, lambda agent: 100 * agent.reads)}
    with Agents(Agent(leaf(HOSTILE, **errors))) as agents:
        options = ("--snmp", agents.addresses, "--sustain", 1, "--prometheus", metrics)
        enough = were_read(11, *agents.agents)
        watch(db, *options, env=env, expect=3, until=lambda: enough() and [add_run(db, hosts(4))])
        watch(db, *options[:2], env=env, until=were_read(15, *agents.agents))
    printed = run("fabsweep", "verdict", "--db", db, "--run", 1, expect=3).stdout
    assert "DROP TABLE" in printed and "\x1b" not in printed
    run("promtool", "check", "metrics", input=metrics.read_text())
    [(total,)] = query(
        db, "SELECT sum(value) FROM switch_samples WHERE run = 1 AND signal = 'crc_errors'"
    )
    assert re.search(
        rf'^fabsweep_switch_crc_errors_total.*"swp1"}} {total}$', metrics.read_text(), re.M
    )
    assert query(db, "SELECT run FROM run_list") == [(2,)]
    assert query(db, "SELECT run, finished FROM watch_list") == [(1, 1), (3, 1)]
    for command in ("verdict", "status"):
        assert (
            json.loads(run("fabsweep", command, "--db", db, "--json").stdout)["status"] == "healthy"
        )
    then = run("fabsweep", "status", "--db", db, "--json", "--from", "2020-01-01", expect=3)
    assert {"finding", "counter"} <= {
        event["what"] for event in json.loads(then.stdout)["timeline"]
    }
    run("fabsweep", "report", "--db", db, "--run", 1, "--out", tmp_path / "report", expect=(0, 3))
    run("fabsweep", "prune", "--db", db, "--keep", 1)
    assert query(db, "SELECT DISTINCT run FROM samples UNION SELECT run FROM switches") == [(3,)]


def test_a_sweep_gets_the_samples_though_no_host_is_in_the_cabling(env, tmp_path):
    need("mpirun")
    db = tmp_path / "sweep.db"
    env.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    with Agents(Agent(leaf()), Silent(leaf())) as agents:
        own = ("--hosts", "localhost,localhost", "--snmp", agents.addresses)
        sweep = ("--db", db, "--transport", "tcp", "--duration", 0.2, "--json")
        done = run("fabsweep-launch", *own, "--", *sweep, env=env, expect=(0, 3))
    verdict = json.loads(done.stdout)
    assert list(unread(verdict)) == [agents.agents[1].address] and not verdict["setup"]
    assert query(db, "SELECT DISTINCT run, switch FROM switch_samples WHERE port = 'swp1'") == [
        (1, "leaf")
    ]
    assert query(db, "SELECT a, b FROM cable_list") == [("leaf", "leaf-host")]
    assert not list(tmp_path.glob(".fabsweep*"))


@pytest.mark.parametrize(
    "words, cause",
    [
        (["discover"], "give one of"),
        (["discover", "--snmp", "127.0.0.1", "--infiniband"], "give one of"),
        (["watch", "--snmp", "127.0.0.1"], "--for"),
        (["discover", "--gnmi", "admin:hunter2@127.0.0.1"], "credentials belong in"),
        (["discover", "--snmp", "@absent"], "absent"),
        (["discover", "--snmp", "127.0.0.1", "--switch-map", "snmp.conf"], "line 1"),
    ],
)
def test_wrong_usage(words, cause, env, tmp_path):
    done = run("fabsweep-switches", *words, expect=2, cwd=tmp_path, env=env)
    assert cause in done.stderr and "hunter2" not in done.stderr
