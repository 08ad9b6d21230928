"""Decides which of the hook's own cordons to end."""

import time
from dataclasses import asdict
from typing import Dict, Iterator, Mapping, Optional, Sequence

from .changes import Change, carry_out
from .cluster import Cluster, Holder, Node
from .errors import BadInput, Refused
from .guards import span
from .judge import Judge, Run, Soak
from .names import Directory, Placement, listed
from .record import History, Record, time_text
from .report import Report

WEEK = 7 * 86400


class Releaser:
    def __init__(self, judge: Judge, run: Run, cluster: Cluster, report: Report) -> None:
        self.judge, self.cluster, self.report = judge, cluster, report
        self.run, self.options, self.words = run, report.options, cluster.words

    def act(self, node_map: Mapping[str, str]) -> None:
        self.check_is_soak()
        nodes = self.cluster.nodes()
        directory = Directory(nodes, node_map, self.cluster.knows_pods)
        placement = directory.place(self.run.hosts)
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
        asked, needed = self.run.soak_seconds, self.options.min_soak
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
        soaks = self.soaks(held, directory, placement)
        stays = f"stays {self.words.cordoned}"
        for node in held:
            hosts, doubt = placement.hosts_of(node), self.needs_a_person(node)
            if not hosts:
                self.report.add(node.name, "skipped", f"{stays}: it is not in run {self.run.id}")
            elif doubt or not node.record:
                by_hand = self.words.release_by_hand.format(node.name)
                message = f"{stays} for a person to release ({by_hand}): {doubt}"
                self.report.add(node.name, "kept", message)
            elif soaks[node.name].faults:
                self.report.add(node.name, "kept", f"{stays}: {'; '.join(soaks[node.name].faults)}")
            else:
                yield self.release(node, node.record, soaks[node.name].reason)

    def soaks(
        self, held: Sequence[Node], directory: Directory, placement: Placement
    ) -> Dict[str, Soak]:
        """Tells the judge what was recorded on each node, and which hosts of each run it is."""
        tested = [(node, node.record) for node in held if node.record and placement.hosts_of(node)]
        if not tested:
            return {}
        later_runs = []
        for run_id, hosts in self.run.later_runs:
            later = directory.place(hosts)
            own = [later.hosts_of(node) for node, _ in tested]
            if any(own):
                later_runs.append({"run": run_id, "hosts": own})
        request = {
            "min_soak": self.options.min_soak,
            "held_hosts": [host for node in held for host in placement.hosts_of(node)],
            "nodes": [
                {"hosts": placement.hosts_of(node), "record": asdict(record)}
                for node, record in tested
            ],
            "later_runs": later_runs,
        }
        return dict(zip((node.name for node, _ in tested), self.judge.soaks(self.run, request)))

    def needs_a_person(self, node: Node) -> Optional[str]:
        record = node.record
        if not record:
            return "its record is missing or damaged"
        if record.previous_at and record.cordoned_at - record.previous_at < WEEK:
            times = f"{time_text(record.previous_at)} and {time_text(record.cordoned_at)}"
            return f"it was {self.words.cordoned} twice in a week, at {times}"
        return node.remark or None

    def release(self, node: Node, record: Record, reason: str) -> Change:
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
