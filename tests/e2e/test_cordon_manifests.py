"""examples/kubernetes, as far as an API server with no kubelet or MPI Operator can take it."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from clusters import EXAMPLES, Kubernetes, node, stand_in
from conftest import ROOT
from cordon_runs import HOSTS, Runs

FOLDER = EXAMPLES / "kubernetes"
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
# Stands in for the MPI Operator's definition, and so checks none of an MPIJob's own fields.
MPI_JOBS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "mpijobs.kubeflow.org"},
    "spec": {
        "group": "kubeflow.org",
        "scope": "Namespaced",
        "names": {"kind": "MPIJob", "plural": "mpijobs"},
        "versions": [
            {
                "name": "v2beta1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": ANYTHING},
            }
        ],
    },
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Kubernetes.start(tmp_path_factory.mktemp("kubernetes")) as cluster:
        cluster.create(MPI_JOBS)
        cluster.wait_until(lambda: cluster.kubectl("get", "mpijobs", expect=None).returncode == 0)
        cluster.kubectl("create", "serviceaccount", "default", "--namespace=fabsweep")
        cluster.kubectl("apply", "--validate=strict", "--filename", FOLDER / "priority.yaml")
        yield cluster


def accepted(cluster, *source, **options):
    """What the server would store."""
    check = ("create", "--dry-run=server", "--validate=strict", "--output=json")
    done = cluster.kubectl(*check, "--filename", *source, **options)
    assert not done.stderr
    return json.loads(done.stdout)


def pods_of(cluster, name):
    pods = {}
    for role, replica in accepted(cluster, FOLDER / name)["spec"]["mpiReplicaSpecs"].items():
        pod = {"apiVersion": "v1", "kind": "Pod", **replica["template"]}
        pod["metadata"] = {**pod.get("metadata", {}), "name": "pod", "namespace": "fabsweep"}
        pods[role] = accepted(cluster, "-", input=json.dumps(pod))["spec"]
    return pods


def test_the_claim_is_valid(cluster):
    assert accepted(cluster, FOLDER / "storage.yaml")["spec"]["accessModes"] == ["ReadWriteMany"]


def test_the_jobs_pods_are_valid_and_their_scripts_run_the_hook(tmp_path, cluster):
    runs = Runs(tmp_path / "sweep.db")
    sweep, recheck = pods_of(cluster, "mpijob.yaml"), pods_of(cluster, "recheck.yaml")
    for pods in (sweep, recheck):
        tolerated = {each["key"] for each in pods["Worker"]["tolerations"]}
        assert ("node.kubernetes.io/unschedulable" in tolerated) == (pods is recheck)
        assert pods["Worker"]["priority"] < 0 and pods["Worker"]["preemptionPolicy"] == "Never"

    def launch(pods, code, placed=4, **options):
        """Stands in for the operator's two files, too."""
        container = pods["Launcher"]["containers"][0]
        *shell, script = container["command"]
        (tmp_path / "hostfile").write_text("worker\n" * 4)
        (tmp_path / "discover_hosts.sh").write_text("echo worker\n" * placed)
        env = {each["name"]: each.get("value", "") for each in container["env"]}
        env.update(PLACEMENT_SECONDS="0", SWEEP_OPTIONS="--qps 2")
        env.update(stand_in(tmp_path, "fabsweep-launch", f'echo "$*" >launched; exit {code}'))
        script = re.sub("/data/|/etc/mpi/|/tmp/", "", script)
        return cluster.run(*shell, script, env=env, cwd=tmp_path, **options)

    cluster.reset(*HOSTS)
    runs.sweep("gpu3")
    assert "gpu3" not in launch(sweep, 2, expect=2).stdout
    assert "gpu3: would cordon" in launch(sweep, 1, placed=3).stdout
    assert (tmp_path / "hosts").read_text() == "worker\n" * 3
    cluster.hook("--db", runs, "--apply")
    runs.soak()
    assert "3 of 4 workers" in launch(recheck, 0, placed=3, expect=2).stdout
    assert "gpu3: released" in launch(recheck, 0).stdout
    assert (tmp_path / "launched").read_text().endswith("--nodes gpu17 --soak 90s --qps 2\n")


def test_the_schedule_starts_a_worker_on_each_usable_node(tmp_path, cluster):
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    chosen = [node(name, {"fabsweep/sweep": "true"}) for name in HOSTS[:5]]
    cluster.reset(chosen[0], *({**each, "status": ready} for each in [*chosen[1:], node("cpu")]))
    cluster.kubectl("cordon", "gpu2")
    cluster.kubectl("apply", "--validate=strict", "--filename", FOLDER / "cronjob.yaml")
    schedule = json.loads(cluster.kubectl("get", "cronjob/fabsweep", "-nfabsweep", "-ojson").stdout)
    pod = schedule["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    env = {"KUBECONFIG": cluster.account(pod["serviceAccountName"])}
    shutil.copy(FOLDER / "mpijob.yaml", tmp_path)

    job = ("mpijob/fabsweep", "--namespace=fabsweep")
    end = {"completionTime": "now", "conditions": [{"type": "Succeeded", "status": "True"}]}
    with ThreadPoolExecutor() as pool:
        script = pool.submit(cluster.run, *pod["containers"][0]["command"], env=env, cwd=tmp_path)
        finish = ("patch", *job, "--type=merge", "--patch", json.dumps({"status": end}))
        cluster.wait_until(
            lambda: script.done() or not cluster.kubectl(*finish, expect=None).returncode
        )
        script.result()
    started = json.loads(cluster.kubectl("get", *job, "--output=json").stdout)
    assert started["spec"]["mpiReplicaSpecs"]["Worker"]["replicas"] == 3


def test_the_image_is_built_with_every_package_that_configure_asks_for():
    packages = set(re.findall(r"lib[\w-]+-dev", (ROOT / "configure.ac").read_text()))
    assert packages - set((FOLDER / "Containerfile").read_text().split()) == {"libcmocka-dev"}
