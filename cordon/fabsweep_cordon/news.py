"""Which standing faults a webhook has yet to hear of, and which it may forget."""

import json
from dataclasses import dataclass
from typing import Any, FrozenSet, List

from .judge import TROUBLE, Document


@dataclass(frozen=True)
class Fault:
    keys: FrozenSet[str]  # one a part; they leave out rates, which differ from night to night
    text: str
    acknowledged: bool = False

    def is_among(self, others: List["Fault"]) -> bool:
        return any(self.keys & other.keys for other in others)

    def to_json(self) -> Document:
        return {"keys": sorted(self.keys), "text": self.text}


def fault_of(list_name: str, finding: Document) -> Fault:
    parts = finding["parts"] or ["all nodes" + rail_text(finding)]
    keys = frozenset(json.dumps([part.lower(), list_name, finding["kind"]]) for part in parts)
    more = f" and {len(parts) - 1} more" if len(parts) > 1 else ""
    place = finding["node"] + rail_text(finding) if finding["node"] else parts[0] + more
    return Fault(keys, f"{list_name}: {place}: {finding['summary']}", bool(finding["acknowledged"]))


def rail_text(finding: Document) -> str:
    return "" if finding["rail"] is None else f" rail {finding['rail']}"


def recalled(stored: Any) -> List[Fault]:
    """Nothing, of a state that is damaged or from a release that kept only a digest."""
    try:
        return [Fault(frozenset(map(str, each["keys"])), str(each["text"])) for each in stored]
    except (KeyError, TypeError):
        return []


def parts_of(faults: List[Fault]) -> FrozenSet[str]:
    return frozenset(key.rsplit(",", 2)[0] for fault in faults for key in fault.keys)


class News:
    def __init__(self, standing: Document, told: List[Fault]) -> None:
        faults = [fault_of(name, finding) for name in TROUBLE for finding in standing[name]]
        # An acknowledged fault is forgotten in silence, so that it is news when that ends.
        self.open = [fault for fault in faults if not fault.acknowledged]
        self.new = [fault for fault in self.open if not fault.is_among(told)]
        faulty = parts_of(faults)
        self.cleared = [fault for fault in told if not parts_of([fault]) & faulty]
        self.other_count = len(faults) - len(self.new)

    def lines(self) -> List[str]:
        lines = [fault.text for fault in self.new]
        lines += [f"cleared: {fault.text}" for fault in self.cleared]
        if self.other_count:
            lines.append(f"{self.other_count} known from before; see `fabsweep status`")
        return lines

    def to_json(self) -> Document:
        return {
            "new": [fault.text for fault in self.new],
            "cleared": [fault.text for fault in self.cleared],
        }
