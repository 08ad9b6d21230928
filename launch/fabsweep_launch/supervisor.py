"""Starts attempts until the run is finished, dropping the hosts that are proven dead."""

from __future__ import annotations

import contextlib
import sys
from dataclasses import dataclass, field
from pathlib import Path

from . import blame, interrupt
from .attempt import Attempt, Ending
from .console import LaunchError, relay, say
from .database import Database
from .hosts import Host
from .job import Job
from .mpirun import Mpirun
from .options import Options
from .probe import Probe, Prober
from .request import Request
from .slurm import Slurm
from .switches import Watch

EXIT_ATTENTION = 3
MAX_UNEXPLAINED = 2  # restarts in a row with no host to blame


class GiveUp(Exception):
    """The run stays unfinished and resumable."""


@dataclass
class Supervisor:
    options: Options
    request: Request
    mpirun: Mpirun
    program: str
    database: Database
    hosts: list[Host]
    slurm: Slurm
    scratch: Path
    watch: Watch | None = None
    run_id: int | None = None
    dropped: dict[Host, str] = field(default_factory=dict)
    _failed_check: bool = False
    _unexplained: int = 0
    _failed_alone: Host | None = None  # in the last attempt
    _slowest_start: float = 0
    _jobs_started: int = 0

    def run(self) -> int:
        """Returns the exit code."""
        try:
            self._see_through()
        except GiveUp as reason:
            # A script takes 0, 1 and 3 to mean that the newest run is this one.
            if self.run_id is None and (self.request.is_sweep or not interrupt.requested()):
                raise LaunchError(str(reason)) from reason
            say(f"{reason}; {self._how_to_resume()}")
            if self.run_id is None:
                return EXIT_ATTENTION
        finally:
            if self.dropped:
                say(f"dropped: {', '.join(str(host) for host in self.dropped)}")
        if self.run_id is not None:
            if self.watch:
                self.watch.add_to(self.run_id)
            return self.database.print_verdict(self.run_id, self.request.wants_json)
        return EXIT_ATTENTION if self.dropped or self._failed_check else 0

    def _how_to_resume(self) -> str:
        if self.run_id is None:
            return "nothing was stored"
        return f"to finish it, repeat the command with --resume --run {self.run_id} after the --"

    def _see_through(self) -> None:
        for retries_left in reversed(range(self.options.retries + 1)):
            attempt = self._attempt()
            if attempt.ending is not Ending.DONE:
                self._check_interrupt()
            self._drop(blame.from_sweep(attempt))
            if attempt.ending is Ending.DONE:
                self._failed_check = attempt.failed_check
                return
            if attempt.lost:
                self._check_enough_hosts()
            if attempt.ending is Ending.FAILED:
                stored = "" if self.run_id is None else f"; {self._how_to_resume()}"
                raise LaunchError(f"fabsweep-run failed{stored}")
            self._recover(attempt)
            if self.run_id is not None:
                self.database.wait_for_writer()
                if self.database.is_finished(self.run_id):
                    return
            self._check_interrupt()
            self._check_enough_hosts()
            if retries_left:
                action = "starting again" if self.run_id is None else f"resuming run {self.run_id}"
                say(f"{action} on {len(self.hosts)} hosts, with rank 0 on {self.hosts[0]}")
        raise GiveUp(f"giving up after {self.options.retries} restarts (--retries)")

    def _check_interrupt(self) -> None:
        if interrupt.requested():
            raise GiveUp("interrupted")
        if reason := self.slurm.ending():
            raise GiveUp(reason)

    def _check_enough_hosts(self) -> None:
        if len(self.hosts) < self.request.fewest_hosts:
            raise GiveUp("too few hosts are left")

    def _start(self, hosts: list[Host], marker: Path | None, program: list[str]) -> Job:
        self._jobs_started += 1
        hostfile = self.scratch / f"hosts-{self._jobs_started}"
        return Job(self.mpirun.command(hosts, hostfile, marker, program), self.mpirun.environment)

    def _marker(self) -> contextlib.AbstractContextManager[Path | None]:
        return self.database.marker() if self.request.is_sweep else contextlib.nullcontext()

    def _attempt(self) -> Attempt:
        lost = [f"{host.name}={host.slurm_name}".rstrip("=") for host in self.dropped]
        words = self.request.words(self.run_id, lost)
        with self._marker() as marker:
            attempt = Attempt(list(self.hosts), marker)
            patience = 1 + self._unexplained  # the cluster may only be slow
            attempt.watch(
                self._start(self.hosts, marker, [self.program, *words]),
                self.options.launch_timeout * patience,
                self.options.heartbeat_timeout * patience,
            )
        self.run_id = self.run_id or attempt.run_id
        self._slowest_start = max(self._slowest_start, attempt.seconds_to_start)
        return attempt

    def _drop(self, reasons: dict[Host, str]) -> None:
        for host, reason in reasons.items():
            if host not in self.dropped:
                say(f"dropping {host}: {reason}")
                self.dropped[host] = reason
        self.hosts = [host for host in self.hosts if host not in self.dropped]

    def _recover(self, attempt: Attempt) -> None:
        if attempt.ending is Ending.NO_FOLDER:
            self._replace_blind_coordinator()
            return
        if killed := blame.from_exits(attempt):
            self._drop(killed)
            self._unexplained = 0
            return
        earlier, self._failed_alone = self._failed_alone, blame.failed_alone(attempt)
        if earlier and earlier is self._failed_alone:
            code = attempt.exits[earlier]
            self._drop({earlier: f"its rank alone exited twice, with code {code}"})
            self._unexplained = 0
            return
        # mpirun also stops rank 0 when it loses a host, but then it says so.
        if attempt.ending is Ending.STOPPED and not attempt.notices and not attempt.exits:
            raise GiveUp("the sweep was stopped by a signal")
        say(f"{_symptom(attempt)}; checking which hosts answer")
        probes = self._drop_dead_hosts()
        if len(self.hosts) < len(attempt.hosts):
            self._unexplained = 0
            self._choose_coordinator(probes)
        else:
            self._retry_unexplained(attempt, probes)

    def _retry_unexplained(self, attempt: Attempt, probes: dict[Host, Probe]) -> None:
        attempt.show_notices()
        self._unexplained += 1
        refused = attempt.ending is not Ending.SILENT and not attempt.came_alive
        hopeless = refused and self.run_id is None and not self._failed_alone
        if hopeless or self._unexplained > MAX_UNEXPLAINED:
            raise GiveUp(f"{_symptom(attempt)}, though every host answers")
        say("every host answers")
        if attempt.came_alive:
            self._choose_coordinator(probes, unlike=self.hosts[0])

    def _drop_dead_hosts(self) -> dict[Host, Probe]:
        with self._marker() as marker:
            probes = Prober(
                lambda host: self._start([host], marker, ["true"]),
                self.options.probe_timeout,
                self._slowest_start,
            ).run(self.hosts)
        self._check_interrupt()
        if not any(probe.alive for probe in probes.values()):
            first = probes[self.hosts[0]]
            for text in first.messages:
                relay(text, sys.stderr)
            raise GiveUp(
                f"no host can be reached from here; for {first.host}, {first.failure}{self.slurm.advice()}"
            )
        self._drop({host: probe.failure for host, probe in probes.items() if not probe.alive})
        return probes

    def _choose_coordinator(self, probes: dict[Host, Probe], unlike: Host | None = None) -> None:
        """Puts first a host that sees the database, if there is one."""
        self.hosts.sort(key=lambda host: (not probes[host].sees_folder, host is unlike))

    def _replace_blind_coordinator(self) -> None:
        blind = self.hosts[0]
        probes = self._drop_dead_hosts()
        self._choose_coordinator(probes)
        if not probes[self.hosts[0]].sees_folder:
            raise GiveUp(
                f"neither {blind} nor any other host sees this machine's {self.database.folder}; "
                "put --db on a shared file system, at the same path everywhere"
            )
        say(f"{blind} does not see this machine's {self.database.folder}, so it cannot be rank 0")


def _symptom(attempt: Attempt) -> str:
    if attempt.ending is Ending.SILENT:
        return "rank 0 fell silent" if attempt.came_alive else "the ranks did not start in time"
    for host, status in attempt.exits.items():
        return f"the rank on {host} exited with code {status}"
    return "mpirun ended early" if attempt.came_alive else "mpirun could not start the sweep"
