"""The command line: our own options, those for mpirun, and after -- those for fabsweep-run."""

from __future__ import annotations

import argparse
import re
from dataclasses import dataclass
from typing import NoReturn

from . import hosts, slurm
from .console import LaunchError

USAGE = """fabsweep-launch [--hostfile FILE | --hosts RANGE] [OPTIONS] [MPIRUN OPTIONS]
                       -- [FABSWEEP-RUN OPTIONS]"""
SUMMARY = """Starts fabsweep-run with one rank a host and MPI's own traffic off the fabric. Ends a
stuck mpirun, resumes without hosts that died, and exits with the verdict's code. With
no hosts given, it takes the Slurm allocation. Other options before -- go to mpirun."""
EXAMPLES = """examples:
  fabsweep-launch --hostfile hosts -- --db /shared/sweep.db
  fabsweep-launch --hosts 'gpu[001-128]' --management eth0 -- --db sweep.db --quick
  fabsweep-launch --hosts localhost,localhost -- --db try.db --transport tcp
  fabsweep-launch --hosts gpu001,gpu002 --prove /shared/bundle.json

exit codes: 0 healthy, 1 stragglers, 2 usage or set-up error, 3 needs attention.
With --check: 0 even with problems, unless --strict is given or a host is dropped (3).
With --prove: 0 if every rail agrees with ib_write_bw within 10%, else 3."""

DEFAULT_ROUNDS = 3
PROOF_OPTIONS = ("--prove", "--rounds")
MCA_OPTIONS = {"mca", "gmca", "omca", "gomca", "prtemca", "pmixmca", "gpmixmca"}
PLACEMENT_OPTIONS = {"np", "n", "c", "N", "npernode", "pernode", "map-by", "rank-by"}
PLACEMENT_OPTIONS |= {"rankfile", "rf", "app", "nolocal"}
SWEEP_OPTIONS = {"db", "transport", "duration", "quick", "resume", "check", "strict", "hca", "json"}
SYNONYMS = {"-hostfile": "--hostfile", "--machinefile": "--hostfile", "-machinefile": "--hostfile"}
SYNONYMS.update({"--host": "--hosts", "-host": "--hosts", "-H": "--hosts"})


@dataclass
class Options:
    hostfile: str | None = None
    hosts: str | None = None
    management: str | None = None
    mpirun: str = "mpirun"
    retries: int = 5
    launch_timeout: float = 90
    heartbeat_timeout: float = 30
    probe_timeout: float = 60
    snmp: str | None = None
    gnmi: str | None = None
    infiniband: bool = False

    def switch_words(self) -> list[str]:
        """How fabsweep-switches is to reach the switches. Empty if it is not."""
        for flag, listed in (("--snmp", self.snmp), ("--gnmi", self.gnmi)):
            if listed is not None:
                return [flag, listed]
        return ["--infiniband"] * self.infiniband

    prove: str | None = None
    rounds: int | None = None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LaunchError(f"{message}; see fabsweep-launch --help")


def _seconds(text: str) -> float:
    match = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]*)?)([smh]?)", text)
    seconds = float(match[1]) * {"m": 60, "h": 3600}.get(match[2], 1) if match else 0
    if seconds < 2:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time of 2 s or more, as in 90 or 5m")
    return seconds


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,4}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 9999")
    return int(text)


