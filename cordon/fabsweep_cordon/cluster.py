"""What the hook needs of a scheduler."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from .command import CommandFailed, output_of
from .errors import ClusterError
from .record import History, Record


class Holder(Enum):
    """Who keeps a node out of service."""

    NOBODY = auto()
    HOOK = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Node:
    name: str
    host_names: Tuple[str, ...]
    addresses: Tuple[str, ...]
    protected: bool
    holder: Holder
    remark: str  # OTHER: who or why. HOOK: why only a person may release it, or ""
    record: Optional[Record]
    history: Optional[History]
    marked: bool  # it carries the marks of a cordon, which may be stale
    native: Mapping[str, str]  # what the scheduler's class needs to write it


class Words(NamedTuple):
    cordon: str
    cordoned: str
    protection: str
    release_by_hand: str


class Cluster(ABC):
    words: ClassVar[Words]
    knows_pods: ClassVar[bool] = False

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout

    def call(self, command: Sequence[str], **options: Any) -> str:
        try:
            return output_of(command, self.timeout, **options)
        except CommandFailed as error:
            raise ClusterError(str(error)) from None

    @abstractmethod
    def nodes(self) -> List[Node]:
        """Every node of the cluster."""

    @abstractmethod
    def reread(self, node: Node) -> Node:
        """The node as it is now."""

    @abstractmethod
    def missing_rights(self) -> Optional[str]:
        """What --apply would be forbidden to do, as far as one can ask."""

    @abstractmethod
    def cordon(self, node: Node, record: Record) -> None:
        """Takes the node out of service and marks it, in one write."""

    @abstractmethod
    def release(self, node: Node, history: History) -> None:
        """Returns the node to service and removes the marks, in one write."""

    @abstractmethod
    def unmark(self, node: Node) -> None:
        """Removes the marks of a cordon that a person has ended or taken over."""

    @abstractmethod
    def announce(self, node: Node, cordoned: bool, message: str) -> None:
        """Logs a cordon or a release where the scheduler's users look."""


def to_text(document: object) -> str:
    return json.dumps(document, separators=(",", ":"))


def from_text(text: str) -> Any:
    """None unless it is JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
