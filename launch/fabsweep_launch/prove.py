"""--prove: fabsweep against ib_write_bw on two nodes, and a bundle of what it read there."""

from __future__ import annotations

import contextlib
import json
import os
import re
import socket
import sqlite3
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from . import bundle, interrupt, job
from .bundle import Json
from .console import LaunchError, relay, say
from .hosts import Host
from .mpirun import Mpirun
from .slurm import Slurm

PERFTEST_SCRIPT = Path(__file__).resolve().with_name("perftest.sh")
PERFTEST_RESULT = re.compile(r"^\s*\d+\s+\d+\s+[\d.]+\s+([\d.]+)\s+[\d.]+\s*$", re.MULTILINE)
PERFTEST_PORT = 18515
PERFTEST_TRIES = 3  # it gives no result when it cannot calibrate its clock
WINDOW_SECONDS = 2  # ib_write_bw gets twice that, as it leaves out a quarter at each end
PATIENCE = 60  # for one run of ib_write_bw
LONGEST_SWEEP = 1800
AGREEMENT = 0.1
EXIT_ATTENTION = 3
OWN_OPTIONS = {"--check", "--watch", "--dry-run", "--resume", "--db", "--transport", "--duration"}
OWN_OPTIONS |= {"--rails-at-once", "--soak", "--json"}


@dataclass
class Rail:
    ends: list[Json]  # by rank
    rounds: list[tuple[float, float]] = field(default_factory=list)  # fabsweep's, ib_write_bw's
    failure: str = ""

    @property
    def ratios(self) -> list[float]:
        return [ours / theirs for ours, theirs in self.rounds]

    @property
    def agrees(self) -> bool:
        return not self.failure and abs(statistics.median(self.ratios) - 1) <= AGREEMENT

    def __str__(self) -> str:
        title = f"rail {self.ends[0]['rail']} ({self.ends[0]['device']})"
        if self.failure:
            return f"{title}: not compared: {self.failure}"
        ours, theirs = (statistics.median(rates) for rates in zip(*self.rounds))
        return (
            f"{title}: fabsweep {ours:.4g} Gb/s, ib_write_bw {theirs:.4g} Gb/s, ratio "
            f"{statistics.median(self.ratios):.2f} ({min(self.ratios):.2f} to "
            f"{max(self.ratios):.2f}): {'they agree' if self.agrees else 'THEY DIFFER'}"
        )


def _output_of(command: list[str], environment: dict[str, str], seconds: float) -> tuple[str, str]:
    lines: list[job.Line] = []
    started = job.Job(command, environment)
    deadline = time.monotonic() + seconds
    try:
        while not started.has_exited() and time.monotonic() < deadline:
            if interrupt.requested():
                raise LaunchError("interrupted")
            lines += job.read_lines([started])
    finally:
        job.end([started], lines.append)
    out, err = ([line.text for line in lines if line.is_stdout is kind] for kind in (True, False))
    return "\n".join(out), "\n".join(err)


def _is_iwarp(port: Json) -> bool:
    return bool(port["facts"].get("gid_type") == "iWARP")


def _perftest_options(port: Json) -> str:
    facts = port["facts"]
    words = f"-i {port['port']} -p {PERFTEST_PORT} -b -q 8 -D {2 * WINDOW_SECONDS} -F"
    words += f" --report_gbits -S {facts['service_level']} --pkey_index={facts['pkey_index']}"
    if _is_iwarp(port):
        return f"{words} -R"
    if port["link_layer"] == "Ethernet":
        words += f" -x {facts['gid_index']} --tclass={facts['traffic_class']}"
    return words


def _pair_up(ports: list[Json]) -> list[Rail]:
    ends: dict[int, list[Json]] = {}
    for port in sorted(ports, key=lambda port: int(port["facts"]["capture:rank"])):
        if port["state"] == "ok":
            ends.setdefault(port["rail"], []).append(port)
    return [Rail(pair) for _, pair in sorted(ends.items()) if len(pair) == 2]


