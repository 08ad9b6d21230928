"""The run to act on, with the later runs that may overrule it."""

import itertools
from typing import Collection, Dict, List, Optional, Sequence, Tuple, Union

from .database import Database, Port, Run
from .errors import BadInput
from .record import RecordedPort
from .verdict import Finding, Judge, Verdict

SAMPLE_CELLS = 5000

AnyPort = Union[Port, RecordedPort]


def successors(old: AnyPort, old_ports: Sequence[AnyPort], ports: Sequence[Port]) -> List[Port]:
    """The same port, on whichever rail it is now, or else a new card in its place."""
    same = [port for port in ports if old.guid and port.guid == old.guid]
    known = {port.guid for port in old_ports if port.guid}
    return same or [port for port in ports if port.rail == old.rail and port.guid not in known]


class Evidence:
    def __init__(self, judge: Judge, verdict: Verdict, database: Database) -> None:
        self.judge, self.verdict, self.database = judge, verdict, database
        runs = database.runs()
        if verdict.run_id not in runs:
            raise BadInput(f"run {verdict.run_id} has just been removed from {database.path}")
        self.run = runs[verdict.run_id]
        self.hosts = database.hosts(self.run)
        self.ports = database.ports(self.run)
        # By time, not by id: an old run can be resumed after a newer one.
        later = (run for run in runs.values() if run.measured_at > self.run.measured_at)
        self.later_runs: List[Run] = sorted(
            (run for run in later if run.origin != "simulation"), key=lambda run: run.measured_at
        )

    def ports_of(self, hosts: Collection[str]) -> List[Port]:
        return [port for port in self.ports if port.host in hosts]


class HealthyRates:
    """The usual full-duplex rate between ports of the run that are under no suspicion."""

    def __init__(self, evidence: Evidence, doubted_hosts: Collection[str] = ()) -> None:
        self.evidence = evidence
        doubted = {*doubted_hosts, *(finding.host for finding in evidence.verdict.trouble)}
        self.speeds = {
            (port.host, port.rail): port.link_gbps
            for port in evidence.ports
            if port.state == "ok" and port.host not in doubted
        }
        self.known: Dict[Tuple[int, Optional[float]], Optional[float]] = {}

    def like(self, port: Port) -> Optional[float]:
        """For the port's rail and link speed; None where the run has no such pair."""
        key = (port.rail, port.link_gbps)
        if key not in self.known:
            peers = {host for (host, rail), speed in self.speeds.items() if (rail, speed) == key}
            cells = self.evidence.database.cells_on(self.evidence.run, port.rail)
            rates = (cell.gbps for cell in cells if cell.gbps and {cell.src, cell.dst} <= peers)
            sample = sorted(itertools.islice(rates, SAMPLE_CELLS)) if len(peers) > 1 else []
            # The upper quartile of the first steps, whose pairs share the fewest uplinks.
            self.known[key] = sample[(len(sample) - 1) * 3 // 4] if sample else None
        return self.known[key]

    def due(self, port: Port, findings: Sequence[Finding]) -> float:
        """What the port should reach in full duplex once it is well; 0 where that is unknown."""
        stated = [each.baseline_gbps for each in findings if each.blames(port)]
        rate = self.like(port)
        if rate or not stated:
            return rate or 0
        # Its link speed is its own, maybe by the fault. A finding's baseline allows for that, but
        # comes from one-way retests, which can beat what any port does in full duplex.
        speeds = {speed for (_, rail), speed in self.speeds.items() if rail == port.rail}
        fastest = max((self.like(port._replace(link_gbps=each)) or 0 for each in speeds), default=0)
        return min([each for each in (fastest, *stated) if each] or [0.0])