def _parser(version: str) -> _Parser:
    parser = _Parser(
        prog="fabsweep-launch",
        usage=USAGE,
        description=SUMMARY,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--hostfile", metavar="FILE", help="one host a line; slots are ignored")
    place.add_argument("--hosts", metavar="RANGE", help="such as gpu[001-128],gpu200")
    add = parser.add_argument
    add(
        "--management",
        metavar="IFACE|CIDR",
        help="the network for MPI's own traffic (default: the route to the hosts)",
    )
    add("--mpirun", metavar="PATH", help="the mpirun of Open MPI 4.1 or 5 (default: on PATH)")
    add("--retries", metavar="N", type=_count, help=f"most restarts (default: {Options.retries})")
    for name, default, meaning in (
        ("launch", Options.launch_timeout, "how long start-up may make no progress"),
        ("heartbeat", Options.heartbeat_timeout, "how long rank 0 may be silent"),
        ("probe", Options.probe_timeout, "how long to wait for any host to answer a probe"),
    ):
        meaning += f" (default: {default})"
        add(f"--{name}-timeout", metavar="SECONDS", type=_seconds, help=meaning)
    add(
        "--prove",
        metavar="BUNDLE",
        help="compare with ib_write_bw on two hosts, and save what was read there in this file",
    )
    add("--rounds", metavar="N", type=_count, help=f"of --prove (default: {DEFAULT_ROUNDS})")
    way_in = parser.add_mutually_exclusive_group().add_argument
    way_in("--snmp", metavar="LIST", help="take cabling and counters from these switches")
    way_in("--gnmi", metavar="LIST", help="the same by gNMI; see fabsweep-switches(1)")
    way_in("--infiniband", action="store_true", help="the same from this machine's subnet")
    add("--version", action="version", version=f"fabsweep-launch {version}")
    return parser


def option_name(word: str) -> str:
    """mpirun takes its long options with one dash or two. Empty for a word that is no option."""
    return word.lstrip("-").partition("=")[0] if word.startswith("-") else ""


def _split(words: list[str], own_names: set[str]) -> tuple[list[str], list[str]]:
    """Our own words and mpirun's. argparse would take mpirun's -host for -h."""
    own: list[str] = []
    passed: list[str] = []
    while words:
        word, name = SYNONYMS.get(words[0], words[0]), option_name(words[0])
        if not name or name in SWEEP_OPTIONS:
            raise LaunchError(f"unexpected {word!r}; the options of fabsweep-run go after --")
        takes_value = "=" not in word and words[1:] and not words[1].startswith("-")
        length = 3 if name in MCA_OPTIONS else 2 if takes_value else 1
        if length > len(words):
            raise LaunchError(f"{word} needs a name and a value")
        option, words = [word, *words[1:length]], words[length:]
        if word.partition("=")[0] in own_names:
            own += option
        elif name not in PLACEMENT_OPTIONS:
            passed += option
        elif not re.fullmatch(
            r"-+(map-by[ =](ppr:1:)?node|(N|npernode) 1|pernode)", " ".join(option)
        ):
            raise LaunchError(f"leave out {word}: fabsweep-launch places one rank on each host")
    return own, passed


def parse(words: list[str], version: str) -> tuple[Options, list[str], list[str]]:
    """Returns our options, mpirun's words and fabsweep-run's words."""
    end = words.index("--") if "--" in words else len(words)
    parser = _parser(version)
    own, passed = _split(words[:end], set(parser._option_string_actions))
    options = parser.parse_args(own, Options())
    if options.rounds is not None and options.prove is None:
        raise LaunchError("--rounds needs --prove")
    return options, passed, words[end + 1 :]


def without_proof(words: list[str]) -> list[str]:
    """The words before the --, less those that ask for a proof."""
    own = words[: words.index("--")] if "--" in words else words
    return [
        word
        for before, word in zip(["", *own], own)
        if before not in PROOF_OPTIONS and word.partition("=")[0] not in PROOF_OPTIONS
    ]


def find_hosts(options: Options) -> list[hosts.Host]:
    allocation = slurm.allocation()
    if options.hostfile is not None:
        found = hosts.from_file(options.hostfile)
    elif options.hosts is not None:
        found = hosts.from_range(options.hosts)
    elif allocation:
        found = hosts.from_range(allocation)
    else:
        raise LaunchError("give --hostfile FILE or --hosts RANGE, or run in a Slurm allocation")
    if not found:
        raise LaunchError(f"{options.hostfile or '--hosts'} names no host")
    return found
