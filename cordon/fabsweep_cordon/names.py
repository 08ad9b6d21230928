"""Finds the scheduler's node for each host of a run, and never guesses."""

import ipaddress
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import DefaultDict, Dict, Iterable, List, Mapping, NamedTuple, Optional, Sequence, Set
from typing import Tuple

from .cluster import Node

Index = DefaultDict[str, Set[str]]


@dataclass(frozen=True)
class Host:
    """A node as the sweep knew it."""

    name: str
    kubernetes_name: Optional[str]
    addresses: Tuple[str, ...]
    slurm_name: Optional[str] = None

    @property
    def machine(self) -> str:
        """The name without the suffix of ranks that share a host: gpu1 for gpu1:0."""
        match = re.fullmatch(r"([^:]+):[0-9]+", self.name)
        return match[1] if match else self.name


class NoMatch(Exception):
    pass


class Match(NamedTuple):
    node: str
    certain: bool  # by the map, the pod or the very same name


@dataclass
class Placement:
    """Each host of a run is in `nodes`, or in `problems` with the reason."""

    nodes: Dict[str, str] = field(default_factory=dict)
    problems: Dict[str, str] = field(default_factory=dict)

    def hosts_of(self, node: Node) -> List[str]:
        return [host for host, name in self.nodes.items() if name == node.name]


def as_address(text: str) -> Optional[str]:
    try:
        return str(ipaddress.ip_address(text.split("%")[0].split("/")[0]))
    except ValueError:
        return None


def identifying(texts: Iterable[str]) -> Set[str]:
    """The IP addresses among these that can tell one machine from another."""
    addresses = (ipaddress.ip_address(each) for each in map(as_address, texts) if each)
    return {str(each) for each in addresses if not (each.is_loopback or each.is_link_local)}


def folded(name: str) -> str:
    return name.lower().rstrip(".")


class Directory:
    def __init__(self, nodes: Sequence[Node], node_map: Mapping[str, str], pods: bool) -> None:
        self.node_map, self.pods = node_map, pods
        self.names = {node.name for node in nodes}
        self.exact: Index = defaultdict(set)
        self.any_case: Index = defaultdict(set)
        self.shortened: Index = defaultdict(set)
        self.qualified: Index = defaultdict(set)  # the same, for names that have a domain
        self.addresses: Index = defaultdict(set)
        for node in nodes:
            for name in (node.name, *node.host_names):
                self.exact[name].add(node.name)
            for name in (node.name, *node.host_names, *node.addresses):
                self.any_case[folded(name)].add(node.name)
                if not as_address(name):
                    short, _, domain = folded(name).partition(".")
                    self.shortened[short].add(node.name)
                    if domain:
                        self.qualified[short].add(node.name)
            for address in identifying((node.name, *node.addresses)):
                self.addresses[address].add(node.name)

    def place(self, hosts: Sequence[Host]) -> Placement:
        users: Index = defaultdict(set)
        for host in hosts:
            for address in identifying(host.addresses):
                users[address].add(host.machine)

        placement = Placement()
        matches: Dict[Host, Match] = {}
        claimants: Index = defaultdict(set)
        for host in hosts:
            # An address that several hosts have, such as a container bridge's, says nothing.
            own = {each for each in identifying(host.addresses) if len(users[each]) == 1}
            try:
                matches[host] = self.stated(host) or self.inferred(host.machine, own)
                claimants[matches[host].node].add(host.machine)
            except NoMatch as problem:
                placement.problems[host.name] = f"host {host.name} {problem}"

        for host, match in matches.items():
            rivals = sorted(claimants[match.node] - {host.machine})
            if rivals and not match.certain:
                clash = f"hosts {host.name} and {rivals[0]} both match node {match.node}"
                placement.problems[host.name] = clash
            else:
                placement.nodes[host.name] = match.node
        return placement

    def stated(self, host: Host) -> Optional[Match]:
        mapped = self.node_map.get(host.name.lower()) or self.node_map.get(host.machine.lower())
        name = mapped or (host.kubernetes_name if self.pods else host.slurm_name)
        if name and name not in self.names:
            raise NoMatch(f"{'is mapped to' if mapped else 'ran on'} {name}, which is no node here")
        return Match(name, certain=True) if name else None

    def inferred(self, name: str, addresses: Set[str]) -> Match:
        by_name = self.exact[name] or self.any_case[folded(name)] or self.by_domain(folded(name))
        by_address = {
            node for each in addresses | identifying([name]) for node in self.addresses[each]
        }
        if by_name and by_address and not by_name & by_address:
            raise NoMatch(f"has the name of {listed(by_name)}, the address of {listed(by_address)}")
        found = by_name & by_address or by_name or by_address
        if len(found) != 1:
            raise NoMatch(f"could be any of {listed(found)}" if found else "matches no node")
        (node,) = found
        return Match(node, certain=node in self.exact[name])

    def by_domain(self, name: str) -> Set[str]:
        """A short name against an FQDN, either way round. Two domains never match."""
        if as_address(name):
            return set()
        if "." not in name:
            return self.shortened[name]
        short = name.split(".")[0]
        return self.any_case[short] - self.qualified[short]


def listed(names: Iterable[str], most: int = 10) -> str:
    ordered = sorted(names)
    more = f" and {len(ordered) - most} more" if len(ordered) > most else ""
    return ", ".join(ordered[:most]) + more
