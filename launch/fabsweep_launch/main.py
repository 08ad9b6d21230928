"""Puts the pieces together."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import sys
import tempfile
from pathlib import Path

from . import interrupt, network, switches
from .console import LaunchError, say
from .database import Database
from .hosts import Host
from .mpirun import Mpirun, allow_descriptors
from .options import DEFAULT_ROUNDS, Options, find_hosts, parse, without_proof
from .prove import Launcher, Proof, check_request
from .request import Request
from .slurm import Slurm
from .supervisor import Supervisor

EXIT_USAGE = 2


def _find_program(name: str, beside: Path) -> str:
    path = shutil.which(name, path=str(beside)) or shutil.which(name)
    if not path:
        raise LaunchError(f"cannot find {name} in {beside} or on PATH")
    return os.path.abspath(path)


def _prepare_mpirun(options: Options, words: list[str], hosts: list[Host], slurm: Slurm) -> Mpirun:
    given = None if options.management is None else network.check_management(options.management)
    slurm.prepare(hosts)
    addresses = network.resolve(hosts)
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        addresses.update(network.await_names(hosts, addresses, options.launch_timeout))
    allow_descriptors(len(hosts))
    network.mark_local(hosts, addresses)
    addresses.update(slurm.addresses([host for host in hosts if host.address not in addresses]))

    @functools.lru_cache(maxsize=None)
    def management() -> str:
        chosen = given or network.derive_management(hosts, addresses)
        say(f"MPI's own traffic uses {chosen}")
        return chosen

    return Mpirun(options.mpirun, words, management)


def _launch(words: list[str], programs: Path, version: str) -> int:
    options, mpirun_words, sweep_words = parse(words, version)
    request = Request(sweep_words)
    program = _find_program("fabsweep-run", programs)
    if request.wants_help:
        os.execv(program, [program, *sweep_words])
    database = Database(request.database, _find_program("fabsweep", programs))
    hosts = find_hosts(options)
    slurm = Slurm(hosts)
    hosts = request.without_excluded(hosts)
    if options.prove is not None:
        check_request(Path(options.prove), hosts, sweep_words)
    if len(hosts) < request.fewest_hosts:
        raise LaunchError(
            "a sweep needs two hosts or more; to try it on one, name it twice in --hosts"
        )
    environment = dict(os.environ)  # before Slurm's variables may be taken out of it
    mpirun = _prepare_mpirun(options, mpirun_words, hosts, slurm)
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fabsweep-launch-")))
        if options.prove is not None:
            itself = [sys.executable, sys.argv[0], *without_proof(words), "--", *sweep_words]
            proof = Proof(Launcher(itself, environment), mpirun, hosts, slurm, scratch)
            rounds = DEFAULT_ROUNDS if options.rounds is None else options.rounds
            return proof.run(Path(options.prove).absolute(), rounds, version)
        supervisor = Supervisor(options, request, mpirun, program, database, hosts, slurm, scratch)
        if options.switch_words():
            reader = _find_program("fabsweep-switches", programs)
            supervisor.watch = switches.Watch(reader, options.switch_words(), database, scratch)
            if cabling := stack.enter_context(supervisor.watch.running()):
                request.offer_cabling(str(cabling))
        code = supervisor.run()
    return code


def main(words: list[str], programs: Path, version: str) -> int:
    interrupt.watch()
    try:
        return _launch(words, programs, version)
    except (LaunchError, OSError) as error:
        say(str(error))
        return EXIT_USAGE
