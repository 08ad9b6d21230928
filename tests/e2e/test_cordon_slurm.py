"""--slurm on a real slurmctld, and examples/slurm."""

import re
import shlex
import sys

import pytest

from clusters import EXAMPLES, Slurm, stand_in
from conftest import ROOT, need
from cordon_runs import HOSTS, Runs

REASON = "fabsweep: run 1: rail 1 tx and rx slow, 190 against 380 Gb/s"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Slurm.start(tmp_path_factory.mktemp("slurm")) as server:
        yield server


@pytest.fixture
def cluster(server):
    server.reset()
    return server


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path / "sweep.db")


@pytest.fixture
def apply(cluster, runs):
    def hook(*words, **options):
        done = cluster.hook("--db", runs, "--apply", *words, **options)
        return done.stdout + done.stderr

    return hook


def marks(cluster):
    return re.findall(r"(?:Reason|Extra)=.*", cluster.scontrol("show", "node").stdout)


def test_drains_with_the_reason_and_resumes_after_a_soak(cluster, runs, apply):
    runs.sweep("gpu3")
    assert "gpu3: would drain" in cluster.hook("--db", runs).stdout
    assert not cluster.drained()
    apply()
    assert cluster.drained() == {"gpu3": REASON}
    before = marks(cluster)
    assert "already drained by fabsweep" in apply(env={"SLURM_TIME_FORMAT": "[%s]"})
    assert marks(cluster) == before

    runs.soak("gpu3")
    assert "gpu3: stays drained" in apply("--release", expect=4)
    runs.soak()
    assert "gpu3: released" in apply("--release")
    assert not cluster.drained()


def test_twice_in_a_week_waits_for_a_person_across_a_restart(cluster, runs, apply):
    runs.sweep("gpu3")
    apply()
    runs.soak(seconds=0.01)
    apply("--release", "--min-soak=10ms")
    cluster.restart()
    runs.sweep("gpu3")
    apply()
    cluster.restart()
    runs.soak()
    assert "drained twice in a week" in apply("--release", expect=4)
    assert set(cluster.drained()) == {"gpu3"}


def test_caps(cluster, runs, apply):
    runs.sweep("gpu1", "gpu2")
    assert "--max-nodes 1" in apply("--max-nodes=1", expect=4)
    assert not cluster.drained()
    apply()
    runs.sweep("gpu3")
    assert "allows 2 of these 42 nodes" in apply(expect=4)
    assert set(cluster.drained()) == {"gpu1", "gpu2"}


@pytest.mark.parametrize("state", ["DRAIN", "DOWN", "FAIL"])
def test_other_peoples_nodes_stay_theirs(cluster, runs, apply, state):
    theirs = "fan State=IDLE [x@y]"
    cluster.scontrol("update", "NodeName=gpu1", f"State={state}", f"Reason={theirs}")
    runs.sweep("gpu1", "gpu2")
    assert "gpu1: left alone: someone else" in apply()
    cluster.scontrol("update", "NodeName=gpu2", f"State={state}", f"Reason={REASON}, and a fan")
    runs.soak()
    apply("--release")
    assert cluster.drained() == {"gpu1": theirs, "gpu2": f"{REASON}, and a fan"}


def test_does_not_resume_its_own_node_once_it_is_down(cluster, runs, apply):
    runs.sweep("gpu3")
    apply()
    cluster.scontrol("update", "NodeName=gpu3", "State=DOWN", f"Reason={REASON}")
    runs.soak()
    assert "it is also DOWN" in apply("--release", expect=4)


def test_honours_the_feature_and_finds_a_node_by_its_host_name(cluster, runs, apply):
    runs.sweep("login", "HOST9", hosts=[*HOSTS, "login", "HOST9"])
    assert "login: left alone: it has the feature fabsweep-never-cordon" in apply()
    assert set(cluster.drained()) == {"alias"}


@pytest.mark.parametrize("extra", ['{"rack":7}', "rack {7} a=b"])
def test_keeps_what_others_put_in_extra(cluster, runs, apply, extra):
    cluster.scontrol("update", "NodeName=gpu3", f"Extra={extra}", "Comment=new optic")
    runs.sweep("gpu3")
    apply()
    runs.soak()
    assert "gpu3: released" in apply("--release")
    shown = cluster.scontrol("show", "node", "gpu3").stdout
    assert f"Extra={extra.rstrip('}')}" in shown and "Comment=new optic" in shown


@pytest.mark.parametrize("name", ["gpu[1-8]", "gpu1,gpu2", "ALL", "-V", "gpu1 State=DOWN"])
def test_a_hostile_name_reaches_nothing(cluster, runs, apply, name):
    runs.sweep(name, hosts=[*HOSTS, name])
    assert "matches no node" in apply(expect=2)
    assert not cluster.drained()


