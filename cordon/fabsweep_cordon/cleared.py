"""Whether a later run has overtaken a finding."""

from typing import Dict, List, Optional, Sequence, Tuple

from .database import Database, Port, Run
from .evidence import Evidence, HealthyRates, successors
from .guards import can_clear, objection_to
from .options import Options
from .verdict import CORRUPTING, Finding


def best_rates(database: Database, run: Run, finding: Finding) -> Dict[Tuple[int, bool], float]:
    """The host's best rate by rail, and by whether it was sending."""
    best: Dict[Tuple[int, bool], float] = {}
    for cell in database.cells_of(run, [str(finding.host)]):
        if cell.verified or finding.kind != CORRUPTING:
            way = (cell.rail, cell.src == finding.host)
            best[way] = max(best.get(way, 0), cell.gbps or 0)
    return best


def remeasured(
    database: Database, run: Run, finding: Finding, old_ports: Sequence[Port]
) -> List[Tuple[Port, float]]:
    """Each blamed port with the rate of its slower direction; empty if the run missed any."""
    ports = [port for port in database.ports(run) if port.host == finding.host]
    best = best_rates(database, run, finding) if ports else {}
    rates = []
    for old in filter(finding.blames, old_ports):
        ways = [
            (new.rail, out) for new in successors(old, old_ports, ports) for out in (True, False)
        ]
        if not ways or any(way not in best for way in ways):
            return []
        rates.append((old, min(best[way] for way in ways)))
    return rates


def cleared_by(
    finding: Finding, evidence: Evidence, healthy: HealthyRates, options: Options
) -> Optional[int]:
    """The newest sound run to measure the blamed ports, if it found them well."""
    hosts = [str(finding.host)]
    for run in reversed(evidence.later_runs):
        if objection_to(run, options) or not can_clear(run.source, evidence.run.source):
            continue
        rates = remeasured(evidence.database, run, finding, evidence.ports_of(hosts))
        if rates:
            verdict = evidence.judge.verdict(run.id)
            # A run of two nodes blames neither, however slow they are.
            slow = any(verdict.is_slow(rate, healthy.due(port, [finding])) for port, rate in rates)
            return None if slow or verdict.doubts(hosts) else run.id
    return None
