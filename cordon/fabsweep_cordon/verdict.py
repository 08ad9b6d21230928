"""Findings, as `fabsweep verdict --json` gives them."""

import json
import os
import shutil
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Collection, Dict, List, Optional

from .command import CommandFailed, output_of
from .database import Port
from .errors import BadInput
from .options import Options

FORMAT = 1
TIMEOUT = 900
VERDICT_CODES = (0, 1, 3)
TROUBLE = ("stragglers", "suspects", "fabric", "setup")  # the lists that change the status
DOUBTFUL_NOTES = ("transient", "flapping")
CORRUPTING = "corrupting"


@dataclass(frozen=True)
class Finding:
    list_name: str
    host: Optional[str]
    # The rest are named as in the JSON.
    rail: Optional[int]
    direction: Optional[str]
    kind: Optional[str]
    cause: Optional[str]
    summary: Optional[str]
    part: Optional[str]
    gbps: Optional[float]
    baseline_gbps: Optional[float]
    peer: Optional[str]
    members: List[str]

    def blames(self, port: Port) -> bool:
        return self.host == port.host and self.rail in (None, port.rail)

    def __str__(self) -> str:
        place = "all rails" if self.rail is None else f"rail {self.rail}"
        way = "tx and rx" if self.direction == "both" else self.direction
        text = " ".join(word for word in (place, way, self.kind) if word)
        if self.gbps is not None and self.baseline_gbps is not None:
            text += f", {self.gbps:.4g} against {self.baseline_gbps:.4g} Gb/s"
        return f"{text} ({self.cause})" if self.cause else text


class Verdict:
    def __init__(self, document: Dict[str, Any]) -> None:
        self.document = document
        self.run_id = int(document["run"])
        self.threshold = float(document["threshold"])
        keys = [field.name for field in fields(Finding)[2:]]
        self.findings = [
            Finding(name, entry["node"], *(entry[key] for key in keys))
            for name in (*TROUBLE, "notes")
            for entry in document[name]
        ]
        self.stragglers = [each for each in self.findings if each.list_name == "stragglers"]
        self.trouble = [each for each in self.findings if each.list_name in TROUBLE]

    def doubts(self, hosts: Collection[str]) -> List[Finding]:
        """What speaks against these hosts. Most notes, such as newer firmware, do not."""
        return [
            finding
            for finding in self.findings
            if (finding.list_name in TROUBLE or finding.kind in DOUBTFUL_NOTES)
            and any(host in hosts for host in (finding.host, finding.peer, *finding.members))
        ]

    def is_slow(self, gbps: float, baseline_gbps: float) -> bool:
        return gbps <= baseline_gbps * (1 - self.threshold / 100)


class Judge:
    """Asks the `fabsweep` beside the hook, else the one on PATH, once for each run."""

    def __init__(self, options: Options, programs: Path) -> None:
        program = shutil.which("fabsweep", path=str(programs)) or "fabsweep"
        self.command = [program, "verdict", "--json", "--db", os.path.abspath(options.db)]
        if options.threshold is not None:
            self.command += ["--threshold", options.threshold]
        if options.topology is not None:
            self.command += ["--topology", os.path.abspath(options.topology)]
        self.verdicts: Dict[Optional[int], Verdict] = {}

    def verdict(self, run_id: Optional[int]) -> Verdict:
        if run_id not in self.verdicts:
            self.verdicts[run_id] = self.ask([] if run_id is None else ["--run", str(run_id)])
        return self.verdicts[run_id]

    def ask(self, arguments: List[str]) -> Verdict:
        try:
            text = output_of(self.command + arguments, TIMEOUT, good_codes=VERDICT_CODES)
            document = json.loads(text)
            if document["format"] != FORMAT:
                raise ValueError(f"format {document['format']}")
            return Verdict(document)
        except CommandFailed as error:
            raise BadInput(str(error)) from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BadInput(
                f"cannot read the verdict ({error}); install fabsweep and this hook together"
            ) from None
