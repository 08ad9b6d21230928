"""fabsweep-run over TCP on loopback: its modes, and what it refuses before any traffic."""

import itertools
import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from conftest import BUILD, ROOT, need, run
from standin.preload import build_preload

MPIRUN = ("mpirun", "--oversubscribe", "--allow-run-as-root", "--bind-to", "none")
MPIRUN += ("--mca", "pml", "ob1", "--mca", "btl", "self,vader")
TCP = ("--transport", "tcp", "--duration", "0.05")


def named(*names, options=(), program="fabsweep-run", prefix=()):
    """An mpirun command line with one rank for each name."""
    words = list(MPIRUN)
    for name in names:
        words += ["-np", 1, "env", *prefix, f"FABSWEEP_NODE_NAME={name}", program, *options, ":"]
    return words[:-1]


def rows(db, sql):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute(sql).fetchall()


def complaints(done):
    return [line for line in done.stderr.splitlines() if line.startswith("fabsweep-run:")]


@pytest.fixture
def db(tmp_path):
    return tmp_path / "sweep.db"


def test_the_quickstart_leaves_a_report_and_says_what_it_measured(tmp_path):
    environment = {**os.environ, "FABSWEEP_PREFIX": str(BUILD / "prefix")}
    done = run(ROOT / "examples" / "quickstart", tmp_path, env=environment)
    ((source,),) = rows(tmp_path / "sweep.db", "SELECT source FROM run_list")
    assert (source == "tcp") == ("TCP over loopback" in done.stdout)
    assert "ETA" in done.stdout and "\r" not in done.stdout
    assert (tmp_path / "report" / "index.html").stat().st_size > 0


def test_an_odd_number_of_ranks_measures_each_direction_once_on_each_rail(db):
    run(*MPIRUN, "-np", 5, "fabsweep-run", "--db", db, *TCP, "--label", "five")
    assert rows(db, "SELECT value FROM run_settings WHERE name = 'label'") == [("five",)]
    names = [f"{os.uname().nodename}:{rank}" for rank in range(5)]
    cells = rows(
        db,
        "SELECT src, dst FROM measurements WHERE phase = 'sweep' AND status = 'ok' AND gbps > 0 "
        "AND verified AND NOT one_way",
    )
    assert sorted(cells) == list(itertools.permutations(names, 2))
    assert rows(db, "SELECT source, finished FROM run_list") == [("tcp", 1)]


