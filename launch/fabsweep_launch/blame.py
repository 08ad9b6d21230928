"""Which ranks' exits are their own hosts' fault. Most are only the echo of another's death."""

from __future__ import annotations

import signal

from .attempt import Attempt
from .hosts import Host

CANNOT_EXECUTE = (126, 127)
KILLED = 128 + signal.SIGKILL


def _signal_name(status: int) -> str:
    names = {number.value: number.name for number in signal.Signals}
    return names.get(status - 128, f"signal {status - 128}")


def from_exits(attempt: Attempt) -> dict[Host, str]:
    """The hosts to drop, each with the reason. What befalls most hosts is no host's fault."""
    blamed = {}
    signalled = [host for host, status in attempt.exits.items() if 128 < status < 128 + signal.NSIG]
    for host, status in attempt.exits.items():
        if status in CANNOT_EXECUTE:
            blamed[host] = "fabsweep-run or one of its libraries is missing there"
        elif status == KILLED or signalled == [host]:
            blamed[host] = f"its rank was killed by {_signal_name(status)}"
    return blamed if len(blamed) * 2 <= len(attempt.hosts) else {}


def from_sweep(attempt: Attempt) -> dict[Host, str]:
    """The hosts that rank 0 had already given up on."""
    return dict.fromkeys(attempt.lost, "it stopped answering")


def failed_alone(attempt: Attempt) -> Host | None:
    """The one host whose rank gave up before the sweep began. Once may be chance."""
    alone = len(attempt.exits) == 1 and len(attempt.hosts) > 2 and not attempt.came_alive
    return next(iter(attempt.exits)) if alone else None
