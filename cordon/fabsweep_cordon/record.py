"""What the hook writes on a node: why it is cordoned, and when it last was."""

from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from typing import Any, Dict, Optional, Tuple


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def seconds_of(stamp: str) -> float:
    return datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp()


def time_text(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%d %H:%M:%S UTC")


@dataclass(frozen=True)
class RecordedPort:
    """A port that a soak must show to be well, with what healthy ones did at the time."""

    rail: int
    guid: Optional[str]
    blamed: bool
    baseline_gbps: Optional[float]
    counters: bool  # its link errors could be counted
    memory: str  # that the run used


@dataclass(frozen=True)
class Record:
    run: int
    source: str
    reason: str
    cordoned_at: float
    previous_at: Optional[float]  # the cordon before this one
    findings: Tuple[Dict[str, Any], ...]
    ports: Tuple[RecordedPort, ...]

    def to_json(self) -> Dict[str, Any]:
        return {
            **asdict(self),
            "cordoned_at": timestamp(self.cordoned_at),
            "previous_at": self.previous_at and timestamp(self.previous_at),
        }

    @staticmethod
    def from_json(data: Any) -> Optional["Record"]:
        """None for one that is missing or damaged. People can edit these."""
        try:
            return Record(
                int(data["run"]),
                str(data["source"]),
                str(data["reason"]),
                seconds_of(data["cordoned_at"]),
                seconds_of(data["previous_at"]) if data["previous_at"] else None,
                tuple(dict(finding) for finding in data["findings"]),
                tuple(recorded_port(port) for port in data["ports"]),
            )
        except (KeyError, TypeError, ValueError, AttributeError):
            return None


def recorded_port(data: Any) -> RecordedPort:
    return RecordedPort(
        int(data["rail"]),
        str(data["guid"]) if data["guid"] else None,
        bool(data["blamed"]),
        float(data["baseline_gbps"]) if data["baseline_gbps"] else None,
        bool(data["counters"]),
        str(data.get("memory", "host")),
    )


@dataclass(frozen=True)
class History:
    """Stays on the node after a release."""

    cordoned_at: float
    released_at: Optional[float] = None

    @property
    def latest(self) -> float:
        return max(self.cordoned_at, self.released_at or 0)

    def to_json(self) -> Dict[str, str]:
        return {name: timestamp(value) for name, value in asdict(self).items() if value}

    @staticmethod
    def from_json(data: Any) -> Optional["History"]:
        try:
            released = seconds_of(data["released_at"]) if "released_at" in data else None
            return History(seconds_of(data["cordoned_at"]), released)
        except (KeyError, TypeError, ValueError, AttributeError):
            return None
