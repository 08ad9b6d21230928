"""--self-test and the choice of GPU, on simulated hosts."""

import json
import os
import random
import sqlite3
from contextlib import closing

import jsonschema
import pytest
from conftest import ROOT, run
from sim.hosts_inside import Host
from standin import layouts
from standin import pcie_trees as trees
from standin.preload import build_preload

SHAPES = [trees.dgx_h100, trees.mi300x, trees.two_to_a_switch]
ACS_REDIRECT = 0x1D


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    return trees.build_gpu_stand_in(tmp_path_factory.mktemp("gpus"))["LD_LIBRARY_PATH"]


@pytest.fixture
def build(tmp_path, stand_in):
    return lambda shape=trees.dgx_h100: Host(shape(), tmp_path, stand_in)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "sweep.db"


def query(db, sql):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute(sql).fetchall()


def choices(host, db):
    """By card: its GPU, and the distance."""
    host.test("--db", db)
    rows = query(
        db,
        "SELECT device, name, value FROM port_list JOIN port_facts USING (run, node, rail) "
        "WHERE run = (SELECT max(run) FROM run_list)",
    )
    facts = {(device, name): value for device, name, value in rows}
    gpus = {device.address: name for name, device in host.devices.items()}
    return {card: (gpus[facts[card, "gpu"]], facts[card, "gpu_distance"]) for card, *_ in rows}


def one_each(distance):
    return {f"mlx5_{n}": (f"gpu{n}", distance) for n in range(8)}


def test_each_card_gets_the_gpu_on_its_switch(build, db):
    chosen = choices(build(trees.dgx_h100), db)
    assert chosen.pop("mlx5_8")[0] in ("gpu0", "gpu1", "gpu2", "gpu3")
    assert chosen.pop("mlx5_9")[0] in ("gpu4", "gpu5", "gpu6", "gpu7")
    assert chosen == one_each("PXB")
    assert choices(build(trees.mi300x), db) == one_each("PXB")
    assert choices(build(trees.two_to_a_switch), db) == one_each("PIX")


def test_a_wider_path_beats_a_nearer_one_but_not_across_sockets(build, db):
    def shape(far):
        near = trees.switch("up", trees.card(0), trees.gpu(0, built=(32.0, 8)))
        return [[[near]], [[trees.gpu(1)]]] if far else [[[near, trees.gpu(1)]]]

    assert choices(build(lambda: shape(False)), db) == {"mlx5_0": ("gpu1", "PHB")}
    assert choices(build(lambda: shape(True)), db) == {"mlx5_0": ("gpu0", "PIX")}


def test_in_a_virtual_machine_nccl_s_file_says_where_things_are(build, db, tmp_path):
    host = build(trees.cloud_vm)
    blind = choices(host, db)
    assert len({gpu for gpu, _ in blind.values()}) == 8
    assert {distance for _, distance in blind.values()} == {"PHB"}

    groups = [(f"gpu{n}", f"gpu{n + 1}", f"mlx5_{7 - n}", f"mlx5_{6 - n}") for n in (0, 2, 4, 6)]
    host.variables["NCCL_TOPO_FILE"] = file = tmp_path / "topo.xml"
    file.write_text("\ufeff<!-- saved on Windows -->\r\n" + trees.nccl_file(host.sockets, groups))
    told = choices(host, db)
    assert len(set(told.values())) == 8
    for card, (gpu, distance) in told.items():
        assert distance == "PIX" and any(card in group and gpu in group for group in groups)


