"""
Hosts for failure tests: network and UTS namespaces under a user namespace, so no root is needed.

Host N is nodeN, at 10.0.0.(N+1) on the management network and 10.(R+1).0.(N+1) on rail R. The
launcher runs in the namespace that holds the switches, which is not one of the hosts.
"""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import need, run

LIFETIME = "900"  # of a namespace whose test was killed

# Like ssh: a new session, a clean environment, and silence from a host that is off.
AGENT = """#!/bin/sh
host={folder}/$1
shift
[ -e "$host.refuses" ] && echo "connection refused" >&2 && exit 255
[ -e "$host.slow" ] && sleep "$(cat "$host.slow")"
[ -e "$host.off" ] && exec sleep {lifetime}
exec nsenter --preserve-credentials --target "$(cat "$host")" --net --uts --mount \\
    setsid --fork --wait env -i PATH="$PATH" HOME={folder} TMPDIR={folder} sh -c "$*"
"""


def wait_until(condition, seconds=60, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def processes(matches):
    """The live processes whose folder in /proc passes the test."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if matches(entry) and (entry / "cmdline").read_bytes():
                found.append(int(entry.name))
    return found


def send(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def is_named(pid, name):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text().strip() == name


class Namespace:
    def __init__(self, *command):
        self.holder = subprocess.Popen(
            [*command, "sh", "-c", f"echo; exec sleep {LIFETIME}"], stdout=subprocess.PIPE
        )
        with self.holder.stdout as ready:
            if not ready.readline():
                pytest.skip("this user may not make namespaces")
        self.pid = self.holder.pid
        self.network = os.readlink(f"/proc/{self.pid}/ns/net")
        self.enter = ["nsenter", "--preserve-credentials", f"--target={self.pid}", "-U", "-n"]

    def sh(self, script):
        return run(*self.enter, "-u", "-m", "sh", "-ec", script).stdout

    def processes(self):
        inside = processes(lambda entry: os.readlink(entry / "ns/net") == self.network)
        return [pid for pid in inside if pid != self.pid]

    def close(self):
        send(self.processes(), signal.SIGKILL)
        self.holder.kill()
        self.holder.wait()


class Hosts:
    def __init__(self, folder, count=4, rails=1, rate="40mbit"):
        need("unshare", "nsenter", "setsid", "ip", "tc", "mpirun")
        self.folder, self.rails = folder, rails
        folder.mkdir()
        self.switches = Namespace("unshare", "--map-root-user", "--net", "--uts", "--mount")
        self.nodes = []
        bridges = (f"ip link add net{net} up type bridge" for net in range(rails + 1))
        self.switches.sh(
            f"ip link set lo up; {'; '.join(bridges)}; ip addr add 10.0.0.254/24 dev net0"
        )
        for index in range(count):
            self._add_node(index, rate)
        self.agent = folder / "agent"
        self.agent.write_text(AGENT.format(folder=folder, lifetime=LIFETIME))
        self.agent.chmod(0o755)
        self.hostfile = folder / "hostfile"
        self.hostfile.write_text("".join(f"10.0.0.{n + 1} slots=8\n" for n in range(count)))

    def _add_node(self, index, rate):
        node = Namespace(*self.switches.enter, "unshare", "--net", "--uts", "--mount")
        self.nodes.append(node)
        self._file(index).write_text(str(node.pid))
        outside, inside = [], [f"hostname node{index}", "ip link set lo up"]
        for net in range(self.rails + 1):
            cable = f"cable{index}n{net}"
            outside.append(
                f"ip link add {cable} up master net{net} type veth peer eth{net} netns {node.pid}"
            )
            inside.append(f"ip addr add 10.{net}.0.{index + 1}/24 dev eth{net}")
            inside.append(f"ip link set eth{net} up")
            if net:
                inside.append(f"tc qdisc add dev eth{net} root tbf rate {rate} burst 32k limit 4m")
        self.switches.sh("; ".join(outside))
        node.sh("; ".join(inside))

    def _file(self, index, suffix=""):
        return self.folder / f"10.0.0.{index + 1}{suffix}"

    @property
    def launcher(self):
        return [
            *(*self.switches.enter, "fabsweep-launch", "--hostfile", self.hostfile),
            *("--allow-run-as-root", "--mca", "plm_rsh_agent", self.agent),
            *("--mca", "mpi_yield_when_idle", "1"),
        ]

    def rank(self, index):
        return [pid for pid in self.nodes[index].processes() if is_named(pid, "fabsweep-run")]

    def sent_bytes(self, index, rail=0):
        lines = Path(f"/proc/{self.nodes[index].pid}/net/dev").read_text().splitlines()
        return next(int(line.split()[9]) for line in lines if f"eth{rail + 1}:" in line)

    def cut_link(self, index, rail=0):
        """Beyond the port, which stays up."""
        self.switches.sh(f"ip link set cable{index}n{rail + 1} nomaster")

    def port_down(self, index, rail=0):
        self.nodes[index].sh(f"ip link set eth{rail + 1} down")

    def kill_rank(self, index):
        send(self.rank(index), signal.SIGKILL)

    def refuse_logins(self, index):
        self._file(index, ".refuses").touch()

    def delay_logins(self, index, seconds):
        self._file(index, ".slow").write_text(str(seconds))

    def freeze(self, index):
        self._file(index, ".off").touch()
        send(self.nodes[index].processes(), signal.SIGSTOP)
        for net in range(self.rails + 1):
            self.switches.sh(f"ip link set cable{index}n{net} nomaster")

    def power_off(self, index):
        self.freeze(index)
        send(self.nodes[index].processes(), signal.SIGKILL)

    def close(self):
        for namespace in [*self.nodes, self.switches]:
            namespace.close()
