"""Finds the management network from the routes to the hosts. Only name look-ups are sent."""

from __future__ import annotations

import re
import socket
import sys
import threading
import time
from ipaddress import IPv4Address, IPv4Network, collapse_addresses, ip_network
from pathlib import Path

from . import interrupt
from .console import LaunchError, say
from .hosts import Host

LOOKUP_SECONDS = 20
LOOKUP_THREADS = 16
LOOKUP_PAUSE = 1.0
REMOTE_PREFIX = 24  # assumed for a host behind a router


def resolve(hosts: list[Host]) -> dict[str, IPv4Address]:
    """Leaves out names that do not resolve in time: ssh may know them, or the host is gone."""
    waiting = iter({host.address for host in hosts})
    found: dict[str, IPv4Address] = {}

    def look_up() -> None:
        for name in waiting:
            try:
                found[name] = IPv4Address(socket.gethostbyname(name))
            except (OSError, UnicodeError):
                continue

    threads = [threading.Thread(target=look_up, daemon=True) for _ in range(LOOKUP_THREADS)]
    deadline = time.monotonic() + LOOKUP_SECONDS
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return dict(found)


def await_names(
    hosts: list[Host], known: dict[str, IPv4Address], seconds: float
) -> dict[str, IPv4Address]:
    """The names that resolve late: a pod's is published only some time after it is ready."""
    found: dict[str, IPv4Address] = {}
    late = [host for host in hosts if host.address not in known]
    if late:
        say(f"waiting up to {seconds:.0f} s for {len(late)} name(s) to resolve, such as {late[0]}")
    deadline = time.monotonic() + seconds
    while late and time.monotonic() < deadline:
        time.sleep(LOOKUP_PAUSE)
        if interrupt.requested():
            raise LaunchError("interrupted")
        found.update(resolve(late))
        late = [host for host in late if host.address not in found]
    return found


def _source_for(address: IPv4Address) -> IPv4Address | None:
    """Connecting a UDP socket picks a route and sends nothing."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as unused:
        try:
            unused.connect((str(address), 9))
        except OSError:
            return None
        return IPv4Address(unused.getsockname()[0])


def mark_local(hosts: list[Host], addresses: dict[str, IPv4Address]) -> None:
    own_name = socket.gethostname()
    for host in hosts:
        address = addresses.get(host.address)
        host.is_local = host.address in ("localhost", own_name, own_name.partition(".")[0]) or (
            address is not None and (address.is_loopback or _source_for(address) == address)
        )


def _attached_networks() -> dict[IPv4Network, str]:
    """The subnets that need no router, each with its interface."""
    attached = {}
    for line in Path("/proc/net/route").read_text(errors="replace").splitlines()[1:]:
        fields = line.split()
        target, gateway, mask = (
            IPv4Address(int(fields[column], 16).to_bytes(4, sys.byteorder)) for column in (1, 2, 7)
        )
        if gateway.is_unspecified and not mask.is_unspecified:
            attached[IPv4Network(f"{target}/{mask}", strict=False)] = fields[0]
    return attached


def _subnet_of(address: IPv4Address, attached: dict[IPv4Network, str]) -> IPv4Network:
    return max(
        (network for network in attached if address in network),
        key=lambda network: network.prefixlen,
        default=IPv4Network((address, REMOTE_PREFIX), strict=False),
    )


def derive_management(hosts: list[Host], addresses: dict[str, IPv4Address]) -> str:
    """Subnets rather than interfaces, whose names differ between login and compute nodes."""
    if all(host.is_local for host in hosts):
        return "lo"
    attached = _attached_networks()
    subnets = set()
    for host in hosts:
        address = None if host.is_local else addresses.get(host.address)
        source = _source_for(address) if address else None
        if address and source:
            subnets |= {_subnet_of(address, attached), _subnet_of(source, attached)}
    if not subnets:
        raise LaunchError(
            "cannot find an IPv4 address and a route for any of the other hosts; check their "
            "names, or name the network for MPI's own traffic with --management"
        )
    for interface in sorted({attached[subnet] for subnet in subnets if subnet in attached}):
        if Path("/sys/class/net", interface, "device/infiniband").exists():
            say(
                f"the hosts are reached through {interface}, an RDMA port; if it is part of the "
                "fabric under test, name another network with --management"
            )
    return ",".join(str(subnet) for subnet in collapse_addresses(subnets))


def check_management(text: str) -> str:
    try:
        return ",".join(
            part
            if re.fullmatch(r"[A-Za-z][\w.:-]{0,14}", part)
            else str(ip_network(part, strict=False))
            for part in text.split(",")
        )
    except ValueError as error:
        raise LaunchError(
            f"--management takes interfaces or subnets, such as eth0 or 10.0.0.0/24, not {text!r}"
        ) from error
