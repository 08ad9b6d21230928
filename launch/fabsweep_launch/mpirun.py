"""Builds the command for Open MPI 4.1 or 5, adding only what the user has not set."""

from __future__ import annotations

import os
import re
import resource
import shutil
import socket
import subprocess
from collections import Counter
from pathlib import Path
from typing import Callable

from .console import LaunchError, say
from .hosts import Host
from .options import MCA_OPTIONS, option_name

RANK_SCRIPT = Path(__file__).resolve().with_name("rank.sh")
FORWARDED_PREFIXES = ("NCCL_IB_", "NCCL_CONF_FILE", "NCCL_TOPO_FILE", "FABSWEEP_")
NODE_NAME_VARIABLES = ("FABSWEEP_NODE_NAME", "FABSWEEP_SLURM_NAME", "K8S_NODE_NAME", "NODE_NAME")
SECRETS = ("FABSWEEP_NOTIFY_URL", "FABSWEEP_M_KEY")  # no rank's business
VERSION_SECONDS = 60
SPARE_DESCRIPTORS = 1024
DESCRIPTORS_PER_RANK = 8  # a socket for a remote one; pipes too for a local one

# Everything else opens the RDMA devices, which may be what is broken.
OFF_THE_FABRIC = {"pml": "ob1", "btl": "tcp,self", "coll": "^hcoll,ucc", "osc": "^ucx"}


def _major_version(path: str) -> int:
    try:
        text = subprocess.run(
            [path, "--version"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=VERSION_SECONDS,
        ).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LaunchError(f"cannot run {path}: {error}") from error
    match = re.search(r"\(Open ?(?:MPI|RTE)\) ([0-9]+)", text)
    if not match or int(match[1]) < 4:
        said = text.strip().partition("\n")[0]
        raise LaunchError(f"{path} is not Open MPI 4.1 or 5 (it says {said!r}); give --mpirun")
    return int(match[1])


def _values_of(words: list[str], names: set[str]) -> list[str]:
    return [value for word, value in zip(words, words[1:]) if option_name(word) in names]


def _site_exclusions(mpirun: str) -> set[str]:
    """Open MPI refuses a list of interfaces to include if a file lists some to exclude."""
    prefix = Path(mpirun).resolve().parent.parent
    files = [
        Path(os.path.expanduser("~/.openmpi/mca-params.conf")),
        Path(
            "/etc/openmpi" if prefix == Path("/usr") else prefix / "etc", "openmpi-mca-params.conf"
        ),
    ]
    found: set[str] = set()
    for file in files:
        if os.access(file, os.R_OK):
            text = file.read_text(errors="replace")
            found.update(re.findall(r"^\s*(\w+_if_exclude)\s*=", text, re.MULTILINE))
    return found


def allow_descriptors(ranks: int) -> None:
    """For mpirun to inherit. No more than it needs, as it closes every one before each ssh."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = min(SPARE_DESCRIPTORS + DESCRIPTORS_PER_RANK * ranks, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


class Mpirun:
    def __init__(self, program: str, words: list[str], management: Callable[[], str]) -> None:
        path = shutil.which(program)
        if not path:
            raise LaunchError(f"cannot find {program}; install Open MPI, or give --mpirun PATH")
        self._major = _major_version(path)
        # Called by a full path, mpirun also looks there on the other hosts.
        self._words = [os.path.abspath(path) if os.sep in program else program, *words]
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if name not in (*NODE_NAME_VARIABLES, *SECRETS)
        }
        exported = {value.partition("=")[0] for value in _values_of(words, {"x"})}
        self._set_by_user = set(_values_of(words, MCA_OPTIONS)) | {
            name[len("OMPI_MCA_") :]
            for name in exported | set(self.environment)
            if name.startswith(("OMPI_MCA_", "PRTE_MCA_"))
        }
        if not any(option_name(word) == "bind-to" for word in words):
            self._words += ["--bind-to", "none"]  # each port's thread picks its own NUMA node
        for name, value in OFF_THE_FABRIC.items():
            self._words += self._default(name, value)
        # Past 64 hosts they would otherwise log in to each other, which many sites forbid.
        self._words += self._runtime_default("plm_rsh_no_tree_spawn", "plm_ssh_no_tree_spawn")
        self._confine(management, _site_exclusions(path))
        for name in sorted(set(self.environment) - exported):
            if name.startswith(FORWARDED_PREFIXES):
                self._words += ["-x", name]

    def _default(self, name: str, value: str) -> list[str]:
        return [] if name in self._set_by_user else ["--mca", name, value]

    def _runtime_default(self, name_in_4: str, name_in_5: str) -> list[str]:
        """Turns on a switch of the runtime, which Open MPI 5 has renamed."""
        if {name_in_4, name_in_5} & self._set_by_user:
            return []
        return ["--prtemca", name_in_5, "1"] if self._major >= 5 else ["--mca", name_in_4, "1"]

    def _placement(self, hosts: list[Host], hostfile: Path) -> list[str]:
        """
        The sequential mapper takes all that follows a name for a list of CPUs, and me@host for
        another host. So it gets bare names, one for each rank, and reads no further. How to
        log in follows in lines of their own, which only the rest of Open MPI sees.
        """
        # Open MPI 4.1 can place a rank on its own machine only by that machine's own name.
        names = [socket.gethostname() if host.is_local else host.address for host in hosts]
        remote = [host for host in hosts if not host.is_local]
        logins = [f"{host.address} {host.login}" for host in remote if host.login]
        hostfile.write_text("".join(f"{line}\n" for line in names + logins))
        words = ["--hostfile", str(hostfile), "--map-by", "seq"]
        # A name without its domain may not resolve, as that of a pod does not.
        if any(re.search(r"\.[^0-9]", host.address) for host in remote):
            words += self._runtime_default("orte_keep_fqdn_hostnames", "prte_keep_fqdn_hostnames")
        if max(Counter(names).values()) > 1:
            words += self._default("mpi_yield_when_idle", "1")
        return words

    def _confine(self, management: Callable[[], str], site_exclusions: set[str]) -> None:
        runtime = ("--prtemca", "prte", "oob_tcp") if self._major >= 5 else ("--mca", "oob_tcp")
        for option, *layers in (("--mca", "btl_tcp"), runtime):
            names = {f"{layer}_if_{way}" for layer in layers for way in ("include", "exclude")}
            if names & self._set_by_user:
                continue
            if names & site_exclusions:
                say(f"Open MPI's own files set {min(names & site_exclusions)}, so that applies")
            else:
                self._words += [option, f"{layers[0]}_if_include", management()]

    def command(
        self, hosts: list[Host], hostfile: Path, marker: Path | None, program: list[str]
    ) -> list[str]:
        """Writes the hostfile. Rank N runs on hosts[N], under the script that reports on it."""
        ordinals = ["x" if host.ordinal is None else str(host.ordinal) for host in hosts]
        slurm_names = [host.slurm_name or "-" for host in hosts]
        slurm_names = [] if set(slurm_names) == {"-"} else slurm_names
        return [
            *self._words,
            *self._placement(hosts, hostfile),
            *("-np", str(len(hosts)), "/bin/sh", str(RANK_SCRIPT), str(marker or "-")),
            "-" if set(ordinals) == {"x"} else ",".join(ordinals),
            *(str(len(slurm_names)), *slurm_names),
            *program,
        ]