@pytest.mark.parametrize(
    "ranks, options, message",
    [
        (3, ("--duraton", "1"), "unknown option --duraton"),
        (3, ("--qps", "0"), "--qps takes a whole number from 1 to 32"),
        (1, TCP, "at least two ranks"),
        (3, ("--hca", "=no_such_card"), "fewer than two usable nodes"),
        (2, (*TCP, "--interface", "no-such-link"), "no interface with an IP address matches"),
        (2, (*TCP, "--db", "no/such/folder/sweep.db"), "cannot write database"),
        (2, (*TCP, "--nodes", "stranger"), "--nodes names stranger"),
        (2, (*TCP, "--resume"), "cannot write database"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2(tmp_path, ranks, options, message):
    quick_exit = ("--mca", "odls_base_sigkill_timeout", 0)
    done = run(*MPIRUN, *quick_exit, "-np", ranks, "fabsweep-run", *options, expect=2, cwd=tmp_path)
    assert len(complaints(done)) == 1 and message in complaints(done)[0]
    assert list(tmp_path.iterdir()) == []


def test_one_unusable_node_is_reported_and_the_rest_are_swept(db):
    options = ("--db", db, *TCP, "--exclude", "c", "--json")
    odd = ("-np", 1, "env", "FABSWEEP_NODE_NAME=d", "NCCL_IB_TC=lots", "fabsweep-run", *options)
    found = json.loads(run(*named("a", "b", "c", options=options), ":", *odd).stdout)
    assert [(entry["node"], entry["cause"]) for entry in found["setup"]] == [("d", "bad-option")]
    assert sorted(rows(db, "SELECT src, dst FROM matrix")) == [("a", "b"), ("b", "a")]


def test_nccl_variables_are_defaults_but_not_its_qp_count(db):
    variables = ("NCCL_IB_TC=104", "NCCL_IB_SL=5", "NCCL_IB_QPS_PER_CONNECTION=1")
    run(*named("a", "b", options=("--db", db, *TCP, "--service-level", 2), prefix=variables))
    stored = dict(rows(db, "SELECT name, value FROM run_settings"))
    assert [stored[name] for name in ("traffic-class", "service-level", "qps")] == ["104", "2", "8"]


def test_a_pod_is_recorded_under_its_kubernetes_node(db):
    words = list(MPIRUN)
    for node in ("k1", "k2"):
        pod = ("KUBERNETES_SERVICE_HOST=unused", f"NODE_NAME={node}")
        words += ["-np", 1, "env", *pod, "fabsweep-run", "--db", db, *TCP, ":"]
    run(*words[:-1])
    assert rows(db, "SELECT node, kubernetes_name FROM node_list") == [("k1", "k1"), ("k2", "k2")]


def test_ranks_of_different_versions_are_refused(tmp_path, db):
    version = run("fabsweep-run", "--version").stdout.split()[1].encode()
    other = tmp_path / "other"
    shutil.copy(shutil.which("fabsweep-run"), other)
    other.write_bytes(other.read_bytes().replace(version + b"\0", b"9" * len(version) + b"\0"))
    options = ("--db", db, *TCP)
    done = run(
        *MPIRUN, "-np", 1, "fabsweep-run", *options, ":", "-np", 1, other, *options, expect=2
    )
    assert "different fabsweep versions" in complaints(done)[0] and not db.exists()


def test_a_dry_run_predicts_the_sweep_and_stores_nothing(db):
    options = ("fabsweep-run", "--db", db, *TCP, "--max-pairs", 1)
    estimate = json.loads(run(*MPIRUN, "-np", 4, *options, "--dry-run", "--json").stdout)
    assert not db.exists()
    run(*MPIRUN, "-np", 4, *options)
    swept = rows(db, "SELECT count(DISTINCT step), count(*) FROM matrix")
    assert swept == [(estimate["steps"], estimate["cells"])] == [(6, 12)]


def test_a_soak_of_one_node_repeats_against_its_partners(db):
    options = ("--db", db, *TCP, "--nodes", "n1", "--partners", "n[2-3]", "--soak", 3)
    run(*named("n1", "n2", "n3", "n4", options=options))
    assert rows(db, "SELECT DISTINCT dst FROM matrix WHERE src = 'n1' ORDER BY 1") == [
        ("n2",),
        ("n3",),
    ]
    assert rows(db, "SELECT max(attempt) > 0 FROM matrix") == [(1,)]


@pytest.mark.parametrize("verify", ["sample", "full"])
def test_a_flipped_bit_is_put_on_the_port_that_received_it(tmp_path, db, verify):
    shim = (f"LD_PRELOAD={build_preload('flip_bit', tmp_path)}", "FLIP_RECEIVED=1", "FLIP_RANK=2")
    options = ("--db", db, *TCP, "--verify", verify, "--json")
    found = json.loads(run(*named("a", "b", "c", "d", options=options, prefix=shim)).stdout)
    blamed = [(entry["node"], entry["direction"], entry["cause"]) for entry in found["stragglers"]]
    assert blamed == [("c", "rx", "corruption")]
    assert rows(db, "SELECT DISTINCT paced FROM measurements") == [(verify == "full",)]


@pytest.mark.parametrize("cores, pinned", [("0-4095", "yes"), ("8000", "no")])
def test_a_binding_that_keeps_a_thread_from_its_port_is_warned_of(tmp_path, db, cores, pinned):
    device = tmp_path / "class" / "net" / "lo" / "device"
    device.mkdir(parents=True)
    (device / "local_cpulist").write_text(f"{cores}\n")
    done = run(*named("a", "b", options=("--db", db, *TCP, "--sysfs-root", tmp_path)))
    assert rows(db, "SELECT value FROM port_facts WHERE name = 'numa_pinned'") == [(pinned,)] * 2
    assert ("--bind-to none" in done.stdout) == (pinned == "no")


TWO_SWEEPS = """
ip link set lo up
ip link add near type veth peer name far
ip address add 192.0.2.1/24 dev near
ip link set near up
ip link set far up
until ip link show near | grep -q 'state UP'; do sleep 0.1; done
"$@" --db first.db --duration 60 >first.log &
until grep -q 'rail 0' first.log; do sleep 0.1; done
"$@" --db second.db
"""


def test_two_sweeps_cannot_take_one_port(tmp_path):
    need("unshare", "ip")
    # The first sweep ends with the process namespace, as does everything else if time runs out.
    user = () if os.geteuid() == 0 else ("--map-root-user",)
    private = ("unshare", *user, "--net", "--pid", "--kill-child", "--mount-proc")
    sweep = (*MPIRUN, "-np", 2, "fabsweep-run", "--transport", "tcp", "--interface", "near")
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    done = run(
        *private, "sh", "-ec", TWO_SWEEPS, "sh", *sweep, expect=2, cwd=tmp_path, env=environment
    )
    assert "the other sweep on this host" in complaints(done)[0]
    assert not (tmp_path / "second.db").exists()
