"""
Many SNMP v2c agents in one thread, on loopback: for faults that snmpd cannot have, and for scale.
They answer Get and GetBulk, and record any other request.
"""

import bisect
import heapq
import itertools
import selectors
import socket
import threading
import time

COMMUNITY = "s3cret-community"
INTEGER, OCTETS, OID, COUNTER, GAUGE, TICKS, COUNTER64 = 0x02, 0x04, 0x06, 0x41, 0x42, 0x43, 0x46
GET, GET_BULK, RESPONSE, SEQUENCE = 0xA0, 0xA5, 0xA2, 0x30
NO_SUCH_OBJECT, END_OF_MIB = b"\x80\0", b"\x82\0"
IF_X, IF, LLDP = "1.3.6.1.2.1.31.1.1.1", "1.3.6.1.2.1.2.2.1", "1.0.8802.1.1.2.1"
UPTIME = "1.3.6.1.2.1.1.3.0"


def tlv(tag, body):
    size = bytes([len(body)]) if len(body) < 128 else b"\x82" + len(body).to_bytes(2, "big")
    return bytes([tag]) + size + body


def items(data):
    at = 0
    while at < len(data):
        tag, size, at = data[at], data[at + 1], at + 2
        if size > 127:
            size, at = int.from_bytes(data[at : at + size - 128], "big"), at + size - 128
        yield tag, data[at : at + size]
        at += size


def numbers(text):
    return tuple(int(part) for part in text.split("."))


def oid_bytes(oid):
    body = bytearray([40 * oid[0] + oid[1]])
    for number in oid[2:]:
        shifts = range((max(number.bit_length(), 1) - 1) // 7 * 7, -1, -7)
        body += bytes(number >> shift & 127 | (128 if shift else 0) for shift in shifts)
    return bytes(body)


def oid_of(body):
    oid, number = [body[0] // 40, body[0] % 40], 0
    for byte in body[1:]:
        number = number << 7 | byte & 127
        if byte < 128:
            oid.append(number)
            number = 0
    return tuple(oid)


def encode(kind, value):
    if kind == OID:
        return tlv(OID, oid_bytes(numbers(value)))
    if isinstance(value, (str, bytes)):
        return tlv(kind, value.encode() if isinstance(value, str) else value)
    return tlv(kind, int(value).to_bytes(int(value).bit_length() // 8 + 1, "big", signed=True))


def binding(oid, value):
    return tlv(SEQUENCE, tlv(OID, oid_bytes(oid)) + value)


class Table:
    """A value is (type, value), or (type, function of the agent). A None value is absent."""

    def __init__(self, values):
        self.oids = sorted(numbers(name) for name in values)
        self.values = [values[".".join(map(str, oid))] for oid in self.oids]
        self.fixed = [
            None if callable(value) else binding(oid, encode(kind, value))
            for oid, (kind, value) in zip(self.oids, self.values)
        ]

    def column(self, oid, agent):
        for at in range(bisect.bisect_right(self.oids, oid), len(self.oids)):
            if self.fixed[at]:
                yield self.fixed[at]
            elif (value := self.values[at][1](agent)) is not None:
                yield binding(self.oids[at], encode(self.values[at][0], value))
        yield from itertools.repeat(binding(oid, END_OF_MIB))


def switch_values(name, neighbours):
    """`neighbours` has, for each port from 1, None or the far end's name and port."""
    values = {
        UPTIME: (TICKS, lambda agent: 100 * (time.monotonic() - agent.booted)),
        "1.3.6.1.2.1.1.5.0": (OCTETS, name),
    }
    for index, far in enumerate(neighbours, 1):
        values[f"{IF_X}.1.{index}"] = (OCTETS, f"swp{index}")
        values[f"{IF_X}.15.{index}"] = (GAUGE, 400000)
        for column in (6, 10):
            values[f"{IF_X}.{column}.{index}"] = (COUNTER64, lambda agent: 10**9 * agent.reads)
        values[f"{IF}.3.{index}"] = (INTEGER, 6)
        values[f"{IF}.8.{index}"] = (INTEGER, 1)
        values[f"{LLDP}.3.7.1.3.{100 + index}"] = (OCTETS, f"swp{index}")
        if far:
            values[f"{LLDP}.4.1.1.9.0.{100 + index}.1"] = (OCTETS, far[0])
            values[f"{LLDP}.4.1.1.7.0.{100 + index}.1"] = (OCTETS, far[1])
    return values


class Agent:
    """`reads` counts Gets, since each read of the switch starts with one."""

    def __init__(self, values, delay=0):
        self.table = values if isinstance(values, Table) else Table(values)
        self.delay, self.reads, self.booted, self.other_requests = delay, 0, 0, 0
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.address = "127.0.0.1:%d" % self.socket.getsockname()[1]

    def column(self, oid):
        return self.table.column(oid, self)

    def spoil(self, reply):
        return reply

    def answer(self, request):
        version, community, (kind, pdu) = items(next(items(request))[1])
        self.other_requests += kind not in (GET, GET_BULK)
        if community[1] != COMMUNITY.encode() or kind not in (GET, GET_BULK):
            return None
        serial, _, repetitions, (_, asked) = items(pdu)
        oids = [oid_of(next(items(body))[1]) for _, body in items(asked)]
        if kind == GET:
            self.reads += 1
            found = [binding(oid, NO_SUCH_OBJECT) for oid in oids]
        else:
            rows = zip(*(self.column(oid) for oid in oids))
            count = int.from_bytes(repetitions[1], "big")
            found = itertools.chain.from_iterable(itertools.islice(rows, count))
        body = tlv(*serial) + 2 * encode(INTEGER, 0) + tlv(SEQUENCE, b"".join(found))
        return self.spoil(tlv(SEQUENCE, tlv(*version) + tlv(*community) + tlv(RESPONSE, body)))


class Agents:
    def __init__(self, *agents):
        self.agents, self.ending = agents, False
        self.addresses = ",".join(agent.address for agent in agents)
        self.thread = threading.Thread(target=self.serve)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.ending = True
        self.thread.join()
        for agent in self.agents:
            agent.socket.close()

    def serve(self):
        waiting, order = [], itertools.count()
        with selectors.DefaultSelector() as selector:
            for agent in self.agents:
                selector.register(agent.socket, selectors.EVENT_READ, agent)
            while not self.ending:
                for key, _ in selector.select(
                    waiting[0][0] - time.monotonic() if waiting else 0.05
                ):
                    request, sender = key.data.socket.recvfrom(65535)
                    due = time.monotonic() + key.data.delay
                    if reply := key.data.answer(request):
                        heapq.heappush(waiting, (due, next(order), key.data, reply, sender))
                while waiting and waiting[0][0] <= time.monotonic():
                    _, _, agent, reply, sender = heapq.heappop(waiting)
                    agent.socket.sendto(reply, sender)
