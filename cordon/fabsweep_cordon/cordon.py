"""Decides which stragglers to take out of service."""

import time
from collections import defaultdict
from typing import Dict, List, Mapping, Optional, Sequence

from . import guards
from .changes import Change, carry_out
from .cluster import Cluster, Holder, Node
from .errors import BadInput, ClusterError, HookError
from .judge import Document, Run, Straggler
from .names import Directory
from .record import Record, time_text
from .report import Report, printable

REASON_LENGTH = 240
FINDING_KEYS = ("rail", "direction", "kind", "cause", "part", "gbps", "baseline_gbps")

Blame = Dict[str, List[Straggler]]


def recorded(straggler: Straggler) -> Document:
    return {"host": straggler.host, **{key: straggler.finding[key] for key in FINDING_KEYS}}


class Cordoner:
    def __init__(self, run: Run, cluster: Cluster, report: Report) -> None:
        self.cluster, self.report = cluster, report
        self.run, self.options, self.words = run, report.options, cluster.words

    def act(self, node_map: Mapping[str, str]) -> None:
        by_host = self.standing_blame()
        if not by_host:
            self.report.tell(f"No straggler to {self.words.cordon} in run {self.run.id}.")
            return
        try:
            changes = self.plan(by_host, node_map)
        except HookError:
            told = {entry.node for entry in self.report.entries}
            for host, findings in by_host.items():
                if host not in told:
                    message = f"NOT {self.words.cordoned}: {self.reason(findings)}"
                    self.report.add(host, "skipped", message)
            raise
        carry_out(self.cluster, changes, self.report)

    def standing_blame(self) -> Blame:
        by_host: Blame = defaultdict(list)
        for straggler in self.run.stragglers:
            if straggler.cleared_by:
                cleared = f"run {straggler.cleared_by} has since cleared {straggler.brief}"
                self.report.add(straggler.host, "skipped", f"left alone: {cleared}")
            else:
                by_host[straggler.host].append(straggler)
        return by_host

    def plan(self, by_host: Blame, node_map: Mapping[str, str]) -> List[Change]:
        try:
            nodes = self.cluster.nodes()
        except ClusterError as error:
            if self.options.apply:
                raise
            self.plan_blind(by_host, error)
            return []

        placement = Directory(nodes, node_map, self.cluster.knows_pods).place(self.run.hosts)
        problems = [placement.problems[host] for host in by_host if host not in placement.nodes]
        if problems:
            raise BadInput("; ".join(problems) + "; name the right node with --node-map")

        new: Dict[str, Node] = {}
        blamed = {placement.nodes[host] for host in by_host}
        for node in (node for node in nodes if node.name in blamed):
            obstacle = self.obstacle(node)
            if obstacle:
                self.report.add(node.name, "skipped", f"left alone: {obstacle}")
            else:
                new[node.name] = node
        guards.check_new_cordons(new, self.options)
        guards.check_total_cordons(new, nodes, self.options)
        return [self.change(node, placement.hosts_of(node), by_host) for node in new.values()]

    def plan_blind(self, by_host: Blame, error: ClusterError) -> None:
        self.report.warn(
            f"could not check node names, {self.words.protection}, which nodes are already "
            f"{self.words.cordoned}, or --max-total: {error}"
        )
        machines: Blame = defaultdict(list)
        for host in (host for host in self.run.hosts if host.name in by_host):
            machines[host.machine] += by_host[host.name]
        guards.check_new_cordons(machines, self.options)
        self.check_ages(list(by_host))
        for name, findings in machines.items():
            self.report.add(name, "planned", f"would {self.words.cordon}: {self.reason(findings)}")

    def obstacle(self, node: Node) -> Optional[str]:
        if node.holder is Holder.HOOK:
            return f"already {self.words.cordoned} by fabsweep"
        if node.holder is Holder.OTHER:
            return f"someone else has taken it out of service ({node.remark})"
        if node.protected:
            return f"it has {self.words.protection}"
        if node.history and self.run.measured_at <= node.history.latest:
            return (
                f"it was returned to service after run {self.run.id} was measured (fabsweep "
                f"{self.words.cordoned} it at {time_text(node.history.cordoned_at)}); sweep again"
            )
        return None

    def check_ages(self, hosts: Sequence[str]) -> None:
        """A resumed run can be fresh while its readings of a straggler are not."""
        for host in hosts:
            measured_at = self.run.last_measured.get(host)
            if measured_at is not None:
                guards.check_age(f"{host} in run {self.run.id}", measured_at, self.options)

    def reason(self, findings: Sequence[Straggler]) -> str:
        text = printable(f"run {self.run.id}: " + "; ".join(each.brief for each in findings))
        return text if len(text) <= REASON_LENGTH else text[: REASON_LENGTH - 3] + "..."

    def change(self, node: Node, hosts: Sequence[str], by_host: Blame) -> Change:
        self.check_ages([host for host in hosts if host in by_host])
        findings = [finding for host in hosts for finding in by_host.get(host, [])]
        record = Record(
            run=self.run.id,
            source=self.run.source,
            reason=self.reason(findings),
            # Never before the measurement, whose clock may be a little ahead of this one.
            cordoned_at=max(time.time(), self.run.measured_at) + 0.001,
            previous_at=node.history.cordoned_at if node.history else None,
            findings=tuple(map(recorded, findings)),
            ports=tuple(port for host in hosts for port in self.run.ports[host]),
        )
        return Change(
            node,
            self.words.cordon,
            self.words.cordoned,
            record.reason,
            obstacle=self.obstacle,
            write=lambda now: self.cluster.cordon(now, record),
            took_effect=lambda now: now.holder is Holder.HOOK,
            announce=lambda now: self.cluster.announce(now, True, record.reason),
        )
