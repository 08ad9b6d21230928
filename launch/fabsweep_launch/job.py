"""An mpirun in a session of its own, whose output is read by the line and which always ends."""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterable, NamedTuple

from .console import LaunchError

TICK = 0.05
PATIENCE = 4.0  # mpirun gives its ranks a second or two between SIGTERM and SIGKILL
PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


class Line(NamedTuple):
    job: Job
    text: str
    is_stdout: bool


def _end_with_parent() -> None:
    _prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))


class Job:
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        try:
            self._process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                preexec_fn=_end_with_parent,
            )
        except OSError as error:
            raise LaunchError(f"cannot start {command[0]}: {error.strerror}") from error
        assert self._process.stdout and self._process.stderr
        self._pipes = (self._process.stdout, self._process.stderr)
        self.session = self._process.pid
        self.started_at = time.monotonic()
        self.unfinished_lines = {pipe.fileno(): b"" for pipe in self._pipes}

    def has_exited(self) -> bool:
        """Leaves it unreaped, so that its session's id cannot pass to another process."""
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return os.waitid(os.P_PID, self.session, flags) is not None

    def read(self, descriptor: int) -> list[Line]:
        data = os.read(descriptor, 1 << 16)
        *lines, rest = (self.unfinished_lines.pop(descriptor) + data).split(b"\n")
        if data:
            self.unfinished_lines[descriptor] = rest
        elif rest:
            lines.append(rest)
        is_stdout = descriptor == self._pipes[0].fileno()
        return [Line(self, text.decode(errors="replace").rstrip("\r"), is_stdout) for text in lines]

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(PATIENCE)


def read_lines(jobs: Iterable[Job]) -> list[Line]:
    """Waits for a tick at most."""
    owners = {descriptor: job for job in jobs for descriptor in job.unfinished_lines}
    poller = select.poll()
    for descriptor in owners:
        poller.register(descriptor, select.POLLIN)
    return [line for ready, _ in poller.poll(TICK * 1000) for line in owners[ready].read(ready)]


def wait(jobs: list[Job], seconds: float, listen: Callable[[Line], None]) -> None:
    """Until all have exited and their last words are read."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        exited = all(job.has_exited() for job in jobs)
        lines = read_lines(jobs)
        for line in lines:
            listen(line)
        if exited and not lines:
            return


def _kill_sessions(sessions: set[int]) -> None:
    """mpirun gives each rank and each ssh a process group of its own, within its session."""
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(entry.name)) in sessions:
                os.kill(int(entry.name), signal.SIGKILL)


def end(jobs: list[Job], listen: Callable[[Line], None] = lambda line: None) -> None:
    """After a host has frozen, mpirun may ignore SIGTERM or crash on it."""
    if not jobs:
        return
    for job in jobs:
        os.kill(job.session, signal.SIGTERM)
    wait(jobs, PATIENCE, listen)
    _kill_sessions({job.session for job in jobs})
    for job in jobs:
        job.close()
