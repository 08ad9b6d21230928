"""gNMI against a gRPC server with TLS. This proves the transport, and no vendor's switch."""

import contextlib
import itertools
import json
import socket

import pytest
from conftest import run
from imported import query
from switch_reads import cables_of, samples, unread, watch, were_read

pytest.importorskip("grpc")
gnmi = pytest.importorskip("standin.gnmi_server")


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    return gnmi.make_certificate(tmp_path_factory.mktemp("keys"))


@pytest.fixture(scope="module")
def login(keys):
    path = keys[0].with_name("netrc")
    path.write_bytes(
        b"machine other login a password b\r\nmacdef m\r\nmachine 127.0.0.1\r\n\r\n"
        b'machine 127.0.0.1\r\n  login reader password "pass \\"word\\" 42"\r\ndefault login c\r\n'
    )
    return ("--netrc", path)


@pytest.fixture(scope="module")
def vendors(keys, login, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vendors")
    shapes = [(gnmi.arista, gnmi.JSON), (gnmi.cumulus, gnmi.PROTO)]
    shapes += [(gnmi.sonic, gnmi.JSON_IETF), (gnmi.plain, gnmi.JSON_IETF)]
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(gnmi.Server(shape, keys, how)) for shape, how in shapes]
        listed = ",".join(server.address for server in servers)
        out = ("--out", folder / "fabric.json")
        watch(
            folder / "sweep.db",
            "--gnmi",
            listed,
            "--ca",
            keys[1],
            *login,
            *out,
            until=were_read(3, *servers)
        )
    return folder / "sweep.db", servers[2].address


COMMON = {"rx_bytes": (None, 1000), "pause_rx_frames": (3, 30), "pause_tx_frames": (3, 40)}
COMMON.update(ecn_marks=(3, 50), queue_drops=(3, 6), fec_uncorrectable=(None, 1))
OPTICS = {"rx_dbm": (0, -2.5), "tx_dbm": (0, 1.5), "celsius": (None, 41)}
SHAPES = {
    ("arista", "Ethernet1/1"): {
        **COMMON,
        **OPTICS,
        "crc_errors": (None, 2),
        "queue_peak_bytes": (3, 4096),
        "pre_fec_ber": (None, 1e-9),
        "link_gbps": (None, 400),
        "link_up": (None, 1),
    },
    ("arista", "Ethernet1/5"): {"rx_dbm": (1, -3.5)},
    ("cumulus", "swp1"): {**COMMON, "queue_bytes": (3, 2048)},
    ("cumulus", None): {"buffer_bytes": (2, 8192)},
    ("sonic", "Ethernet68/1"): {**COMMON, "queue_peak_bytes": (3, 4096)},
    ("plain", "xe-0/1"): {"rx_bytes": (None, 1000), "link_gbps": (None, 400)},
}


@pytest.mark.parametrize("switch, port", SHAPES)
def test_each_vendor_s_shape_is_read(vendors, switch, port):
    db, sonic = vendors
    for signal, (number, value) in SHAPES[switch, port].items():
        found = samples(db, sonic if switch == "sonic" else switch, port, signal)
        assert set(found) == {(number, "read", value)}, signal


def test_cabling_and_what_is_absent(vendors):
    db, _ = vendors
    document = json.loads(db.with_name("fabric.json").read_text())
    assert cables_of(document) == [[("arista", "Ethernet1/1"), ("plain", "xe-0/1")]]
    assert query(db, "SELECT b_address, gbps FROM cable_list") == [("10.2.0.1", 400)]
    gives = "SELECT DISTINCT switch FROM switch_port_signals WHERE signal = 'rx_errors' OR port = ?"
    assert query(db, gives, "Management1") == [("arista",)]
    assert not samples(db, "arista", "Management1", "rx_bytes")
    assert not samples(db, "arista", "Ethernet1/1", "rx_errors")


def test_certificates_are_checked_before_the_password_is_sent(keys, login):
    discover = ("fabsweep-switches", "discover", *login, "--gnmi")
    with gnmi.Server(gnmi.arista, keys, gnmi.JSON) as server:
        assert "--ca" in run(*discover, server.address, expect=2).stderr
        assert server.logins == 0
        run(*discover, server.address, "--insecure")
    with gnmi.Server(gnmi.arista, keys, gnmi.JSON, clients=keys[1]) as server:
        run(*discover, server.address, "--ca", keys[1], expect=2)
        run(*discover, server.address, "--ca", keys[1], "--cert", keys[1], "--key", keys[0])


def only(*messages):
    return lambda _: {"interfaces/interface/state": itertools.chain(*messages)}


def test_faults_end_in_time_and_cost_the_others_nothing(keys, login, tmp_path):
    first = gnmi.plain(1)["interfaces/interface/state"][0]
    name = ["interfaces", ("interface", "name", "a"), "state", "counters"]
    endless = itertools.repeat(gnmi.notification(name, {"in-octets": 1}))
    faults = {
        "refused the login": gnmi.Server(gnmi.plain, keys, password="another"),
        "was cut off": gnmi.Server(only([first, None]), keys),
        "not gNMI's": gnmi.Server(only([first[:-9]]), keys),
        "did not end": gnmi.Server(only(endless), keys),
        "serves no path": gnmi.Server(lambda _: {}, keys),
    }
    db = tmp_path / "sweep.db"
    with contextlib.ExitStack() as stack:
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        expected = {stack.enter_context(server).address: said for said, server in faults.items()}
        expected["127.0.0.1:%d" % silent.getsockname()[1]] = "does not answer"
        rebooting = gnmi.Server(lambda n: gnmi.plain(n if n < 3 else n - 2), keys)
        listed = ",".join([stack.enter_context(rebooting).address, *expected])
        options = ("--gnmi", listed, "--ca", keys[1], "--timeout", 3, *login)
        verdict, said = watch(db, *options, expect=3, until=were_read(4, rebooting))
    for address, words in expected.items():
        assert words in unread(verdict)[address].replace("does not end", "did not end"), said
    assert [state for _, state, _ in samples(db, "plain", "xe-0/1", "rx_bytes")[:2]] == [
        "reset",
        "read",
    ]
    assert "word" not in (said + json.dumps(verdict)).replace("password", "")
    assert gnmi.PASSWORD.encode() not in db.read_bytes()