@pytest.mark.parametrize(
    "text, cause",
    [
        (None, "No such file"),
        ("<system><cpu>\n</system>", "line 2: mismatched tag"),
        ('<system><cpu><pci busid="abcd:00:00.0"/></cpu></system>', "lists none of this host's"),
        ("<pci>" * 99 + "</pci>" * 99, "past the limit"),
        (" " * 2**20, "past the limit of 1 MiB"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_topology_file_is_named(build, tmp_path, text, cause):
    host = build(trees.cloud_vm)
    host.variables["NCCL_TOPO_FILE"] = file = tmp_path / "topo.xml"
    if text:
        file.write_text(text)
    said = host.run(expect=2).stderr
    assert cause in said and "topo.xml" in said


@pytest.mark.parametrize("shape", SHAPES)
def test_every_fault_is_named_or_in_the_set_and_nothing_else_is_blamed(build, shape):
    host, draw = build(shape), random.Random(1)
    healthy = host.test(expect=0)
    assert healthy["coverage"]["cells_measured"] == healthy["coverage"]["cells_possible"] >= 80
    for seed, piece in enumerate(draw.sample(host.faults(), 5)):
        host.limits = {piece: draw.choice([0, 45, 90, 180, 270])}
        found = host.test(seed=seed, expect=1)
        (finding,) = found["stragglers"]
        assert piece in host.parts(finding) and not found["suspects"], host.limits
        assert finding["ambiguous"] == (len(finding["host_parts"]) > 1)


@pytest.mark.parametrize(
    "device, change, piece, cause",
    [
        ("mlx5_2", {"trained": (32.0, 8)}, "mlx5_2", "pcie-downtrained"),
        ("up2", {"trained": (16.0, 16)}, "up2", "pcie-downtrained"),
        ("gpu2", {"trained": (32.0, 8)}, "gpu2", "gpu-path"),
        ("own2", {"acs": ACS_REDIRECT}, "via up2", "gpu-path"),
    ],
)
def test_what_the_host_shows_of_itself_narrows_the_set_to_one(build, device, change, piece, cause):
    host = build()
    vars(host.devices[device]).update(change)
    host.limits = {piece: 190}
    (finding,) = host.test(expect=1)["stragglers"]
    assert (host.parts(finding), finding["cause"]) == ({piece}, cause)


def test_a_dozing_link_and_acs_that_does_no_harm_blame_nothing(build):
    host = build()
    for n in range(8):
        host.devices[f"gpu{n}"].trained = (2.5, 16)
        host.devices[f"own{n}"].acs = ACS_REDIRECT
    host.test(expect=0)
    host.limits = {"gpu3": 190}
    (finding,) = host.test(expect=1)["stragglers"]
    assert host.parts(finding) == {"gpu3", "own3", "via up3"}


def test_without_root_acs_is_unknown_and_decides_nothing(build):
    host = build()
    host.privileged, host.limits = False, {"via up2": 190}
    host.devices["own2"].acs = ACS_REDIRECT
    (finding,) = host.test(expect=1)["stragglers"]
    assert finding["ambiguous"] and any("only root" in line for line in finding["evidence"])


def test_an_amd_gpu_whose_memory_is_taken_is_left_alone(build):
    host = build(trees.mi300x)
    host.write()
    folder = host.root / "sys/bus/pci/devices" / host.label("gpu2")
    (folder / "mem_info_vram_used").write_text(f"{50 << 30}\n")
    (finding,) = host.test(expect=3)["setup"]
    assert (finding["cause"], host.parts(finding)) == ("gpu-busy", {"gpu2"})


@pytest.mark.parametrize("pair", [{"mlx5_0", "mlx5_1"}, {"gpu2", "gpu3"}], ids=min)
def test_two_like_faults_do_not_get_their_switch_blamed_alone(build, pair):
    host = build(trees.two_to_a_switch)
    host.limits = dict.fromkeys(pair, 180)
    assert all(host.parts(finding) & pair for finding in host.test(expect=1)["stragglers"])


def test_a_passing_disturbance_blames_nothing(build):
    host = build()
    host.quirks = {"mlx5_1": "slow=2"}
    host.test(expect=0)


def test_acs_on_every_switch_needs_attention_and_drains_nothing(build):
    host = build()
    for n in range(8):
        host.devices[f"own{n}"].acs = ACS_REDIRECT
        host.limits[f"via up{n}"] = 170
    found = host.test(expect=3)
    assert sorted(host.parts(each).pop() for each in found["suspects"]) == sorted(host.limits)


def test_like_nodes_show_what_a_node_alone_cannot_and_excuse_its_design(build, db):
    host = build()
    for name in ("a", "b"):
        host.test("--db", db, name=name, expect=0)
    host.limits = {"socket1": 120}
    host.test(expect=0)
    (finding,) = host.test("--db", db, name="c", expect=1)["stragglers"]
    assert host.parts(finding) == {"socket0", "socket1"} and "like nodes" in finding["summary"]
    build(trees.mi300x).test("--db", db, name="of-another-kind", expect=0)

    host.limits = {"up5": 250}
    codes = [host.run("--db", db.with_name("odd.db"), name=name).returncode for name in "abc"]
    assert codes == [1, 1, 0]


@pytest.mark.parametrize(
    "words, quirks, cause",
    [
        ({"gpu1": "busy"}, {}, "gpu-busy"),
        ({"gpu1": "busy=unseen"}, {}, "gpu-busy"),
        ({"gpu1": "exclusive"}, {}, "gpu-busy"),
        ({"gpu1": "hidden"}, {}, "gpu-hidden"),
        ({}, {"gpu1": "refused"}, "no-gpudirect"),
        ({}, {"mlx5_1": "down"}, "port-down"),
    ],
)
def test_could_not_test_is_neither_healthy_nor_a_straggler(build, words, quirks, cause):
    host = build()
    host.gpu_words, host.quirks = words, quirks
    if cause == "gpu-busy":
        host.limits = {"numa1": 200}
    assert [finding["cause"] for finding in host.test(expect=3)["setup"]] == [cause]


def test_nvidia_s_own_stub_loads_and_is_called_what_it_is(build, makers, tmp_path):
    host = build()
    for name in ("libcuda.so", "libnvidia-ml.so"):
        (tmp_path / f"{name}.1").symlink_to(next(makers.glob(f"targets/*/lib/stubs/{name}")))
    host.variables["LD_LIBRARY_PATH"] = tmp_path
    done = host.run("--json", expect=3)
    (finding,) = json.loads(done.stdout[done.stdout.index("{") :])["setup"]  # after NVML's warning
    assert finding["cause"] == "gpu-driver" and "cuInit gave 34" in finding["summary"]


def test_the_prolog_fails_only_for_a_straggler():
    script = (ROOT / "examples/slurm/self-test-prolog.sh").read_text()
    stubs = 'fabsweep-run() { return "$0"; }; logger() { cat; }\n'
    codes = [run("bash", "-c", stubs + script, code, expect=None).returncode for code in range(4)]
    assert codes == [0, 1, 0, 0]


def test_far_gpus_may_refuse_or_fail(build):
    host = build()
    host.quirks = {(f"mlx5_{n}", "gpu7"): "refused" for n in range(4)}
    host.limits = {"via socket0": 0}
    assert "far GPU, which NCCL avoids, gave no rate" in host.run(expect=0).stdout


def test_wrong_data_is_proof_only_in_host_memory(build):
    host = build()
    host.quirks = {"gpu4": "wrong"}
    (finding,) = host.test(expect=3)["suspects"]
    assert finding["kind"] == "corrupting" and "gpu4" in host.parts(finding)
    host.quirks = {"mlx5_4": "wrong"}
    (finding,) = host.test(expect=1)["stragglers"]
    assert (finding["kind"], host.parts(finding)) == ("corrupting", {"mlx5_4"})


def test_a_hung_card_or_gpu_ends_at_the_time_out_with_what_was_measured(build, db):
    host = build()
    host.quirks = {("mlx5_3", "gpu3"): "hangs"}
    found = host.test("--max-time", 3, "--db", db, expect=3)
    assert not found["coverage"]["finished"] and found["coverage"]["cells_measured"] >= 20
    host.quirks, host.gpu_words = {}, {"gpu3": "hangs"}
    assert "driver-hung" in [each["cause"] for each in host.test("--max-time", 3)["setup"]]


def test_memory_host_leaves_the_gpus_alone_and_memory_gpu_insists(build):
    host = build()
    host.gpu_words = {"gpu3": "hangs"}
    assert host.test("--memory", "host", expect=0)["memory"] == "host"
    plain = build(lambda: [[[trees.card(0), trees.card(1)]]])
    assert plain.test(expect=0)["memory"] == "host"
    assert "found no GPU" in plain.run("--memory", "gpu", expect=2).stderr


def test_a_lone_card_is_judged_by_its_link_or_by_what_is_expected(build):
    host = build(lambda: [[[trees.card(0)]]])
    host.limits = {"mlx5_0": 190}
    assert "nothing to be compared with" in host.run(expect=0).stdout
    host.test("--expect-gbps", 350, expect=1)
    host.devices["mlx5_0"].trained = (32.0, 8)
    assert [each["kind"] for each in host.test(expect=3)["suspects"]] == ["narrow-pcie"]


def test_a_stored_self_test_reads_the_same_and_stands_until_the_next(build, db, tmp_path):
    host = build()
    host.limits = {"gpu6": 100}
    found = host.test("--db", db, expect=1)
    jsonschema.validate(found, json.loads((ROOT / "schema/verdict.schema.json").read_text()))
    assert json.loads(run("fabsweep", "verdict", "--json", "--db", db, expect=1).stdout) == found
    assert query(db, "SELECT count(*) FROM loopbacks WHERE gbps < 101 AND kind = 'gpu'")[0][0] > 3
    settings = "SELECT DISTINCT acs_redirect, ats, max_read_request, iommu FROM host_parts"
    assert query(db, f"{settings} WHERE kind = 'card'") == [("off", "off", 4096, "identity")]
    for words in (["runs"], ["history"], ["export"], ["report", "--out", tmp_path / "report"]):
        run("fabsweep", *words, "--db", db, expect=(0, 1, 3))

    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("UPDATE runs SET source = 'rdma-hardware'")
    run("fabsweep", "status", "--db", db, expect=1)
    host.limits = {}
    host.test("--db", db, expect=0)
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("UPDATE runs SET source = 'rdma-hardware'")
    run("fabsweep", "status", "--db", db, expect=0)


def test_the_real_program_and_write_loop_name_the_slower_of_two_cards(tmp_path):
    devices = trees.write_sysfs(trees.mi300x(), tmp_path)
    lines = [f"mlx5_{n} - ib up 400 {190 if n == 5 else 380} net - 16" for n in (4, 5)]
    layouts.write_verbs(layouts.alike(1, "\n".join(lines)), tmp_path)
    variables = {
        "LD_PRELOAD": str(build_preload("cluster_verbs", tmp_path)),
        "CLUSTER_VERBS": str(tmp_path),
        "HWLOC_FSROOT": str(tmp_path),
        "FABSWEEP_NODE_NAME": "gpu1",
    }
    words = ("--memory", "host", "--sysfs-root", tmp_path / "sys", "--max-time", 100, "--json")
    words += ("--hca", "=mlx5_4,mlx5_5", "--pair-timeout", 5)
    done = run("fabsweep-run", "--self-test", *words, env={**os.environ, **variables}, expect=1)
    (finding,) = json.loads(done.stdout)["stragglers"]
    assert devices["mlx5_5"].address in [part["name"] for part in finding["host_parts"]]
    assert finding["gbps"] == pytest.approx(190, rel=0.05)


def test_a_result_that_cannot_be_stored_is_still_printed(build, tmp_path):
    host = build()
    done = host.run("--db", tmp_path / "absent" / "sweep.db", expect=2)
    assert "not stored" in done.stdout and "Verdict: healthy" in done.stdout


@pytest.mark.parametrize("words", [["--transport", "tcp"], ["--quick"], ["--soak", "5"]])
def test_options_of_a_sweep_are_refused(words):
    assert "--self-test" in run("fabsweep-run", "--self-test", *words, expect=2).stderr
