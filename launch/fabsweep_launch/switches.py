"""Runs fabsweep-switches round a sweep: its cabling before, and its samples after."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Iterator

from . import interrupt
from .console import LaunchError, relay, say
from .database import Database

INTERVAL_SECONDS = 5
LAG_SECONDS = 4  # an Ethernet switch's agent serves counts that are this old
DISCOVERY_SECONDS = 900
ENDING_SECONDS = 120
ATTACH_SECONDS = 600
READY = "fabsweep-switches: watching "


class Watch:
    """The samples wait in a database of their own, so that rank 0 stays the only writer."""

    def __init__(self, program: str, words: list[str], database: Database, scratch: Path) -> None:
        self._program = program
        self._words = words
        self._database = database
        self._samples = scratch / "switches.db"
        self._ready = threading.Event()
        self._process: subprocess.Popen[str] | None = None

    @contextlib.contextmanager
    def running(self) -> Iterator[Path | None]:
        """Gives the cabling's file, where rank 0 can read it, unless no cable was found."""
        with self._database.marker() as cabling:
            command = [self._program, "watch", *self._words, "--beside-sweep", "--for", "366d"]
            command += ["--interval", str(INTERVAL_SECONDS), "--db", str(self._samples)]
            with subprocess.Popen(
                [*command, "--out", str(cabling)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                errors="replace",
                start_new_session=True,
            ) as self._process:
                reader = threading.Thread(target=self._relay, args=[self._process.stderr])
                reader.start()
                try:
                    self._await_discovery(reader)
                    yield cabling if cabling.stat().st_size else None
                finally:
                    self._process.kill()
                    reader.join()

    def _relay(self, lines: Iterator[str]) -> None:
        for line in lines:
            relay(line.rstrip("\n"), sys.stderr)
            if line.startswith(READY):
                self._ready.set()

    def _await_discovery(self, reader: threading.Thread) -> None:
        deadline = time.monotonic() + DISCOVERY_SECONDS
        while not self._ready.wait(0.05):
            if interrupt.requested():
                raise LaunchError("interrupted")
            if time.monotonic() > deadline or not (reader.is_alive() or self._ready.is_set()):
                raise LaunchError(f"cannot read the switches; mend that, or drop {self._words[0]}")

    def add_to(self, run_id: int) -> None:
        """The sweep is already safe, so nothing here may fail it."""
        if self._process is None:
            return
        if self._words[0] != "--infiniband" and not interrupt.requested():
            time.sleep(LAG_SECONDS)
        self._process.terminate()
        command = [self._program, "attach", "--from", str(self._samples)]
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(ENDING_SECONDS)
            command += ["--db", self._database.path, "--run", str(run_id)]
            subprocess.run(command, check=True, timeout=ATTACH_SECONDS)
        except (OSError, subprocess.SubprocessError):
            say(f"the switches' samples could not be added to run {run_id}")
