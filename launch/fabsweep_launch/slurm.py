"""What Slurm knows: the hosts behind its node names, and whether our job is being ended."""

from __future__ import annotations

import os
import re
import subprocess
from ipaddress import IPv4Address
from typing import NamedTuple

from . import hosts as host_lists
from . import network
from .console import say
from .hosts import Host

SCONTROL_SECONDS = 30
# With none of these, Slurm's clients would search DNS for a controller.
CONFIGURATIONS = ("/etc/slurm", "/etc/slurm-llnl", "/run/slurm/conf")
# Open MPI starts its daemons with srun if it sees these, and else with ssh.
JOB_VARIABLES = ("SLURM_JOBID", "SLURM_JOB_ID", "SLURM_NODELIST", "SLURM_JOB_NODELIST")
LIVE_STATES = ("RUNNING", "CONFIGURING", "RESIZING")


class Node(NamedTuple):
    name: str
    hostname: str
    address: str


def allocation() -> str:
    return os.environ.get("SLURM_JOB_NODELIST") or os.environ.get("SLURM_NODELIST") or ""


def _script_context() -> str:
    """Set in a prolog or an epilog, where no job step can start."""
    context = os.environ.get("SLURM_SCRIPT_CONTEXT", "")
    return context if context.endswith(("_slurmctld", "_slurmd")) else ""


def _show(*words: str) -> str:
    """Empty where there is no Slurm, or it does not answer."""
    configured = any(os.path.exists(f"{folder}/slurm.conf") for folder in CONFIGURATIONS)
    if not configured and "SLURM_CONF" not in os.environ:
        return ""
    try:
        done = subprocess.run(
            ["scontrol", "--all", "--oneliner", "show", *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=SCONTROL_SECONDS,
            env={**os.environ, "SLURM_TIME_FORMAT": "standard"},
        )
        if done.returncode == 0:
            return done.stdout
        problem = (done.stderr or done.stdout).strip().rpartition("\n")[2]
    except (OSError, subprocess.TimeoutExpired) as error:
        problem = str(error)
    say(f"going on without `scontrol show {words[0]}`, which failed: {problem}")
    return ""


def _field(line: str, name: str) -> str:
    match = re.search(rf"(?:^|\s){name}=(\S*)", line)
    return match[1] if match else ""


def _nodes_by_any_name() -> dict[str, Node]:
    """A node's own name wins over another's host name. A name that nodes share means none."""
    nodes = []
    for line in _show("node").splitlines():
        node = Node(*(_field(line, key) for key in ("NodeName", "NodeHostName", "NodeAddr")))
        if host_lists.NAME.fullmatch(node.name):
            others = (name if host_lists.NAME.fullmatch(name) else node.name for name in node[1:])
            nodes.append(Node(node.name, *others))
    claims: dict[str, set[Node]] = {}
    for node in nodes:
        for name in (node.hostname, node.address):
            claims.setdefault(name.lower(), set()).add(node)
    found = {name: claimants.pop() for name, claimants in claims.items() if len(claimants) == 1}
    return {**found, **{node.name.lower(): node for node in nodes}}


class Slurm:
    """Knows nothing, and changes nothing, where there is no Slurm."""

    def __init__(self, hosts: list[Host]) -> None:
        """Gives each host that Slurm knows, by either name, its Slurm name and host name."""
        known = _nodes_by_any_name()
        self._nodes = {host: known[key] for host in hosts if (key := host.address.lower()) in known}
        for host, node in self._nodes.items():
            host.slurm_name = node.name
            if host.ordinal is None:
                host.node_name = node.hostname
        self._job = os.environ.get("SLURM_JOB_ID") or os.environ.get("SLURM_JOBID") or ""
        self._uses_srun = bool(self._job and not _script_context())

    def prepare(self, hosts: list[Host]) -> None:
        """Chooses srun or ssh, and calls each host what that needs it to be called."""
        if self._uses_srun and self._nodes:
            allocated = set(host_lists.expand(allocation()))
            outside = [host for host in hosts if (host.slurm_name or host.address) not in allocated]
            if outside:
                say(f"{outside[0]} is not in job {self._job}, so all ranks start through ssh")
                self._uses_srun = False
        if self._job and not self._uses_srun:
            for name in JOB_VARIABLES:
                os.environ.pop(name, None)
        reachable = {} if self._uses_srun else self._reachable(hosts)
        for host in hosts:
            if host in self._nodes:
                user, at, address = host.entry.rpartition("@")
                if self._uses_srun:
                    host.entry = host.slurm_name
                elif address.lower() == host.slurm_name.lower() and host in reachable:
                    host.entry = user + at + reachable[host][0]

    def _reachable(self, hosts: list[Host]) -> dict[Host, tuple[str, IPv4Address]]:
        """NodeHostname comes first, since many sites put NodeAddr on the fabric under test."""
        found: dict[Host, tuple[str, IPv4Address]] = {}
        for field in ("hostname", "address"):
            names = {
                host: getattr(self._nodes[host], field)
                for host in hosts
                if host in self._nodes and host not in found
            }
            addresses = network.resolve([Host(name) for name in names.values()])
            found.update(
                (host, (name, addresses[name])) for host, name in names.items() if name in addresses
            )
        return found

    def addresses(self, hosts: list[Host]) -> dict[str, IPv4Address]:
        """For hosts that go by a Slurm name which only Slurm can resolve."""
        found = self._reachable(hosts).items()
        return {host.address: address for host, (_, address) in found if not address.is_loopback}

    def ending(self) -> str:
        """Why Slurm is ending our job, which kills ranks on healthy hosts. Empty if it is not."""
        job = _show("job", self._job) if self._job and not _script_context() else ""
        state = _field(job, "JobState")
        if _field(job, "PreemptTime")[:1].isdigit() or state == "PREEMPTED":
            return f"Slurm preempted job {self._job}"
        return f"Slurm's job {self._job} is {state}" if state and state not in LIVE_STATES else ""

    def advice(self) -> str:
        """For when no host can be reached."""
        if context := _script_context():
            return (
                f". Slurm starts no step from a {context.partition('_')[0]}, so the user that runs "
                "it must be able to ssh to the nodes; or sweep at the top of the job's script"
            )
        return ""
