"""--release on a real API server. Each test starts with gpu3 cordoned for its rail 1."""

import json

import pytest

from clusters import Kubernetes, stand_in
from conftest import BUILD, run
from cordon_runs import HOSTS, PACED, Runs

GPU3 = HOSTS.index("gpu3")
ITS_CELLS = f"run = :run AND {GPU3} IN (src, dst)"
ITS_PORTS = f"run = :run AND node = {GPU3}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Kubernetes.start(tmp_path_factory.mktemp("kubernetes")) as server:
        yield server


@pytest.fixture
def runs(tmp_path):
    runs = Runs(tmp_path / "sweep.db")
    runs.sweep("gpu3", age=100)
    return runs


@pytest.fixture
def cluster(server, runs):
    server.reset(*HOSTS)
    server.hook("--db", runs, "--apply")
    assert server.cordoned() == {"gpu3"}
    return server


@pytest.fixture
def release(cluster, runs):
    def hook(*words, **options):
        done = cluster.hook("--db", runs, "--release", "--apply", *words, **options)
        return done.stdout + done.stderr

    return hook


def rewrite_record(cluster, change):
    record = json.loads(cluster.nodes()["gpu3"]["metadata"]["annotations"]["fabsweep/cordon"])
    text = json.dumps({**record, **change})
    cluster.kubectl("annotate", "--overwrite", "node", "gpu3", f"fabsweep/cordon={text}")


def test_what_gpu_memory_found_only_gpu_memory_clears(server, runs):
    from_gpus = "INSERT INTO settings VALUES (:run, 'memory', 'gpu')"
    runs.sql(from_gpus)
    server.reset(*HOSTS)
    server.hook("--db", runs, "--apply")
    runs.soak()
    said = server.hook("--db", runs, "--release", "--apply", expect=None)
    assert "soak it with --memory gpu" in said.stdout and server.cordoned() == {"gpu3"}
    run("fabsweep", "status", "--db", runs, expect=1)
    runs.soak()
    runs.sql(from_gpus)
    server.hook("--db", runs, "--release", "--apply")
    assert not server.cordoned()
    run("fabsweep", "status", "--db", runs)
    assert "memory" in run("fabsweep", "diff", "--db", runs, 2, 3, expect=None).stdout


def test_releases_once_after_a_clean_soak(cluster, runs, release):
    runs.soak()
    runs.counter(GPU3, "fec_corrected_bits", 1000)
    runs.counter(GPU3 + 1, "crc_errors", 1)
    before = cluster.nodes()
    assert "gpu3: would release" in cluster.hook("--db", runs, "--release").stdout
    assert cluster.nodes() == before

    assert "gpu3: released: run 2: clean on every rail for 60 s" in release()
    after = cluster.nodes()
    assert not cluster.cordoned() and "labels" not in after["gpu3"]["metadata"]
    assert list(after["gpu3"]["metadata"]["annotations"]) == ["fabsweep/history"]
    reasons = [each["reason"] for each in cluster.events(after["gpu3"])]
    assert reasons == ["FabsweepCordoned", "FabsweepReleased"]
    release()
    cluster.hook("--db", runs, "--apply", "--run=1")
    assert cluster.nodes() == after


UNCLEAN_SOAKS = [
    ({"soak": 0}, "is not a soak"),
    ({"soak": 30}, "a soak of only 30 s"),
    ({"seconds": 40}, "tested for 40 s"),
    ({"age": 600}, "began before the cordon"),
    ({"hosts": HOSTS[3:]}, "tested none of"),
    ({"source": "tcp"}, "a tcp run cannot clear it"),
    ({"gbps": 300}, "ran at 300 Gb/s, where healthy ports reach 380"),
    ({"gbps": 190, "hosts": HOSTS[2:4]}, "rail 1 rx ran at 190 Gb/s"),
]
UNCLEAN_EDITS = [
    (f"DELETE FROM cells WHERE {ITS_CELLS} AND rail = 0", "rail 0 tx was not measured"),
    (f"DELETE FROM cells WHERE run = :run AND dst = {GPU3}", "rail 1 rx was not measured"),
    (f"DELETE FROM cells WHERE {ITS_CELLS} AND step > 3", "--min-soak is 60 s"),
    (f"UPDATE cells SET flags = {PACED} WHERE run = :run", "was not measured at full"),
    (f"UPDATE cells SET status = 5 WHERE {ITS_CELLS} AND step = 9", "end as failed"),
    (f"UPDATE cells SET bytes = bytes * 0.8 WHERE {ITS_CELLS} AND rail = 0", "rail 0 tx ran at"),
    (f"UPDATE ports SET state = 'busy' WHERE {ITS_PORTS} AND rail = 0", "rail 0 was busy"),
    (f"UPDATE ports SET state = 'absent' WHERE {ITS_PORTS} AND rail = 1", "rail 1 (GUID gpu3/1)"),
    (f"UPDATE ports SET signals = 0 WHERE {ITS_PORTS}", "could not read them"),
    (f"UPDATE nodes SET state = 'unresponsive' WHERE {ITS_PORTS}", "it was unresponsive"),
    (
        f"UPDATE ports SET guid = iif(rail, 'gpu3/0', 'other') WHERE {ITS_PORTS}",
        "rail 1 (GUID gpu3/1) was not in the soak",
    ),
]
LINK_ERRORS = [
    ("crc_errors", 1, 0, "crc_errors rose by 1"),
    ("symbol_errors", 0, 1, "symbol_errors was saturated"),
    ("fec_uncorrectable", 0, 2, "fec_uncorrectable was reset"),
    ("link_flaps", 0, 3, "link_flaps was unreadable"),
]