def test_says_which_node_failed_and_goes_on(tmp_path, cluster, runs, apply):
    script = 'real "${@/State=DRAIN/$([[ $2 == *gpu1 ]] && echo State=RESUME || echo State=DRAIN)}"'
    runs.sweep("gpu1", "gpu2")
    text = apply(env=stand_in(tmp_path, "scontrol", script), expect=5)
    assert "gpu1: NOT drained: scontrol failed" in text and "gpu2: drained" in text
    assert set(cluster.drained()) == {"gpu2"}


def test_unreachable(cluster, runs, apply):
    runs.sweep("gpu3")
    nowhere = cluster.configuration("nowhere.conf", "SlurmctldPort=1", "MessageTimeout=1")
    assert "gpu3: NOT drained" in apply(env={"SLURM_CONF": nowhere}, expect=5)


def launcher(folder, runs, code):
    """With no slurmd nothing can be launched, so this stores a run in fabsweep-launch's place."""
    script = (
        f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r}); import cordon_runs;"
        f"runs = cordon_runs.Runs({str(runs)!r}); {code}"
    )
    command = shlex.join([sys.executable, "-B", "-c", script])
    return stand_in(folder, "fabsweep-launch", f'echo "$SLURM_JOB_ID $*" >launched; {command}')


def submitted(cluster, *arguments):
    """Held, because slurmctld starts nothing on nodes whose slurmd does not answer."""
    job = cluster.run("sbatch", "--hold", "--parsable", *arguments).stdout.strip()
    return cluster.scontrol("show", "job", job).stdout


def stand_in_for_salloc(folder):
    """The real one would wait for a slurmd. This one notes what the cluster looked like."""
    script = """(scontrol show reservation; sinfo --list-reasons) >during
        while [[ $1 == --* ]]; do shift; done
        SLURM_JOB_ID=7 exec "$@" """
    stand_in(folder, "salloc", script)


def test_the_batch_job_and_its_schedule(tmp_path, cluster, runs):
    need("sbatch")
    job = EXAMPLES / "slurm" / "sweep.sbatch"
    assert "OverSubscribe=NO" in submitted(cluster, job, runs)
    schedule = (EXAMPLES / "slurm" / "scrontab").read_text().split("\n\n")[0].splitlines()
    options = [word for line in schedule if line.startswith("#SCRON") for word in line.split()[1:]]
    assert "OverSubscribe=NO" in submitted(cluster, *options, "--wrap=true")

    cluster.run(
        job, runs, "--apply", env=launcher(tmp_path, runs, "runs.sweep('gpu3'); exit(2)"), expect=2
    )
    assert not cluster.drained()
    cluster.run(job, runs, "--apply", env=launcher(tmp_path, runs, "runs.sweep('gpu3'); exit(1)"))
    assert set(cluster.drained()) == {"gpu3"}


def test_the_recheck_over_ssh(tmp_path, cluster, runs, apply):
    stand_in_for_salloc(tmp_path)
    runs.sweep("gpu3")
    apply()
    env = launcher(tmp_path, runs, "runs.soak()")
    cluster.run(EXAMPLES / "slurm" / "recheck-ssh.sh", runs, "gpu3", "gpu[4-6]", env=env)
    assert (tmp_path / "launched").read_text().startswith("7 --hosts gpu3,gpu[4-6] --")
    assert "fabsweep:" in (tmp_path / "during").read_text()
    assert not cluster.drained()


def test_a_drain_made_during_the_recheck_stands(tmp_path, cluster, runs, apply):
    runs.sweep("gpu3")
    apply()
    stand_in_for_salloc(tmp_path)
    drain = "import os; os.system('scontrol update NodeName=gpu3 State=DRAIN Reason=fan')"
    recipe = (EXAMPLES / "slurm" / "recheck-reservation.sh", runs, "gpu3", "gpu[4-6]")
    cluster.run(*recipe, env=launcher(tmp_path, runs, f"runs.soak(); {drain}"))
    assert cluster.drained() == {"gpu3": "fan"}
    assert "No reservations" in cluster.scontrol("show", "reservation").stdout


@pytest.mark.parametrize(
    "soak, code", [("runs.soak()", 0), ("runs.soak('gpu3')", 4), ("exit(2)", 2)]
)
def test_the_recheck_in_a_reservation(tmp_path, cluster, runs, apply, soak, code):
    runs.sweep("gpu3")
    apply()
    stand_in_for_salloc(tmp_path)
    recipe = (EXAMPLES / "slurm" / "recheck-reservation.sh", runs, "gpu3", "gpu[4-6]")
    cluster.run(*recipe, env=launcher(tmp_path, runs, soak), expect=code)
    during = (tmp_path / "during").read_text()
    assert "Nodes=gpu[3-6]" in during and "State=ACTIVE" in during and "fabsweep:" not in during
    assert cluster.drained() == ({"gpu3": REASON} if code else {})
    assert "No reservations" in cluster.scontrol("show", "reservation").stdout
