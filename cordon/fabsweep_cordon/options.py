"""The command line."""

import argparse
import math
import os
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import FrozenSet, NoReturn, Optional, Sequence

from .errors import BadInput

ACCEPTABLE = ("imported", "tcp")
SECONDS_IN = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
EXAMPLES = """\
examples:
  fabsweep-cordon --db sweep.db                     show what would be cordoned
  fabsweep-cordon --db sweep.db --apply             cordon it
  fabsweep-cordon --db sweep.db --slurm --apply     drain it in Slurm
  fabsweep-cordon --db sweep.db --release --apply   return nodes after a clean soak

exit codes: 0 done, 2 usage or input error, 4 refused by a guard, 5 an action failed"""


@dataclass(frozen=True)
class Share:
    """A number of nodes, or a percentage of the cluster."""

    amount: Fraction
    percent: bool

    def of(self, cluster_size: int) -> int:
        if self.percent and self.amount:
            return max(1, math.floor(self.amount * cluster_size / 100))
        return int(self.amount)


@dataclass(frozen=True)
class Options:
    db: str
    run: Optional[str]
    apply: bool
    release: bool
    slurm: bool
    json: bool
    accept: FrozenSet[str]
    max_age: float
    max_nodes: int
    max_total: Share
    min_soak: float
    node_map: Optional[str]
    notify: Optional[str]
    notify_state: Optional[str]
    timeout: float
    threshold: Optional[str]
    topology: Optional[str]


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # After a mistyped flag, argparse would repeat the webhook's URL.
        raise BadInput(re.sub(r"\w+://\S+", "URL", message) + "; see --help")


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def seconds(text: str) -> float:
    match = re.fullmatch(r"([0-9]{0,6}\.?[0-9]{1,6})(ms|s|m|h|d|)", text)
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time above zero, such as 90s or 2h")
    return float(match[1]) * SECONDS_IN[match[2]]


def deadline(text: str) -> float:
    if seconds(text) > SECONDS_IN["d"]:
        raise argparse.ArgumentTypeError(f"{text!r} is more than a day")
    return seconds(text)


def share(text: str) -> Share:
    if not text.endswith("%"):
        return Share(Fraction(count(text)), percent=False)
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,6})?%", text) or Fraction(text[:-1]) > 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage from 0% to 100%")
    return Share(Fraction(text[:-1]), percent=True)


def source_list(text: str) -> Sequence[str]:
    words = [word.strip().lower() for word in text.split(",")]
    for word in words:
        if word not in ACCEPTABLE:
            raise argparse.ArgumentTypeError(f"{word!r} cannot be accepted, only imported and tcp")
    return words


def build_parser(version: str) -> Parser:
    parser = Parser(
        prog="fabsweep-cordon",
        usage="%(prog)s --db FILE [--apply] [OPTIONS]",
        description="Cordons a run's stragglers in Kubernetes, or drains them in Slurm.\n"
        "Changes nothing without --apply. Honours KUBECONFIG and SLURM_CONF.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--version", action="version", version=f"%(prog)s {version}")
    add("--db", metavar="FILE", required=True, help="the sweep's database")
    add("--run", metavar="ID", help="the run to act on, or its label (default: the newest)")
    add("--apply", action="store_true", help="make the changes")
    add("--release", action="store_true", help="undo the hook's own cordons after a clean soak")
    add("--slurm", action="store_true", help="use scontrol instead of kubectl")
    add("--node-map", metavar="FILE", help="lines of HOST NODE, where the names differ")
    add("--timeout", metavar="TIME", type=deadline, default="60s", help="for each request (60s)")

    add = parser.add_argument_group("guards").add_argument
    add("--accept", metavar="LIST", type=source_list, action="extend", help="imported, tcp or both")
    add("--max-age", metavar="TIME", type=seconds, default="1h", help="of the measurement (1h)")
    add("--max-nodes", metavar="N", type=count, default="3", help="new cordons a run (3)")
    add("--max-total", metavar="N|P%", type=share, default="5%", help="own cordons in all (5%%)")
    add("--min-soak", metavar="TIME", type=seconds, default="60s", help="for --release (60s)")

    add = parser.add_argument_group("verdict").add_argument
    add("--threshold", metavar="PERCENT", help="passed to fabsweep verdict")
    add("--topology", metavar="FILE", help="passed to fabsweep verdict")

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the outcome as JSON")
    add("--notify", metavar="URL", help="post changes and refusals ($FABSWEEP_NOTIFY_URL)")
    add("--notify-state", metavar="FILE", help="remembers what was posted (DB.notified)")
    return parser


def parse(arguments: Sequence[str], version: str) -> Options:
    values = vars(build_parser(version).parse_args(arguments))
    values["accept"] = frozenset(values["accept"] or ())
    values["notify"] = values["notify"] or os.environ.get("FABSWEEP_NOTIFY_URL", "").strip() or None
    return Options(**values)
