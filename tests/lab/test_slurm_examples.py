"""examples/slurm, unedited, on a real slurmctld and slurmd. Slurm's gpuN is the host nodeN."""

import os
import re
import shlex
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from conftest import ROOT, need, run
from rig import query, steps_stored, verdict, wait_for

SCRIPT = Path(__file__).with_name("clos-lab")
EXAMPLES = ROOT / "examples" / "slurm"
RATE, SLOW_RATE = "40mbit", "10mbit"
HOOK = ("--apply", "--accept", "tcp")
SWEEP = ("--transport", "tcp", "--interface", "eth1", "--duration", "0.5", "--qps", "2")
# Far above what two shared cores add to a shaped link, and far below the fault.
SWEEP += ("--threshold", "40")
NAMES = [(f"node{number}", f"gpu{number}") for number in range(4)]


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.db = None
        foreign = ("SLURM", "SBATCH", "SALLOC", "OMPI_", "FABSWEEP_NOTIFY")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        # The lab has no sshd, and its agent takes the place of ssh.
        self.ssh = f"OMPI_MCA_plm_rsh_agent={folder / 'agent'}"
        self.environment.update([self.ssh.split("=")], CLOS=str(folder))

    def lab(self, *words, **options):
        return run(SCRIPT, *words, env=self.environment, **options)

    def __call__(self, *words, **options):
        """Runs a command on the controller's host."""
        return self.lab("on", "mgmt", *words, cwd=self.db and self.db.parent, **options).stdout

    def batch(self, script, *arguments):
        """sbatch --wait would poll ever more slowly."""
        log = self.db.with_name("job.log")
        job = self("sbatch", "--parsable", f"--output={log}", script, *arguments).strip()
        self.await_empty_queue(120)
        print(log.read_text())
        assert "JobState=COMPLETED" in self("scontrol", "show", "job", job)
        return job

    def await_empty_queue(self, seconds):
        wait_for(lambda: not self("squeue", "--noheader", "--all") or time.sleep(0.3), seconds)

    def drained(self):
        lines = self("sinfo", "--noheader", "--Node", "--states=drain", "--format=%N")
        return set(lines.split())

    def reset(self):
        self("scancel", "--user=root")
        self.await_empty_queue(60)
        for node in self.drained():
            self("scontrol", "update", f"NodeName={node}", "State=RESUME")
        self("scontrol", "update", "NodeName=gpu[0-3]", "Extra=")
        self.lab("shape", "node2", "eth1", RATE)
        wait_for(lambda: self("sinfo", "--noheader", "--format=%t").split() == ["idle"], 60)


@pytest.fixture(scope="module")
def server():
    need("slurmctld", "slurmd", "munged", "sbatch", "mpirun", "tc", root=True)
    # Unix sockets go here, so its path must be short.
    with tempfile.TemporaryDirectory(prefix="fabsweep-", dir="/var/tmp") as parent:
        cluster = Cluster(Path(parent) / "lab")
        try:
            cluster.lab("up", 1, 1, 4, RATE)
            cluster.lab(
                "slurm",
                f"Include {EXAMPLES / 'preempt.conf'}",
                # It does nothing until a test puts prolog.conf beside it.
                f"PrologSlurmctld={shutil.copy(EXAMPLES / 'prolog.sh', cluster.folder)}",
                "SchedulerParameters=batch_sched_delay=0,sched_interval=1",
            )
            yield cluster
        finally:
            cluster.lab("down")


@pytest.fixture
def cluster(server, tmp_path):
    server.db = tmp_path / "sweep.db"
    server.reset()
    yield server
    print(*(server.folder / "mgmt.log").read_text().splitlines()[-20:], sep="\n")


def names_in(db):
    return query(db, "SELECT DISTINCT node, slurm_name FROM node_list ORDER BY node")


