"""fabsweep-launch through real ssh."""

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

import pytest
from hosts import is_named, processes, wait_until
from ssh_hosts import PORT, USER, SshHosts

OPENMPI5 = os.environ.get("FABSWEEP_OPENMPI5")
LOGINS = (
    f"{{}} slots=8 port={PORT} username={USER}",
    f"{USER}@{{}} port={PORT}",
    f"{{}},8 user={USER} port = {PORT}",
)


@contextlib.contextmanager
def launched(hosts, *words, **variables):
    hostfile = hosts.folder / "hostfile"
    lines = [LOGINS[i % len(LOGINS)].format(name) for i, name in enumerate(hosts.names)]
    hostfile.write_text("\n".join(lines))
    command = [*hosts.launching.enter, "fabsweep-launch", "--hostfile", hostfile, *words]
    with open(hosts.folder / "log", "w") as log, subprocess.Popen(
        [*command, "--transport", "tcp", "--interface", "eth0", "--json"],
        stdout=subprocess.PIPE,
        stderr=log,
        env={**os.environ, "TMPDIR": str(hosts.folder / "tmp"), **variables},
    ) as launcher:
        try:
            yield launcher
        finally:
            launcher.kill()
            print((hosts.folder / "log").read_text())


def cores_of_ranks(hosts, job):
    """One look covers all hosts, since a look at each in turn can outlast the job."""
    networks, cores = {node.network for node in hosts.nodes}, {}
    while len(cores) < len(networks) and job.poll() is None:
        for pid in processes(lambda entry: is_named(entry.name, "fabsweep-run")):
            with contextlib.suppress(OSError):
                if (network := os.readlink(f"/proc/{pid}/ns/net")) in networks:
                    cores[network] = os.sched_getaffinity(pid)
        time.sleep(0.5)
    return list(cores.values())


@pytest.mark.parametrize("version, count", [(4, 80), (5, 4)])
def test_hosts_start_on_another_port_with_no_key_of_their_own_and_unpinned(
    tmp_path, version, count
):
    if version == 5 and not OPENMPI5:
        pytest.skip("FABSWEEP_OPENMPI5 names no Open MPI 5")
    mpirun = ("--mpirun", Path(OPENMPI5, "bin/mpirun")) if version == 5 else ()
    words = (*mpirun, "--allow-run-as-root", "--", "--watch", "4")
    with contextlib.closing(SshHosts(tmp_path, count)) as hosts, launched(hosts, *words) as job:
        assert cores_of_ranks(hosts, job) == [os.sched_getaffinity(0)] * count
        job.communicate(timeout=150)
        assert job.returncode == 0
        assert "checking which hosts answer" not in (tmp_path / "log").read_text()


def test_a_pod_whose_name_is_late_is_waited_for(tmp_path):
    with contextlib.closing(SshHosts(tmp_path, 3)) as hosts:
        hosts.publish(hosts.names[:2])
        words = ("--allow-run-as-root", "--", "--check")
        with launched(hosts, *words, KUBERNETES_SERVICE_HOST="10.0.0.253") as job:
            wait_until(lambda: "such as node2.lab.test" in (tmp_path / "log").read_text())
            hosts.publish(hosts.names)
            ports = json.loads(job.communicate(timeout=90)[0])["ports"]
    assert [port["node"] for port in ports] == ["node0", "node1", "node2"]
    assert job.returncode == 0
