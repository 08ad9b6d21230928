"""From the command line to the exit code."""

import atexit
import json
import signal
import sys
from pathlib import Path
from typing import NoReturn, Sequence

from . import guards
from .cordon import Cordoner
from .errors import ClusterError, HookError, Interrupted
from .judge import Judge
from .kubernetes import Kubernetes
from .node_map import read_node_map
from .notify import Webhook
from .options import Options, parse
from .release import Releaser
from .report import Report, complain, drop_unwritten_output, say
from .slurm import Slurm

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def interrupt(number: int, _: object) -> NoReturn:
    raise Interrupted(f"interrupted by {signal.Signals(number).name}")


def act(options: Options, judge: Judge, report: Report) -> None:
    node_map = read_node_map(options.node_map) if options.node_map is not None else {}
    run = judge.run()
    report.verdict = run.verdict
    guards.check_run(run, options)
    cluster = Slurm(options.timeout) if options.slurm else Kubernetes(options.timeout)
    if options.release:
        Releaser(judge, run, cluster, report).act(node_map)
    else:
        Cordoner(run, cluster, report).act(node_map)


def main(arguments: Sequence[str], programs: Path, version: str) -> int:
    atexit.register(drop_unwritten_output)
    try:
        options = parse(arguments, version)
        webhook = Webhook(options.notify, options) if options.notify else None
    except HookError as error:
        complain(str(error))
        return error.exit_code

    report, judge = Report(options), Judge(options, programs)
    for number in STOP_SIGNALS:
        signal.signal(number, interrupt)
    try:
        act(options, judge, report)
    except HookError as error:
        report.fail(error)
    except Interrupted as error:
        report.fail(ClusterError(str(error)))
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)

    report.tell(report.conclusion())
    if webhook:
        webhook.notify(report, judge)
    if options.json:
        say(sys.stdout, json.dumps(report.to_json()))
    return report.exit_code
