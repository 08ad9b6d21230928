"""Decides which of the hook's own cordons to end."""

import time
from typing import Iterator, Mapping, Optional, Sequence

from .changes import Change, carry_out
from .cluster import Cluster, Holder, Node
from .errors import BadInput, Refused
from .evidence import Evidence, HealthyRates
from .guards import span
from .names import Directory, Placement, listed
from .record import History, Record, time_text
from .report import Report
from .soak import Soak

WEEK = 7 * 86400


class Releaser:
    def __init__(self, evidence: Evidence, cluster: Cluster, report: Report) -> None:
        self.evidence, self.cluster, self.report = evidence, cluster, report
        self.run, self.options, self.words = evidence.run, report.options, cluster.words

    def act(self, node_map: Mapping[str, str]) -> None:
        self.check_is_soak()
        nodes = self.cluster.nodes()
        directory = Directory(nodes, node_map, self.cluster.knows_pods)
        placement = directory.place(self.evidence.hosts)
        held = [node for node in nodes if node.holder is Holder.HOOK]
        if not held:
            self.report.tell(f"fabsweep has no node {self.words.cordoned}.")
        for node in nodes:
            if node.holder is Holder.OTHER and placement.hosts_of(node):
                message = f"left alone: someone else has taken it out of service ({node.remark})"
                self.report.add(node.name, "skipped", message)

        changes = list(self.releases(held, directory, placement))
        stale = (node for node in nodes if node.marked and node.holder is not Holder.HOOK)
        carry_out(self.cluster, changes + [self.unmarking(node) for node in stale], self.report)
        self.check_coverage(held, placement)

    def check_is_soak(self) -> None:
        asked, needed = self.evidence.database.soak_seconds(self.run), self.options.min_soak
        if asked < needed:
            what = f"is a soak of only {span(asked)}" if asked else "is not a soak"
            raise Refused(
                f"run {self.run.id} {what}; test the node with "
                f"fabsweep-run --nodes NODE --soak {needed:g}s"
            )

    def check_coverage(self, held: Sequence[Node], placement: Placement) -> None:
        """A soak that was meant for a held node must not miss it in silence."""
        untested = [node.name for node in held if not placement.hosts_of(node)]
        if untested and placement.problems:
            problems = "; ".join(list(placement.problems.values())[:5])
            raise BadInput(f"{problems}; name the right node with --node-map")
        if held and len(untested) == len(held):
            raise Refused(f"run {self.run.id} tested none of fabsweep's own: {listed(untested)}")

    def releases(
        self, held: Sequence[Node], directory: Directory, placement: Placement
    ) -> Iterator[Change]:
        doubted = [host for node in held for host in placement.hosts_of(node)]
        healthy = HealthyRates(self.evidence, doubted)
        stays = f"stays {self.words.cordoned}"
        for node in held:
            hosts, doubt = placement.hosts_of(node), self.needs_a_person(node)
            if not hosts:
                self.report.add(node.name, "skipped", f"{stays}: it is not in run {self.run.id}")
            elif doubt or not node.record:
                by_hand = self.words.release_by_hand.format(node.name)
                message = f"{stays} for a person to release ({by_hand}): {doubt}"
                self.report.add(node.name, "kept", message)
            else:
                soak = Soak(self.evidence, healthy, hosts, node.record)
                faults = [*soak.faults(self.options.min_soak), *self.later_faults(node, directory)]
                if faults:
                    self.report.add(node.name, "kept", f"{stays}: {'; '.join(faults)}")
                else:
                    yield self.release(node, node.record, soak)

    def needs_a_person(self, node: Node) -> Optional[str]:
        record = node.record
        if not record:
            return "its record is missing or damaged"
        if record.previous_at and record.cordoned_at - record.previous_at < WEEK:
            times = f"{time_text(record.previous_at)} and {time_text(record.cordoned_at)}"
            return f"it was {self.words.cordoned} twice in a week, at {times}"
        return node.remark or None

    def later_faults(self, node: Node, directory: Directory) -> Iterator[str]:
        """Doubt needs less proof than blame, so unfinished and unaccepted runs count too."""
        database = self.evidence.database
        for run in self.evidence.later_runs:
            hosts = directory.place(database.hosts(run)).hosts_of(node)
            if not hosts:
                continue
            for finding in self.evidence.judge.verdict(run.id).doubts(hosts):
                yield f"the later run {run.id} has it under {finding.list_name}: {finding}"
            if any(database.link_errors(run, hosts)):
                yield f"the later run {run.id} saw link errors"

    def release(self, node: Node, record: Record, soak: Soak) -> Change:
        reason = f"run {self.run.id}: clean on every rail for {span(soak.seconds())}"
        if not all(self.evidence.database.counts_link_errors(self.run, p) for p in soak.ports):
            reason += ", though not every port has link error counters"
        history = History(record.cordoned_at, time.time())

        def obstacle(now: Node) -> Optional[str]:
            same = (now.holder, now.record, now.remark) == (Holder.HOOK, record, "")
            return None if same else "someone has just changed it"

        return Change(
            node,
            "release",
            "released",
            reason,
            obstacle=obstacle,
            write=lambda now: self.cluster.release(now, history),
            took_effect=lambda now: now.holder is Holder.NOBODY,
            announce=lambda now: self.cluster.announce(now, False, reason),
        )

    def unmarking(self, node: Node) -> Change:
        return Change(
            node,
            "unmark",
            "unmarked",
            f"a person has ended or taken over fabsweep's {self.words.cordon}",
            obstacle=lambda now: "fabsweep holds it again" if now.holder is Holder.HOOK else None,
            write=self.cluster.unmark,
            took_effect=lambda now: not now.marked,
        )
