"""What was and was not done, told as it happens and kept for JSON."""

import contextlib
import os
import sys
from dataclasses import asdict, dataclass
from typing import Any, Dict, List, Optional, TextIO

from .errors import ClusterError, HookError, Refused
from .judge import Document
from .options import Options

OUTCOMES = {0: "done", 2: "error", 4: "refused", 5: "failed"}
EXIT_CODES = {
    "kept": Refused.exit_code,
    "failed": ClusterError.exit_code,
    "unknown": ClusterError.exit_code,
}


@dataclass(frozen=True)
class Entry:
    node: str
    result: str  # done, planned, skipped, kept, failed or unknown
    message: str


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def say(stream: Optional[TextIO], line: str) -> None:
    """A closed output, which is None or fails, must not stop the hook between two changes."""
    if stream is None:
        return
    text = printable(line).encode(stream.encoding, "backslashreplace").decode(stream.encoding)
    with contextlib.suppress(OSError):
        print(text, file=stream, flush=True)


def drop_unwritten_output() -> None:
    """Python would try it again as it exits, complain, and change the exit code."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def complain(message: str) -> None:
    say(sys.stderr, f"fabsweep-cordon: {message}")


class Report:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.verdict: Optional[Document] = None
        self.entries: List[Entry] = []
        self.errors: List[str] = []
        self.warnings: List[str] = []
        self.exit_code = 0

    def tell(self, line: str) -> None:
        if not self.options.json:
            say(sys.stdout, line)

    def add(self, node: str, result: str, message: str) -> None:
        self.entries.append(Entry(node, result, message))
        self.exit_code = max(self.exit_code, EXIT_CODES.get(result, 0))
        self.tell(f"{node}: {message}")

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        complain(message)

    def fail(self, error: HookError) -> None:
        self.errors.append(f"refused: {error}" if isinstance(error, Refused) else str(error))
        self.exit_code = max(self.exit_code, error.exit_code)
        complain(self.errors[-1])

    def conclusion(self) -> str:
        results = [entry.result for entry in self.entries]
        if not self.options.apply:
            hint = "; add --apply to do this" if "planned" in results else ""
            return f"Dry run: nothing was changed{hint}."
        if "done" not in results and "unknown" not in results:
            return "Nothing was changed."
        counts = ", ".join(f"{results.count(each)} {each}" for each in dict.fromkeys(results))
        return f"Nodes: {counts}."

    def to_json(self) -> Dict[str, Any]:
        return {
            "format": 1,
            "action": "release" if self.options.release else "cordon",
            "scheduler": "slurm" if self.options.slurm else "kubernetes",
            "apply": self.options.apply,
            "outcome": OUTCOMES[self.exit_code],
            "errors": self.errors,
            "warnings": self.warnings,
            "nodes": [asdict(entry) for entry in self.entries],
            "verdict": self.verdict,
        }