def test_keeps_the_node_after_any_unclean_soak(cluster, runs, release):
    for options, reason in UNCLEAN_SOAKS:
        runs.soak(**options)
        assert reason in release("--accept=tcp", expect=4)
    for statement, reason in UNCLEAN_EDITS:
        runs.soak()
        runs.sql(statement)
        assert reason in release(expect=4)
    for signal, delta, state, reason in LINK_ERRORS:
        runs.soak()
        runs.counter(GPU3, signal, delta, state)
        assert reason in release(expect=4)
    runs.soak("gpu3")
    assert "the verdict has it under stragglers" in release(expect=4)
    assert cluster.cordoned() == {"gpu3"}
    runs.soak()
    assert "gpu3: released" in release()


@pytest.mark.parametrize(
    "statement",
    [
        f"UPDATE ports SET guid = 'new card' WHERE {ITS_PORTS} AND rail = 1",
        f"UPDATE ports SET guid = 'gpu3/' || (1 - rail) WHERE {ITS_PORTS}",
        "UPDATE nodes SET name = upper(name) || '.example.org' WHERE run = :run",
    ],
    ids=["replaced card", "renumbered rails", "other spelling"],
)
def test_releases_after_a_repair_changed_names(cluster, runs, release, statement):
    runs.soak()
    runs.sql(statement)
    release()
    assert not cluster.cordoned()


def test_a_bad_partner_is_not_held_against_the_node(cluster, runs, release):
    runs.soak("gpu5", seconds=20, soak=20)
    runs.sql(
        "UPDATE cells SET status = 3, bytes = NULL WHERE run = :run AND rail AND 4 IN (src, dst)"
    )
    release("--min-soak=20s")
    assert not cluster.cordoned()


def test_a_node_that_corrupted_data_needs_a_verified_soak(cluster, runs, release):
    rewrite_record(cluster, {"findings": [{"kind": "corrupting"}]})
    runs.soak()
    runs.sql("UPDATE cells SET flags = 0 WHERE run = :run")
    assert "was not verified" in release(expect=4)


def test_a_later_run_overrules_the_soak(cluster, runs, release):
    runs.soak()
    runs.soak("gpu3")
    runs.sql("UPDATE runs SET finished = 0 WHERE id = :run")
    assert "the later run 3 has it under" in release("--run=2", expect=4)
    runs.sql("UPDATE runs SET source = 'simulation' WHERE id = :run")
    assert "gpu3: released" in release("--run=2")


def test_twice_in_a_week_waits_for_a_person(cluster, runs, release):
    runs.soak(seconds=0.01)
    release("--min-soak=10ms")
    runs.sweep("gpu3")
    cluster.hook("--db", runs, "--apply")
    runs.soak()
    assert "(kubectl uncordon gpu3): it was cordoned twice in a week" in release(expect=4)
    assert cluster.cordoned() == {"gpu3"}
    rewrite_record(cluster, {"previous_at": "2020-01-01T00:00:00Z"})
    assert "gpu3: released" in release()


@pytest.mark.parametrize(
    "commands",
    [["uncordon gpu3", "cordon gpu3"], ["label node gpu3 fabsweep/cordoned-"]],
    ids=["cordoned again by a person", "label removed"],
)
def test_a_cordon_that_became_someone_elses_stays(cluster, runs, release, commands):
    for command in commands:
        cluster.kubectl(*command.split())
    runs.soak()
    assert "gpu3: left alone: someone else" in release()
    assert cluster.cordoned() == {"gpu3"}
    assert "fabsweep/cordon" not in cluster.nodes()["gpu3"]["metadata"]["annotations"]


def test_a_takeover_just_before_the_write_is_respected(tmp_path, cluster, runs, release):
    admin = cluster.as_admin()
    script = f'[[ $1 == patch ]] && {admin} uncordon gpu3 && {admin} cordon gpu3\nreal "$@"'
    runs.soak()
    assert "someone has just changed it" in release(env=stand_in(tmp_path, "kubectl", script))
    assert cluster.cordoned() == {"gpu3"}


def test_without_proof_of_ownership_it_waits_for_a_person(cluster, runs, release):
    runs.soak()
    cluster.kubectl(
        "patch", "node", "gpu3", "--type=merge", '-p={"metadata":{"managedFields":[{}]}}'
    )
    assert "managedFields do not show" in release(expect=4)
    rewrite_record(cluster, {"ports": "all"})
    assert "record is missing or damaged" in release(expect=4)
    assert cluster.cordoned() == {"gpu3"}


@pytest.mark.parametrize("fault", ["tx:3:1", "downtrained:3:0", "dead:3:1", "corrupt:3:0"])
def test_follows_the_real_planner_from_fault_to_repair(tmp_path, server, fault):
    runs = Runs(tmp_path / "planned.db")

    def simulate(*options):
        fabric = ("--nodes", 8, "--rails", 2, "--one-way-gain", 1.3, "--db", runs)
        run(BUILD / "tests" / "sim" / "fabsim", *fabric, *options)
        assert "simulated" in server.hook("--db", runs, "--apply", expect=4).stderr
        runs.sql("UPDATE runs SET source = 'rdma-hardware'")

    server.reset("gpu0", *HOSTS)
    simulate("--fault", fault, "--age", "10m")
    server.hook("--db", runs, "--apply")
    assert server.cordoned() == {"gpu3"}
    simulate("--targets", "gpu3", "--soak", "30s")
    server.hook("--db", runs, "--apply", "--release", "--min-soak=30s")
    assert not server.cordoned()
