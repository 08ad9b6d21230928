"""Asks `fabsweep`, which does all the judging."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple, TypeVar

from .command import CommandFailed, output_of
from .errors import BadInput
from .names import Host
from .options import Options
from .record import RecordedPort, recorded_port

FORMAT = 1
TIMEOUT = 900
VERDICT_CODES = (0, 1, 3)
TROUBLE = ("stragglers", "suspects", "fabric", "setup")  # the lists that change the status

Document = Dict[str, Any]
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Straggler:
    host: str
    brief: str
    cleared_by: Optional[int]  # a later run
    finding: Document


@dataclass(frozen=True)
class Soak:
    """What the run showed of one held node."""

    faults: List[str]
    reason: str  # to release it, if there is no fault


def host_of(entry: Document) -> Host:
    addresses = tuple((entry["addresses"] or "").split())
    return Host(entry["name"], entry["kubernetes_name"], addresses, entry["slurm_name"])


class Run:
    """The run to act on, as `fabsweep assess` describes it."""

    def __init__(self, document: Document) -> None:
        self.verdict: Document = document["verdict"]
        self.id = int(self.verdict["run"])
        self.source = str(self.verdict["source"])
        self.objection: Optional[str] = document["objection"]
        self.measured_at: float = document["measured_ms"] / 1000
        self.soak_seconds: float = document["soak_ms"] / 1000
        self.hosts = [host_of(entry) for entry in document["hosts"]]
        self.ports: Dict[str, List[RecordedPort]] = {
            entry["name"]: [recorded_port(port) for port in entry["ports"]]
            for entry in document["hosts"]
        }
        self.last_measured: Dict[str, float] = {
            entry["name"]: entry["measured_ms"] / 1000
            for entry in document["hosts"]
            if entry["measured_ms"] is not None
        }
        self.stragglers = [
            Straggler(finding["node"], entry["brief"], entry["cleared_by"], finding)
            for finding, entry in zip(self.verdict["stragglers"], document["stragglers"])
        ]
        self.later_runs: List[Tuple[int, List[Host]]] = [
            (later["run"], [host_of(entry) for entry in later["hosts"]])
            for later in document["later_runs"]
        ]


class Judge:
    """The `fabsweep` beside the hook, else the one on PATH."""

    def __init__(self, options: Options, programs: Path) -> None:
        self.program = shutil.which("fabsweep", path=str(programs)) or "fabsweep"
        self.options = options
        # A run may have been made with --baseline mean, which blames healthy ports.
        self.common = ["--db", os.path.abspath(options.db), "--baseline", "robust"]
        if options.threshold is not None:
            self.common += ["--threshold", options.threshold]
        if options.topology is not None:
            self.common += ["--topology", os.path.abspath(options.topology)]

    def run(self) -> Run:
        arguments = [f"--accept-{word}" for word in sorted(self.options.accept)]
        if self.options.run is not None:
            arguments.append(f"--run={self.options.run}")
        return self.ask(["assess", *arguments], Run)

    def soaks(self, run: Run, request: Document) -> List[Soak]:
        return self.ask(
            ["assess", "--release", f"--run={run.id}"],
            lambda answer: [Soak(each["faults"], each["reason"]) for each in answer["nodes"]],
            json.dumps(request),
        )

    def standing(self) -> Document:
        """The faults that stand across runs."""
        keys = ("status", *TROUBLE, "coverage")
        return self.ask(["status", "--json"], lambda answer: {key: answer[key] for key in keys})

    def ask(
        self, arguments: Sequence[str], read: Callable[[Document], Answer], stdin: str = ""
    ) -> Answer:
        command = [self.program, *arguments, *self.common]
        try:
            document = json.loads(output_of(command, TIMEOUT, stdin, VERDICT_CODES))
            if document["format"] != FORMAT:
                raise ValueError(f"format {document['format']}")
            return read(document)
        except CommandFailed as error:
            raise BadInput(str(error)) from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BadInput(
                f"cannot read the verdict ({error}); install fabsweep and this hook together"
            ) from None
