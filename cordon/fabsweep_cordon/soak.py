"""Whether a soak shows that a node is well. Whatever it cannot show counts against the node."""

import statistics
from collections import defaultdict
from typing import DefaultDict, Dict, Iterator, List, Optional, Sequence, Tuple

from .database import Cell, Port
from .evidence import Evidence, HealthyRates, successors
from .guards import can_clear, span
from .record import Record, RecordedPort, time_text
from .verdict import CORRUPTING

LONGEST_PAUSE = 10  # seconds between two readings that still count as soaking


class Soak:
    """One node's part in the run."""

    def __init__(
        self, evidence: Evidence, healthy: HealthyRates, hosts: Sequence[str], record: Record
    ) -> None:
        self.evidence, self.healthy, self.hosts, self.record = evidence, healthy, hosts, record
        self.run = evidence.run
        self.ports = evidence.ports_of(hosts)
        # What fails with a partner that is proven bad says nothing about this node.
        bad = {
            (each.host, each.rail) for each in evidence.verdict.stragglers if each.host not in hosts
        }
        self.cells = [
            cell
            for cell in evidence.database.cells_of(self.run, hosts)
            if not any((end, rail) in bad for end in cell[:2] for rail in (cell.rail, None))
        ]

    def faults(self, min_soak: float) -> Iterator[str]:
        if not can_clear(self.run.source, self.record.source):
            yield f"RDMA found it bad, so a {self.run.source} run cannot clear it"
            return
        if self.run.started_at <= self.record.cordoned_at:
            yield f"the soak began before the cordon of {time_text(self.record.cordoned_at)}"
            return
        for finding in self.evidence.verdict.doubts(self.hosts):
            yield f"the verdict has it under {finding.list_name}: {finding}"
        for host in self.evidence.hosts:
            if host.name in self.hosts and host.state != "ok":
                yield f"it was {host.state}"
        if self.seconds() < min_soak:
            yield f"it was tested for {span(self.seconds())}, and --min-soak is {span(min_soak)}"
        yield from self.link_errors()
        for old in self.record.ports:
            if not self.successors(old):
                yield f"rail {old.rail} (GUID {old.guid or 'unknown'}) was not in the soak"
        for port in self.ports:
            yield from (f"rail {port.rail} {fault}" for fault in self.port_faults(port))

    def seconds(self) -> float:
        """The run's length, less long pauses: a resume, or a wait for a partner."""
        total, now = 0.0, self.run.started_at
        periods = sorted((cell.started_at, cell.started_at + cell.seconds) for cell in self.cells)
        for start, end in [*periods, (self.run.measured_at, self.run.measured_at)]:
            total += min(max(start - now, 0), LONGEST_PAUSE) + max(end - max(start, now), 0)
            now = max(now, end)
        return round(total, 3) if periods else 0

    def link_errors(self) -> Iterator[str]:
        totals: DefaultDict[Tuple[int, str, str], int] = defaultdict(int)
        for error in self.evidence.database.link_errors(self.run, self.hosts):
            totals[error.rail, error.signal, error.state] += error.delta or 0
        for (rail, signal, state), total in sorted(totals.items()):
            yield f"rail {rail} {signal} " + (f"rose by {total}" if total else f"was {state}")

    def successors(self, old: RecordedPort) -> List[Port]:
        return successors(old, self.record.ports, self.ports)

    def port_faults(self, port: Port) -> Iterator[str]:
        if port.state != "ok":
            yield f"was {port.state}"
            return
        before = [old for old in self.record.ports if port in self.successors(old)]
        if any(old.counters and old.guid == port.guid for old in before):
            if not self.evidence.database.counts_link_errors(self.run, port):
                yield "had link error counters, and this run could not read them"
        baseline = self.baseline(port, before)
        if baseline is None and any(old.blamed for old in before):
            yield "has no healthy rate to compare with; soak it with more nodes"
        on_rail = [cell for cell in self.cells if cell.rail == port.rail]
        sent = [cell for cell in on_rail if cell.src == port.host]
        received = [cell for cell in on_rail if cell.dst == port.host]
        for direction, cells in (("tx", sent), ("rx", received)):
            fault = self.direction_fault(cells, baseline)
            if fault:
                yield f"{direction} {fault}"

    def baseline(self, port: Port, before: Sequence[RecordedPort]) -> Optional[float]:
        """The higher of what healthy ports do now, and what they did at the cordon."""
        now = self.healthy.like(port)
        then = max((old.baseline_gbps or 0 for old in before), default=0)
        if now and self.record.source != self.run.source:
            return now
        return max(now or 0, then) or None

    def direction_fault(self, cells: Sequence[Cell], baseline: Optional[float]) -> Optional[str]:
        failed = [cell for cell in cells if cell.status != "ok"]
        if failed:
            return f"had {len(failed)} of {len(cells)} readings end as {failed[0].status}"
        by_partner: Dict[Tuple[str, str], List[float]] = defaultdict(list)
        for cell in cells:
            if cell.gbps is not None:
                by_partner[cell.src, cell.dst].append(cell.gbps)
        if not by_partner:
            return "was not measured at full, two-way load"
        corrupted = any(finding.get("kind") == CORRUPTING for finding in self.record.findings)
        if corrupted and not any(cell.verified for cell in cells):
            return "was not verified, and the node had corrupted data"
        # One partner at full rate shows that the port is not the limit; a slower one may be far.
        best = max(statistics.fmean(rates) for rates in by_partner.values())
        if baseline and self.evidence.verdict.is_slow(best, baseline):
            return f"ran at {best:.4g} Gb/s, where healthy ports reach {baseline:.4g}"
        return None
