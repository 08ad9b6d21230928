"""Ctrl-C, SIGTERM and SIGHUP only set a flag, so that every loop ends its own children."""

from __future__ import annotations

import signal

_received: list[int] = []


def watch() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, lambda received, _: _received.append(received))


def requested() -> bool:
    return bool(_received)
