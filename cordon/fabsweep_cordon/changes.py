"""Makes changes to nodes one by one, and establishes what became of each."""

from dataclasses import dataclass
from typing import Callable, Optional, Sequence, Tuple

from .cluster import Cluster, Node
from .errors import ClusterError, Conflict, Interrupted
from .report import Report

ATTEMPTS = 5  # a kubelet's status update also counts as a conflict


@dataclass(frozen=True)
class Change:
    node: Node
    verb: str
    participle: str
    reason: str
    obstacle: Callable[[Node], Optional[str]]  # asked again just before each write
    write: Callable[[Node], None]
    took_effect: Callable[[Node], bool]
    announce: Optional[Callable[[Node], None]] = None


def attempt(cluster: Cluster, change: Change) -> Tuple[str, str]:
    """The result, with a message. Raises ClusterError only when the result is unknown."""
    for _ in range(ATTEMPTS):
        try:
            node = cluster.reread(change.node)
        except ClusterError as error:
            return "failed", f"NOT {change.participle}: {error}"
        obstacle = change.obstacle(node)
        if obstacle:
            return "skipped", f"left alone: {obstacle}"
        try:
            change.write(node)
        except Conflict:
            continue
        except ClusterError as error:
            # The answer may be all that was lost. Slurm also resumes a node that has not yet
            # registered, and then reports an error.
            if not change.took_effect(cluster.reread(node)):
                return "failed", f"NOT {change.participle}: {error}"
        return "done", f"{change.participle}: {change.reason}"
    return "failed", f"NOT {change.participle}: it changed under each of {ATTEMPTS} attempts"


def rehearse(cluster: Cluster, changes: Sequence[Change], report: Report) -> None:
    for change in changes:
        report.add(change.node.name, "planned", f"would {change.verb}: {change.reason}")
    try:
        missing = cluster.missing_rights() if changes else None
    except ClusterError as error:
        report.warn(f"could not check this account's rights: {error}")
        return
    if missing:
        report.warn(f"--apply would fail: this account may not {missing}")


def carry_out(cluster: Cluster, changes: Sequence[Change], report: Report) -> None:
    if not report.options.apply:
        rehearse(cluster, changes, report)
        return
    for position, change in enumerate(changes):
        try:
            make(cluster, change, report)
        except Interrupted:
            for rest in changes[position + 1 :]:
                report.add(rest.node.name, "failed", f"NOT {rest.participle}: interrupted")
            raise


def make(cluster: Cluster, change: Change, report: Report) -> None:
    name = change.node.name
    try:
        result, message = attempt(cluster, change)
    except (ClusterError, Interrupted) as error:
        report.add(name, "unknown", f"may or may not be {change.participle}; check it: {error}")
        if isinstance(error, Interrupted):
            raise
        return
    report.add(name, result, message)
    if result == "done" and change.announce:
        try:
            change.announce(change.node)
        except ClusterError as error:
            report.fail(ClusterError(f"{name} is {change.participle}, but has no Event: {error}"))