def test_a_slow_node_goes_from_sbatch_to_drain_recheck_and_release(cluster):
    db = cluster.db
    topology = db.with_name("topology.conf")
    topology.write_text("SwitchName=leaf0 Nodes=gpu[0-3]\n")
    cluster.lab("shape", "node2", "eth1", SLOW_RATE)
    script = EXAMPLES / "sweep.sbatch"
    job = cluster.batch(script, db, *HOOK, "--", *SWEEP, "--topology", topology)
    assert names_in(db) == NAMES
    assert query(db, "SELECT DISTINCT leaf FROM node_list") == [("leaf0",)]
    assert cluster.drained() == {"gpu2"}
    assert cluster("fabsweep", "export", "--db", db, "--format", "slurm-exclude") == "gpu2\n"
    seen = cluster(EXAMPLES / "why-slow.sh", db, job, expect=1)
    assert re.search(r"\| run 1 +finding +node2 rail 0", seen), seen

    def recheck(script, expect):
        options = ("--accept", "tcp", "--min-soak", "2s", "--", *SWEEP, "--soak", "4s")
        print(cluster(EXAMPLES / script, db, "gpu2", "gpu[0-1,3]", *options, expect=expect))

    recheck("recheck-ssh.sh", expect=4)
    assert cluster.drained() == {"gpu2"}
    cluster.lab("shape", "node2", "eth1", RATE)
    recheck("recheck-reservation.sh", expect=0)
    assert not cluster.drained()
    assert not cluster("fabsweep", "export", "--db", db, "--format", "slurm-exclude")
    assert query(db, "SELECT mode FROM run_list") == [("full",), ("nodes",), ("nodes",)]
    assert names_in(db) == NAMES


def test_srun_starts_a_sweep_with_pmix(cluster):
    script = EXAMPLES / "sweep-srun.sbatch"
    cluster.batch(script, cluster.db, *HOOK, "--", *SWEEP, "--exclude", "gpu3")
    assert names_in(cluster.db) == NAMES
    assert query(cluster.db, "SELECT node FROM node_list WHERE state != 'ok'") == [("node3",)]
    assert query(cluster.db, "SELECT finished FROM run_list") == [(1,)]


@pytest.mark.parametrize("grace", [0, 60])
def test_a_preempted_sweep_blames_nobody(cluster, grace):
    """With a grace time, Slurm signals the ranks but not the batch script."""
    db = cluster.db
    cluster("scontrol", "update", "PartitionName=fabsweep", f"GraceTime={grace}")
    submit = (EXAMPLES / "sweep-idle.sh", db, *HOOK, "--", *SWEEP, "--soak", "10m")
    assert "Submitted" in cluster(*submit)
    wait_for(lambda: steps_stored(db) >= 2, 90)
    assert "has not ended" in cluster(*submit)
    assert cluster("srun", "--nodelist=gpu1", "hostname", timeout=50) == "node1\n"
    cluster.await_empty_queue(60)
    print(*(log.read_text() for log in db.parent.glob("slurm-*.out")))

    found = verdict(db)
    assert not found["coverage"]["finished"]
    assert not found["stragglers"] and not found["suspects"]
    assert query(db, "SELECT DISTINCT state FROM node_list") == [("ok",)]
    assert query(db, "SELECT DISTINCT status FROM measurements") == [("ok",)]
    assert not cluster.drained()
    assert not cluster("fabsweep", "export", "--db", db, "--format", "slurm-exclude").strip()


def test_a_host_that_never_starts_is_excluded_by_slurm_s_name(cluster):
    refusing = cluster.db.with_name("agent")
    refusing.write_text(f'#!/bin/sh\n[ "$1" != node1 ] && exec {cluster.folder / "agent"} "$@"\n')
    refusing.chmod(0o755)
    launch = ("fabsweep-launch", "--allow-run-as-root", "--mca", "plm_rsh_agent", refusing)
    cluster(*launch, "--hosts", "gpu[0-2],node3", "--", "--db", cluster.db, *SWEEP, expect=3)
    assert names_in(cluster.db) == NAMES


def test_the_prolog_keeps_a_job_off_a_slow_node(cluster):
    folder = cluster.db.parent
    settings = cluster.folder / "prolog.conf"
    settings.write_text(
        f"""source {EXAMPLES / 'prolog.conf'}
        database={cluster.db} fewest_nodes=4 hook=({shlex.join(HOOK)}) sweep=({shlex.join(SWEEP)})
        export PATH={shlex.quote(os.environ['PATH'])} {cluster.ssh} SLURM_CONF={cluster.folder}/slurm.conf
        """
    )
    log = Path(f"{cluster.db}.prolog.log")
    try:
        cluster.lab("shape", "node2", "eth1", SLOW_RATE)
        assert cluster("srun", "--nodelist=gpu2", "hostname") == "node2\n"
        assert not cluster.db.exists()
        job = cluster("sbatch", "--parsable", "--nodes=4", "--wrap=touch ran").strip()
        wait_for(lambda: "Restarts=1" in cluster("scontrol", "show", "job", job), 60)
    finally:
        settings.unlink()
        print(log.exists() and log.read_text())
    assert cluster.drained() == {"gpu2"} and not (folder / "ran").exists()
