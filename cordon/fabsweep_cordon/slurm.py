"""Drains through scontrol. The Reason says whose drain it is, and Extra holds the record."""

import re
from typing import Any, Dict, List, Optional, Set, Tuple

from .cluster import Cluster, Holder, Node, Words, from_text, to_text
from .errors import ClusterError
from .record import History, Record

NEVER_FEATURE = "fabsweep-never-cordon"
REASON_PREFIX = "fabsweep: "
EXTRA_KEY = "fabsweep"
OUT_OF_SERVICE = {"DRAIN", "DOWN", "FAIL", "FUTURE", "ERROR", "INVALID_REG"}
REBOOTING = {"REBOOT_REQUESTED", "REBOOT_ISSUED"}  # a resume would cancel the reboot


def word(block: str, name: str) -> str:
    """The first NAME=value of a node, which comes before any text that people wrote."""
    match = re.search(rf"(?:^|\s){name}=(\S*)", block)
    return match[1] if match else ""


def free_text(block: str, name: str) -> str:
    """A field that has the rest of its line, and maybe further lines."""
    match = re.search(rf"^   {name}=(.*?)(?=\n   \w+=|\s*\Z)", block, re.MULTILINE | re.DOTALL)
    return match[1] if match else ""


def split_extra(extra: str) -> Tuple[str, Dict[str, Any]]:
    """Extra as other people's text and a closing JSON object, either of which may be empty."""
    for brace in re.finditer("{", extra):
        document = from_text(extra[brace.start() :])
        if isinstance(document, dict):
            return extra[: brace.start()], document
    return extra + " " if extra else "", {}


def holder_of(states: Set[str], reason: str, record: Optional[Record]) -> Tuple[Holder, str]:
    if not states & OUT_OF_SERVICE:
        return Holder.NOBODY, ""
    ours = reason == REASON_PREFIX + record.reason if record else reason.startswith(REASON_PREFIX)
    if not ours or "DRAIN" not in states:
        return Holder.OTHER, f"{'+'.join(sorted(states))}: {reason or 'no reason given'}"
    also = states & (OUT_OF_SERVICE | REBOOTING) - {"DRAIN"}
    return Holder.HOOK, f"it is also {'+'.join(sorted(also))}" if also else ""


def node_of(block: str) -> Node:
    extra = free_text(block, "Extra")
    marks = split_extra(extra)[1].get(EXTRA_KEY)
    marks = marks if isinstance(marks, dict) else {}
    record = Record.from_json(marks.get("cordon"))
    reason = re.sub(r" \[[^][]*@[^][]*\]$", "", free_text(block, "Reason"), flags=re.MULTILINE)
    holder, remark = holder_of(set(re.findall(r"\w+", word(block, "State"))), reason, record)
    features = f"{word(block, 'AvailableFeatures')},{word(block, 'ActiveFeatures')}"
    return Node(
        name=word(block, "NodeName"),
        host_names=(word(block, "NodeHostName"),),
        addresses=(word(block, "NodeAddr"),),
        protected=NEVER_FEATURE in features.split(","),
        holder=holder,
        remark=remark,
        record=record,
        history=History.from_json(marks.get("history")),
        marked="cordon" in marks,
        native={"extra": extra},
    )


def extra_setting(node: Node, record: Optional[Record], history: Optional[History]) -> str:
    text, document = split_extra(node.native["extra"])
    marks = {"cordon": record, "history": history}
    document[EXTRA_KEY] = {name: mark.to_json() for name, mark in marks.items() if mark}
    return f"Extra={text}{to_text(document)}"


class Slurm(Cluster):
    words = Words(
        "drain",
        "drained",
        f"the feature {NEVER_FEATURE}",
        "scontrol update NodeName={} State=RESUME",
    )

    def scontrol(self, *arguments: str) -> str:
        # A user's own time format could hide where a Reason ends.
        return self.call(["scontrol", *arguments], environment={"SLURM_TIME_FORMAT": "standard"})

    def show(self, *names: str) -> List[Node]:
        text = self.scontrol("--all", "show", "node", *names)
        blocks = re.split(r"(?<=\n\n)(?=NodeName=)", text)
        nodes = [node_of(block) for block in blocks if word(block, "State")]
        if not nodes:
            raise ClusterError("scontrol show node printed no node")
        return nodes

    def nodes(self) -> List[Node]:
        return self.show()

    def reread(self, node: Node) -> Node:
        return self.show(single(node))[0]

    def missing_rights(self) -> Optional[str]:
        return None  # Slurm has no way to ask

    def cordon(self, node: Node, record: Record) -> None:
        extra = extra_setting(node, record, History(record.cordoned_at))
        self.update(node, "State=DRAIN", f"Reason={REASON_PREFIX}{record.reason}", extra)

    def release(self, node: Node, history: History) -> None:
        self.update(node, "State=RESUME", extra_setting(node, None, history))

    def unmark(self, node: Node) -> None:
        self.update(node, extra_setting(node, None, node.history))

    def update(self, node: Node, *settings: str) -> None:
        self.scontrol("update", f"NodeName={single(node)}", *settings)

    def announce(self, node: Node, cordoned: bool, message: str) -> None:
        """slurmctld logs each change of state, with its reason."""


def single(node: Node) -> str:
    """The node's name, unless scontrol would read it as a list, a range or an option."""
    if not re.fullmatch(r"\w[\w.-]*", node.name) or node.name.upper() == "ALL":
        raise ClusterError(f"scontrol would not read {node.name!r} as one node")
    return node.name
