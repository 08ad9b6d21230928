"""
A gNMI server on grpcio, with TLS. It encodes by field number and shares nothing with gnmi.proto.
The shapes follow the vendors' sources and manuals; none was captured from a switch.
"""

import json
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
from conftest import run

USER, PASSWORD = "reader", 'pass "word" 42'
JSON, PROTO, JSON_IETF = 0, 2, 4
SYNC = b"\x18\x01"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value % 2**64)
    body = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(body)) + body


def fields(data):
    """Maps each field's number to its values."""
    found, stream = {}, iter(data)

    def number(byte):
        return byte if byte < 128 else byte & 127 | number(next(stream)) << 7

    for byte in stream:
        tag, value = number(byte), number(next(stream))
        if tag & 7 == 2:
            value = bytes(next(stream) for _ in range(value))
        found.setdefault(tag >> 3, []).append(value)
    return found


def path_of(elements):
    """An element is a name, or a name, a key and its value."""
    encoded = b""
    for element in elements:
        name, *key = (element,) if isinstance(element, str) else element
        keys = field(2, field(1, key[0]) + field(2, str(key[1]))) if key else b""
        encoded += field(3, field(1, name) + keys)
    return encoded


def value_of(value):
    if isinstance(value, dict):
        return field(11, json.dumps(value))
    if isinstance(value, float):
        return varint(14 << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, tuple):
        return field(7, field(1, value[0]) + field(2, value[1]))
    if isinstance(value, list):
        return field(8, b"".join(field(1, value_of(item)) for item in value))
    return field(3 if isinstance(value, int) else 1, value)


def notification(prefix, leaves):
    """`leaves` maps a/b/c, under the prefix, to a value."""
    updates = b"".join(
        field(4, field(1, path_of(path.split("/") if path else [])) + field(3, value_of(value)))
        for path, value in leaves.items()
    )
    return field(1, field(1, 1) + field(2, path_of(prefix)) + updates)


