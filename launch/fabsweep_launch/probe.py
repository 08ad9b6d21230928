"""Finds dead hosts by starting a trivial rank on each, the same way that the sweep gets there."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Callable

from . import interrupt, job
from .attempt import NOTICE_BORDER, RANK_EVENT
from .hosts import Host

AT_ONCE = 64
TRIES = 2  # a refusal may be chance; a silence is long enough to be believed the first time
MIN_SECONDS = 20.0
SLOWNESS_ALLOWED = 3  # times the slowest start seen on a live host


@dataclass
class Probe:
    host: Host
    tries: int = 0
    alive: bool = False
    sees_folder: bool | None = None
    failure: str = ""
    messages: list[str] = field(default_factory=list)


class Prober:
    def __init__(self, start: Callable[[Host], job.Job], timeout: float, slowest: float) -> None:
        self._start = start
        self._timeout = timeout
        self._slowest = slowest
        self._anyone_answered = False
        self._running: dict[job.Job, Probe] = {}
        self._waiting: list[Probe] = []

    def run(self, hosts: list[Host]) -> dict[Host, Probe]:
        """Ranks that share a host share its probe. Incomplete after an interrupt."""
        probes = {
            host.entry: Probe(Host(host.entry, host.port, None, host.is_local)) for host in hosts
        }
        self._waiting = list(probes.values())
        try:
            while (self._waiting or self._running) and not interrupt.requested():
                self._fill()
                for line in job.read_lines(self._running):
                    self._hear(line)
                self._collect()
        finally:
            job.end(list(self._running))
        return {host: probes[host.entry] for host in hosts}

    def _fill(self) -> None:
        while self._waiting and len(self._running) < AT_ONCE:
            probe = self._waiting.pop(0)
            probe.tries += 1
            probe.messages.clear()
            self._running[self._start(probe.host)] = probe

    def _hear(self, line: job.Line) -> None:
        probe = self._running[line.job]
        event = RANK_EVENT.search(line.text)
        if not event:
            probe.messages.append(line.text)
        elif event[2] == "started":
            probe.alive = self._anyone_answered = True
            self._slowest = max(self._slowest, time.monotonic() - line.job.started_at)
        elif event[2] == "folder":
            probe.sees_folder = event[3] == "shared"

    def _patience(self) -> float:
        """Silence proves nothing until it has lasted much longer than a live host's start."""
        if not self._anyone_answered:
            return max(self._timeout, SLOWNESS_ALLOWED * self._slowest)
        return max(min(self._timeout, MIN_SECONDS), SLOWNESS_ALLOWED * self._slowest)

    def _collect(self) -> None:
        patience = self._patience()
        exited = [mpirun for mpirun in self._running if mpirun.has_exited()]
        late = [
            mpirun
            for mpirun in self._running
            if mpirun not in exited and time.monotonic() - mpirun.started_at > patience
        ]
        job.end(exited + late, self._hear)
        for mpirun in late:
            self._running.pop(mpirun).failure = f"it did not answer in {patience:.0f} s"
        for mpirun in exited:
            probe = self._running.pop(mpirun)
            probe.failure = "mpirun cannot start a process there" + _cause(probe.messages)
            if not probe.alive and probe.tries < TRIES:
                self._waiting.append(probe)


def _cause(messages: list[str]) -> str:
    """What ssh or the shell said, which comes before mpirun's general advice."""
    for text in messages:
        if NOTICE_BORDER.fullmatch(text):
            break
        if text.strip() and not text.startswith(("[", "Warning:")):
            return f" ({text.strip()})"
    return ""
