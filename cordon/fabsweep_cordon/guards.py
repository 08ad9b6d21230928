"""Reasons to refuse a whole run."""

import time
from typing import Collection, Sequence

from .cluster import Holder, Node
from .errors import Refused
from .judge import Run
from .names import listed
from .options import Options

CLOCK_SKEW = 60


def span(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.4g} s"


def check_age(what: str, measured_at: float, options: Options) -> None:
    age = time.time() - measured_at
    if age < -CLOCK_SKEW:
        raise Refused(f"{what} was measured {span(-age)} in the future; check the clocks")
    if age > options.max_age:
        raise Refused(
            f"{what} is stale: it was measured {span(age)} ago, and --max-age is "
            f"{span(options.max_age)}; sweep again"
        )


def check_run(run: Run, options: Options) -> None:
    if run.objection:
        raise Refused(run.objection)
    check_age(f"run {run.id}", run.measured_at, options)


def check_new_cordons(new: Collection[str], options: Options) -> None:
    if len(new) > options.max_nodes:
        raise Refused(
            f"{len(new)} more out of service ({listed(new)}) would pass --max-nodes "
            f"{options.max_nodes}; many at once often share a switch or a setting"
        )


def check_total_cordons(new: Collection[str], nodes: Sequence[Node], options: Options) -> None:
    held = [node.name for node in nodes if node.holder is Holder.HOOK]
    limit = options.max_total.of(len(nodes))
    if new and len(held) + len(new) > limit:
        raise Refused(
            f"{len(new)} more out of service ({listed(new)}) and the {len(held)} that fabsweep "
            f"holds{f' ({listed(held)})' if held else ''} would pass --max-total, which allows "
            f"{limit} of these {len(nodes)} nodes; release some, or raise it"
        )
