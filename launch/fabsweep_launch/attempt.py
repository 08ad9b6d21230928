"""Watches one mpirun from start to end, and records what became of it."""

from __future__ import annotations

import enum
import re
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from . import interrupt, job
from .console import relay
from .hosts import Host

SWEEP_EVENT = re.compile(r"@fabsweep (run|alive|lost|problems|done|stopped|failed)\b ?(.*)")
RANK_EVENT = re.compile(r"@fabsweep-rank ([0-9]+) (started|folder|exited) (\S+)")
KILLED_NOTICE = re.compile(r"process rank ([0-9]+) with PID .*? exited on\s+signal ([0-9]+)", re.S)
NOTICE_BORDER = re.compile(r"-{60,}")
CLEAN_EXIT_SECONDS = 2.0
LAST_WORDS_SECONDS = 1.0  # for the message that goes with a failure, and for other ranks' fates


class Ending(enum.Enum):
    DONE = enum.auto()
    FAILED = enum.auto()  # fabsweep-run has said why
    STOPPED = enum.auto()  # a signal reached rank 0
    INTERRUPTED = enum.auto()  # a signal reached us
    NO_FOLDER = enum.auto()
    RANK_EXITED = enum.auto()
    MPIRUN_EXITED = enum.auto()
    SILENT = enum.auto()


@dataclass
class Attempt:
    hosts: list[Host]
    marker: Path | None
    ending: Ending | None = None
    run_id: int | None = None
    came_alive: bool = False
    failed_check: bool = False
    seconds_to_start: float = 0  # until the last rank that did start
    exits: dict[Host, int] = field(default_factory=dict)  # in the order heard; 128 + N for signal N
    lost: list[Host] = field(default_factory=list)  # those that rank 0 gave up on
    notices: list[str] = field(default_factory=list)  # mpirun's, held back until they matter
    _heard_at: float = 0
    _in_notice: bool = False
    _ending_mpirun: bool = False

    def watch(self, mpirun: job.Job, launch_timeout: float, heartbeat_timeout: float) -> None:
        self._heard_at = mpirun.started_at
        try:
            while not self.ending:
                self._poll(mpirun, heartbeat_timeout if self.came_alive else launch_timeout)
            if self.ending is Ending.DONE:
                job.wait([mpirun], 0 if self.lost else CLEAN_EXIT_SECONDS, self._hear)
            elif self.ending not in (Ending.INTERRUPTED, Ending.SILENT):
                job.wait([mpirun], LAST_WORDS_SECONDS, self._hear)
            self._note_killed_wrapper()
        finally:
            self._ending_mpirun = True
            job.end([mpirun], self._hear)

    def show_notices(self) -> None:
        for text in self.notices:
            relay(text, sys.stderr)
        self.notices.clear()

    def _poll(self, mpirun: job.Job, timeout: float) -> None:
        exited = mpirun.has_exited()
        lines = job.read_lines([mpirun])
        read_at = time.monotonic()
        for line in lines:
            self._hear(line)
        # Time spent blocked on our own output, as under Ctrl-S, is not rank 0's silence.
        now = time.monotonic()
        self._heard_at = min(now, self._heard_at + now - read_at)
        if interrupt.requested():
            self._conclude(Ending.INTERRUPTED)
        elif exited and not lines:
            self._conclude(Ending.MPIRUN_EXITED)
        elif time.monotonic() - self._heard_at > timeout:
            self._conclude(Ending.SILENT)

    def _conclude(self, ending: Ending) -> None:
        """Rank 0's own last word outweighs what we made of the silence before it."""
        is_last_word = ending is Ending.DONE or (
            ending is Ending.FAILED and not self._ending_mpirun
        )
        if not self.ending or is_last_word:
            self.ending = ending

    def _hear(self, line: job.Line) -> None:
        if event := SWEEP_EVENT.search(line.text):
            self._hear_sweep(event[1], event[2])
        elif event := RANK_EVENT.search(line.text):
            self._hear_rank(int(event[1]), event[2], event[3], line.job)
        elif line.is_stdout:
            relay(line.text, sys.stdout)
        elif not self._ending_mpirun:
            self._hear_message(line.text)

    def _hear_message(self, text: str) -> None:
        is_border = bool(NOTICE_BORDER.fullmatch(text))
        if is_border or self._in_notice:
            self.notices.append(text)
        else:
            relay(text, sys.stderr)
        self._in_notice ^= is_border

    def _hear_sweep(self, kind: str, value: str) -> None:
        self._heard_at = time.monotonic()
        if kind == "alive":
            if not self.came_alive:
                self.show_notices()
            self.came_alive = True
        elif kind == "run":
            self.run_id = int(value) if value.isdecimal() else self.run_id
        elif kind == "problems":
            self.failed_check = True
        elif kind == "lost":
            self.lost += [host for rank, host in enumerate(self.hosts) if str(rank) == value]
        else:
            self._conclude(Ending[kind.upper()])

    def _hear_rank(self, rank: int, kind: str, value: str, mpirun: job.Job) -> None:
        if rank >= len(self.hosts):
            return
        if kind == "started":
            self._heard_at = time.monotonic()
            self.seconds_to_start = self._heard_at - mpirun.started_at
            self.hosts[rank].node_name = value
        elif kind == "folder" and value == "missing":
            self._conclude(Ending.NO_FOLDER)
        elif kind == "folder" and self.marker:
            self.marker.unlink(missing_ok=True)  # now, in case we are killed later
        elif kind == "exited" and value.isdecimal() and not self._ending_mpirun:
            self.exits[self.hosts[rank]] = int(value)
            self._conclude(Ending.RANK_EXITED)

    def _note_killed_wrapper(self) -> None:
        """A script that was killed with its rank reports nothing, but mpirun names it."""
        match = KILLED_NOTICE.search("\n".join(self.notices))
        if match and int(match[1]) < len(self.hosts):
            self.exits.setdefault(self.hosts[int(match[1])], 128 + int(match[2]))
