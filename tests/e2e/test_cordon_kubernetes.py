"""Cordoning on a real API server, as the service account of examples/kubernetes/rbac.yaml."""

import json

import pytest

from clusters import Kubernetes, node, stand_in
from cordon_runs import HOSTS, Runs

SPARE = [f"cpu{number}" for number in range(52)]  # 60 nodes in all, of which 5% are three


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Kubernetes.start(tmp_path_factory.mktemp("kubernetes")) as server:
        yield server


@pytest.fixture
def cluster(server):
    server.reset(*HOSTS)
    return server


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path / "sweep.db")


@pytest.fixture
def apply(cluster, runs):
    return lambda *words, **options: cluster.hook("--db", runs, "--apply", *words, **options)


def test_cordons_marks_and_announces_once(cluster, runs, apply):
    pod = {"nodeName": "gpu3", "containers": [{"name": "job", "image": "job"}]}
    cluster.kubectl("create", "serviceaccount", "default")
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"}, "spec": pod})
    runs.sweep("gpu3")
    before = cluster.nodes()
    done = cluster.hook("--db", runs)
    assert "gpu3: would cordon" in done.stdout and not done.stderr
    assert cluster.nodes() == before

    assert "gpu3: cordoned: run 1: rail 1" in apply().stdout
    after = cluster.nodes()
    assert [name for name in HOSTS if after[name] != before[name]] == ["gpu3"]
    assert after["gpu3"]["spec"]["unschedulable"]
    assert after["gpu3"]["metadata"]["labels"] == {"fabsweep/cordoned": "true"}
    record = json.loads(after["gpu3"]["metadata"]["annotations"]["fabsweep/cordon"])
    assert (record["run"], record["findings"][0]["rail"]) == (1, 1)
    assert "cause" in record["findings"][0]
    assert [port["guid"] for port in record["ports"] if port["blamed"]] == ["gpu3/1"]

    assert "already cordoned by fabsweep" in apply().stdout
    assert cluster.nodes() == after
    assert [each["reason"] for each in cluster.events(after["gpu3"])] == ["FabsweepCordoned"]
    assert "FabsweepCordoned" in cluster.kubectl("describe", "node", "gpu3").stdout
    assert "deletionTimestamp" not in cluster.kubectl("get", "pod", "job", "-o=json").stdout


def test_the_account_can_do_no_more(cluster):
    for right in (
        "delete pods",
        "create pods --subresource=eviction",
        "delete nodes",
        "get secrets",
    ):
        assert cluster.run("kubectl", "auth", "can-i", *right.split(), expect=1).stdout == "no\n"


def test_both_caps_refuse_whole_and_count_only_what_is_new(cluster, runs, apply):
    many = [*HOSTS, *SPARE[:6]]
    cluster.reset(*HOSTS, *SPARE)
    cluster.kubectl("cordon", *SPARE[-5:])
    runs.sweep(*HOSTS[:4], hosts=many)
    assert "--max-nodes 3" in apply("--max-total", "100%", expect=4).stderr
    assert cluster.cordoned() == {*SPARE[-5:]}

    runs.sweep(*HOSTS[:2], hosts=many)
    apply()
    runs.sweep(*HOSTS[:4], hosts=many)
    assert "--max-total, which allows 3 of these 60" in apply(expect=4).stderr
    assert "--max-total" in cluster.hook("--db", runs, expect=4).stderr
    assert cluster.cordoned() == {*HOSTS[:2], *SPARE[-5:]}

    runs.sweep(*HOSTS[:3], hosts=many)
    apply("--max-nodes", "1")
    assert cluster.cordoned() == {*HOSTS[:3], *SPARE[-5:]}
    apply("--max-nodes", "0", "--max-total", "0")


def test_leaves_protected_nodes_and_other_peoples_cordons(cluster, runs, apply):
    cluster.kubectl("label", "node", "gpu1", "fabsweep/never-cordon=")
    cluster.kubectl("cordon", "gpu2")
    runs.sweep("gpu1", "gpu2")
    before = cluster.nodes()
    done = apply()
    assert "never-cordon" in done.stdout and "gpu2: left alone: someone else" in done.stdout
    assert cluster.nodes() == before


def test_does_not_overrule_a_person_with_the_same_evidence(cluster, runs, apply):
    runs.sweep("gpu3")
    apply()
    cluster.kubectl("uncordon", "gpu3")
    assert "returned to service after run 1" in apply().stdout
    assert not cluster.cordoned()
    runs.sweep("gpu3")
    apply()
    assert cluster.cordoned() == {"gpu3"}