def check_request(path: Path, hosts: list[Host], sweep_words: list[str]) -> None:
    if len(hosts) != 2:
        raise LaunchError(f"--prove takes exactly two hosts, not {len(hosts)}")
    for word in sweep_words:
        if word.partition("=")[0] in OWN_OPTIONS:
            raise LaunchError(f"leave out {word}: --prove runs RDMA sweeps of its own")
    if path.exists() or not os.access(path.parent, os.W_OK):
        raise LaunchError(f"--prove needs a new file in a folder that it can write, not {path}")


class Launcher(NamedTuple):
    """This very command, less --prove and --rounds."""

    command: list[str]
    environment: dict[str, str]

    def __call__(self, *words: str) -> Json:
        command = [*self.command, "--json", *words]
        printed, said = _output_of(command, self.environment, LONGEST_SWEEP)
        try:
            result: Json = json.loads(printed)
        except ValueError as error:
            relay(said, sys.stderr)
            raise LaunchError("fabsweep gave no result") from error
        return result


@dataclass
class Proof:
    launch: Launcher
    mpirun: Mpirun
    hosts: list[Host]
    slurm: Slurm
    scratch: Path

    def run(self, path: Path, rounds: int, version: str) -> int:
        """Returns the exit code."""
        check = self.launch("--check", "--capture")
        saved = bundle.make(check, version)
        bundle.save(saved, path)
        say(f"saved what was read in {path}, with names and addresses replaced")
        if rounds == 0:
            return 0
        rails = _pair_up(check["ports"])
        for number in range(rounds if rails else 0):
            say(f"round {number + 1} of {rounds}")
            self._compare(rails, self._sweep(path.parent))
        saved["comparison"] = [{"rail": r.ends[0]["rail"], "gbps": r.rounds} for r in rails]
        bundle.save(saved, path)
        heading = f"Source: {check['source']}. Both directions summed; medians of {rounds}."
        relay(heading, sys.stdout)
        none = "no rail has a usable port on both nodes; --check says why"
        relay("\n".join(map(str, rails)) or none, sys.stdout)
        return 0 if rails and all(rail.agrees for rail in rails) else EXIT_ATTENTION

    def _sweep(self, shared_folder: Path) -> dict[int, float]:
        """Each rail alone, as ib_write_bw will have it."""
        with tempfile.TemporaryDirectory(prefix=".fabsweep-", dir=shared_folder) as folder:
            database = os.path.join(folder, "sweep.db")
            self.launch("--db", database, f"--duration={WINDOW_SECONDS}", "--rails-at-once=1")
            with contextlib.closing(sqlite3.connect(database)) as connection:
                sums = "SELECT rail, sum(gbps) FROM matrix GROUP BY rail HAVING count(gbps) = 2"
                return dict(connection.execute(sums))

    def _compare(self, rails: list[Rail], ours: dict[int, float]) -> None:
        for rail in rails:
            if rail.ends[0]["rail"] not in ours:
                rail.failure = "fabsweep measured nothing there; a sweep's verdict says why"
            theirs = 0 if rail.failure else self._perftest(rail)
            if theirs:
                rail.rounds.append((ours[rail.ends[0]["rail"]], theirs))

    def _server(self, port: Json) -> str:
        """How the second host reaches the first."""
        first, second = self.hosts
        if _is_iwarp(port):
            return str(port["facts"].get("ip_address", first.address))
        if first.is_local and not second.is_local:
            return socket.gethostname()
        return str(self.slurm.addresses([first]).get(first.address, first.address))

    def _perftest(self, rail: Rail) -> float:
        program = ["/bin/sh", str(PERFTEST_SCRIPT), self._server(rail.ends[0]), str(PATIENCE)]
        for end in rail.ends:
            program += [end["device"], _perftest_options(end)]
        command = self.mpirun.command(self.hosts, self.scratch / "hosts", None, program)
        for _ in range(PERFTEST_TRIES):
            printed, said = _output_of(command, self.mpirun.environment, 2 * PATIENCE)
            result = PERFTEST_RESULT.search(printed)
            if result and float(result[1]) > 0:
                return float(result[1])
        relay(f"{printed}\n{said}", sys.stderr)
        rail.failure = "ib_write_bw gave no result; its output is above"
        return 0