def make_certificate(folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=lab"
    names = ("-addext", "subjectAltName=IP:127.0.0.1")
    run("openssl", *request.split(), *names, "-keyout", key, "-out", certificate)
    return key, certificate


class Server:
    """
    `shape` takes the count of reads, and maps the names in a subscribed path to its messages.
    Like a real switch, it refuses a call for a path or an encoding that it lacks.
    """

    def __init__(self, shape, keys, encoding=JSON_IETF, password=PASSWORD, clients=None):
        self.shape, self.encoding, self.password, self.reads = shape, encoding, password, 0
        self.logins = 0
        handler = grpc.stream_stream_rpc_method_handler(self.subscribe)
        service = grpc.method_handlers_generic_handler("gnmi.gNMI", {"Subscribe": handler})
        self.server = grpc.server(ThreadPoolExecutor(4), [service])
        credentials = grpc.ssl_server_credentials(
            [[path.read_bytes() for path in keys]], clients and clients.read_bytes(), bool(clients)
        )
        self.address = "127.0.0.1:%d" % self.server.add_secure_port("127.0.0.1:0", credentials)

    def __enter__(self):
        self.server.start()
        return self

    def __exit__(self, *_):
        self.server.stop(0).wait()

    def subscribe(self, requests, context):
        headers = dict(context.invocation_metadata())
        self.logins += 1
        if (headers.get("username"), headers.get("password")) != (USER, self.password):
            context.abort(grpc.StatusCode.UNAUTHENTICATED, f"{headers.get('password')} is wrong")
        wanted = fields(fields(next(requests))[1][0])
        subscription = fields(wanted[2][0])
        names = [fields(element)[1][0] for element in fields(subscription[1][0])[3]]
        path = b"/".join(fields(wanted[1][0]).get(4, []) + names).decode()
        if wanted[8] != [self.encoding] or 5 in wanted or subscription[2] != [2]:
            context.abort(grpc.StatusCode.UNIMPLEMENTED, "only STREAM with SAMPLE, in one encoding")
        if path not in self.shape(0):
            context.abort(grpc.StatusCode.NOT_FOUND, "no such path")
        self.reads += path == next(iter(self.shape(0)))
        hung_up = threading.Event()
        context.add_callback(hung_up.set)
        for message in self.shape(self.reads)[path]:
            if message is None:
                return
            yield message
        hung_up.wait(30)


def arista(n):
    """A leaf for each value. Two ports share a module."""
    state, ethernet = [], []
    for lane, name in enumerate(["Ethernet1/1", "Ethernet1/5", "Management1"]):
        port = ["interfaces", ("interface", "name", name)]
        leaves = {"counters/in-octets": 2**63 + 1000 * n, "counters/in-errors": 0}
        leaves.update({"oper-status": "UP", "transceiver": "Xcvr1", "physical-channel": [lane]})
        state += 2 * [notification(port + ["state"], leaves)]
        speed = {"state/port-speed": "SPEED_400GB", "state/counters/in-crc-errors": 2 * n}
        ethernet.append(notification(port + ["ethernet"], speed))
        priority = port + ["ethernet", "pfc", "priorities", ("priority", "index", 3), "state"]
        ethernet.append(notification(priority, {"in-frames": 30 * n, "out-frames": 40 * n}))
        fec = port + ["ethernet", "phys", ("phy", "index", 0), "ingress", "fec", "state"]
        ethernet.append(notification(fec, {"uncorrected-codewords": n, "pre-fec-ber": 1e-9}))
    queue = ["qos", "interfaces", ("interface", "interface-id", "Ethernet1/1"), "output", "queues"]
    queue += [("queue", "name", "UC3"), "state"]
    module = ["components", ("component", "name", "Xcvr1")]
    channels = [
        notification(
            module + ["transceiver", "physical-channels", ("channel", "index", lane), "state"],
            {"input-power/instant": (-250 - 100 * lane, 2), "output-power/instant": 1.5},
        )
        for lane in (0, 1)
    ]
    far = ["lldp", "interfaces", ("interface", "name", "Ethernet1/1"), "neighbors"]
    far += [("neighbor", "id", 7), "state"]
    queued = {"ecn-marked-pkts": 50 * n, "dropped-pkts": 6 * n, "max-queue-len": 4096}
    return {
        "interfaces/interface/state": state + [SYNC],
        "interfaces/interface/ethernet": ethernet + [SYNC],
        "qos/interfaces/interface": [notification(queue, queued), SYNC],
        "components/component/transceiver/physical-channels": channels + [SYNC],
        "components/component/state/temperature": [
            notification(module, {"state/temperature/instant": 41.0}),
            SYNC,
        ],
        "system/state": [notification(["system", "state"], {"hostname": "arista"}), SYNC],
        "lldp": [notification(far, {"system-name": "plain.example", "port-id": "xe-0/1"}), SYNC],
    }


def cumulus(n):
    port = ["interfaces", ("interface", "name", "swp1")]
    qos = ["qos", "interfaces", ("interface", "interface-id", "swp1")]
    pauses = {"in-pause-pkts": 30 * n, "out-pause-pkts": 40 * n}
    queued = {"no-buffer-uc-dropped-pkts": 6 * n, "ecn-marked-pkts": 50 * n}
    pool = ["qos", "shared-buffer", "pools", ("pool", "id", 2), "state"]
    return {
        "interfaces/interface/state": [
            notification(port, {"state/counters/in-octets": 1000 * n}),
            SYNC,
        ],
        "interfaces/interface/ethernet": [
            notification(port, {"ethernet/phy/state/rs-fec-uncorrectable-blocks": n}),
            SYNC,
        ],
        "qos/interfaces/interface": [
            notification(qos + [("switch-priority", "priority", 3), "state", "counters"], pauses),
            notification(qos + ["state", ("switch-priority", "priority", 3), "counters"], pauses),
            notification(
                qos + ["output", "queues", ("queue", "name", 3), "state"],
                {**queued, "instant-queue-len": 2048},
            ),
            SYNC,
        ],
        "qos/shared-buffer/pools": [notification(pool, {"data/instant-occupancy": 8192}), SYNC],
        "system/state": [notification([], {"system/state/hostname": "cumulus"}), SYNC],
    }


def sonic(n):
    """Objects by port, with numbers as strings."""
    port = {"IF_IN_OCTETS": 1000, "PFC_3_RX_PKTS": 30, "PFC_3_TX_PKTS": 40, "PFC_4_RX_PKTS": 0}
    port["IF_IN_FEC_NOT_CORRECTABLE_FRAMES"] = 1
    port = {f"SAI_PORT_STAT_{name}": str(rise * n) for name, rise in port.items()}
    queue = {"DROPPED_PACKETS": 6 * n, "WRED_ECN_MARKED_PACKETS": 50 * n}
    queue["SHARED_WATERMARK_BYTES"] = 4096
    queue = {f"SAI_QUEUE_STAT_{name}": str(value) for name, value in queue.items()}
    return {
        "COUNTERS_DB/COUNTERS/Ethernet*": [
            notification([], {"COUNTERS/Ethernet*": {"Ethernet68/1": port}}),
            SYNC,
        ],
        "COUNTERS_DB/COUNTERS/Ethernet*/Queues": [
            notification([], {"COUNTERS/Ethernet*/Queues": {"Ethernet68/1:3": queue}}),
            SYNC,
        ],
    }


def plain(n):
    """OpenConfig alone, as whole JSON_IETF trees."""
    port = {"name": "xe-0/1", "state": {"counters": {"in-octets": str(1000 * n)}}}
    port["openconfig-if-ethernet:ethernet"] = {
        "state": {"port-speed": "openconfig-if-ethernet:SPEED_400GB"}
    }
    address = {"ip": "10.2.0.1", "state": {"prefix-length": 31}}
    routed = {"index": 0, "openconfig-if-ip:ipv4": {"addresses": {"address": [address]}}}
    port["subinterfaces"] = {"subinterface": [routed]}
    tree = {"openconfig-interfaces:interfaces": {"interface": [port]}}
    return {
        "interfaces/interface/state": [notification([], {"": tree}), SYNC],
        "system/state": [notification(["system"], {"state": {"hostname": "plain"}}), SYNC],
    }