def test_finds_nodes_by_domain_rank_address_pod_and_map(tmp_path, cluster, runs, apply):
    slow = ["GPU1", "twin:0", "twin:1", "by-address", "pod", "mapped"]
    right = {"gpu1.example.org", "twin", "ip-10-0-0-4", "under-pod", "from-map"}
    cluster.reset(*right - {"ip-10-0-0-4"}, node("ip-10-0-0-4", addresses=["10.0.0.4"]), "pod")
    runs.sweep(*slow, hosts=slow + SPARE[:14])
    runs.sql("UPDATE nodes SET addresses = '127.0.0.1 10.0.0.4' WHERE name = 'by-address'")
    runs.sql("UPDATE nodes SET kubernetes_name = 'under-pod' WHERE name = 'pod'")
    caps = ("--max-nodes", "5", "--max-total", "5")
    assert "host mapped matches no node" in apply(*caps, expect=2).stderr
    assert not cluster.cordoned()
    (tmp_path / "map").write_text("mapped from-map\n")
    apply(*caps, "--node-map", tmp_path / "map")
    assert cluster.cordoned() == right


@pytest.mark.parametrize("name", ["--all", "-lx!=y", "gpu1 gpu2", "node/gpu1", "$(touch x)"])
def test_a_hostile_name_reaches_nothing(tmp_path, cluster, runs, apply, name):
    runs.sweep(name, hosts=[*HOSTS, name])
    assert "matches no node" in apply(expect=2, cwd=tmp_path).stderr
    assert not cluster.cordoned() and not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    "rival, ours",
    [
        ("cordon gpu3", False),
        ("label node gpu3 fabsweep/never-cordon=true", False),
        ("label node gpu3 a=b", True),
    ],
)
def test_a_change_just_before_the_write_is_respected(tmp_path, cluster, runs, apply, rival, ours):
    script = f'[[ $1 == patch ]] && mkdir once && {cluster.as_admin()} {rival}\nreal "$@"'
    runs.sweep("gpu3")
    done = apply(env=stand_in(tmp_path, "kubectl", script))
    assert ("gpu3: cordoned" if ours else "gpu3: left alone") in done.stdout
    assert ("annotations" in cluster.nodes()["gpu3"]["metadata"]) == ours


def test_says_which_node_failed_and_goes_on(tmp_path, cluster, runs, apply):
    churn = f"{cluster.as_admin()} label node gpu1 --overwrite turn=$$"
    script = f'[[ $1 == patch && $* == *gpu1 ]] && {churn}\nreal "$@"'
    runs.sweep("gpu1", "gpu2")
    done = apply("--max-total=2", env=stand_in(tmp_path, "kubectl", script), expect=5)
    assert "gpu1: NOT cordoned" in done.stdout and "gpu2: cordoned" in done.stdout
    assert cluster.cordoned() == {"gpu2"}


@pytest.mark.parametrize(
    "script, code, results",
    [
        ('real "$@"; [[ $1 != patch ]]', 0, ["done", "done"]),
        (
            '[[ -e cut ]] && exit 1; real "$@"; [[ $1 != patch ]] || ! touch cut',
            5,
            ["unknown", "failed"],
        ),
        ('real "$@"; [[ $1 != patch ]] || { kill $PPID; sleep 30; }', 5, ["unknown", "failed"]),
        ('[[ $1 != create ]] && real "$@"', 5, ["done", "done"]),
    ],
    ids=["answer lost", "connection lost", "terminated", "no Event"],
)
def test_tells_what_became_of_each_write(tmp_path, cluster, runs, apply, script, code, results):
    runs.sweep("gpu1", "gpu2")
    done = apply("--max-total=2", "--json", env=stand_in(tmp_path, "kubectl", script), expect=code)
    assert [each["result"] for each in json.loads(done.stdout)["nodes"]] == results
    labelled = {name for name, item in cluster.nodes().items() if "labels" in item["metadata"]}
    assert cluster.cordoned() == labelled == {"gpu1", "gpu2" if results[1] == "done" else "gpu1"}


def test_forbidden(cluster, runs, apply):
    runs.sweep("gpu3")
    cluster.kubectl("create", "serviceaccount", "viewer", "--namespace=fabsweep")
    viewer = {"KUBECONFIG": cluster.account("viewer")}
    assert "forbidden" in apply(env=viewer, expect=5).stderr

    cluster.kubectl("create", "clusterrole", "viewer", "--verb=get,list", "--resource=nodes")
    binding = ("--clusterrole=viewer", "--serviceaccount=fabsweep:viewer")
    cluster.kubectl("create", "clusterrolebinding", "viewer", *binding)
    cluster.wait_until(
        lambda: cluster.run("kubectl", "get", "nodes", env=viewer, expect=None).stdout
    )
    assert "may not patch nodes or create events" in cluster.hook("--db", runs, env=viewer).stderr
    done = apply(env=viewer, expect=5)
    assert "gpu3: NOT cordoned" in done.stdout and "forbidden" in done.stdout
    assert not cluster.cordoned()


def test_unreachable_or_silent(tmp_path, cluster, runs, apply):
    runs.sweep("gpu3")
    nowhere = {"KUBECONFIG": cluster.kubeconfig("nowhere", "token", "https://127.0.0.1:1")}
    done = apply(env=nowhere, expect=5)
    assert "refused" in done.stderr and "gpu3: NOT cordoned" in done.stdout
    assert "could not check" in cluster.hook("--db", runs, env=nowhere).stderr
    silent = stand_in(tmp_path, "kubectl", "sleep 600")
    assert "no answer in 0.2 s" in apply("--timeout=200ms", env=silent, expect=5).stderr
