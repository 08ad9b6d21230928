"""The database as this machine sees it. Only `fabsweep` reads it."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterator

from . import interrupt
from .console import LaunchError, say

LOCK_SECONDS = 120  # NFS frees a dead client's locks after 90 s
VERDICT_SECONDS = 1800
VERDICT_CODES = (0, 1, 3)


def _has_writer(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass  # fabsweep-run says what is wrong with it
    return False


class Database:
    def __init__(self, path: str, fabsweep: str) -> None:
        self.path = path
        self.folder = os.path.dirname(path)
        self._fabsweep = fabsweep

    @contextlib.contextmanager
    def marker(self) -> Iterator[Path]:
        """A new file beside the database. A host that sees it has the same folder."""
        try:
            descriptor, name = tempfile.mkstemp(prefix=".fabsweep-launch-", dir=self.folder)
        except OSError as error:
            raise LaunchError(
                f"cannot write in {self.folder}, the database's folder: {error.strerror}; check --db"
            ) from error
        os.close(descriptor)
        try:
            yield Path(name)
        finally:
            with contextlib.suppress(OSError):
                os.unlink(name)

    def wait_for_writer(self) -> None:
        """The last rank 0 may still be dying. If its lock stays, the next one says so."""
        if not _has_writer(self.path):
            return
        say(f"waiting up to {LOCK_SECONDS} s for the last rank 0's lock on {self.path} to go")
        deadline = time.monotonic() + LOCK_SECONDS
        while _has_writer(self.path) and time.monotonic() < deadline and not interrupt.requested():
            time.sleep(0.2)

    def _verdict(
        self, run_id: int, as_json: bool, quiet: bool
    ) -> subprocess.CompletedProcess[bytes]:
        command = [self._fabsweep, "verdict", "--db", self.path, "--run", str(run_id)]
        try:
            return subprocess.run(
                command + ["--json"] * as_json, capture_output=quiet, timeout=VERDICT_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise LaunchError(f"cannot get the verdict of run {run_id}: {error}") from error

    def is_finished(self, run_id: int) -> bool:
        try:
            verdict = json.loads(self._verdict(run_id, as_json=True, quiet=True).stdout)
        except ValueError:
            return False
        return bool(verdict["coverage"]["finished"])

    def print_verdict(self, run_id: int, as_json: bool) -> int:
        code = self._verdict(run_id, as_json, quiet=False).returncode
        if code not in VERDICT_CODES:
            raise LaunchError(f"run {run_id} is in {self.path}, but `fabsweep verdict` failed")
        return code
