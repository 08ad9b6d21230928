"""fabsweep import: the output of ClusterKit, SuperBench and nccl-tests."""

import pytest
from imported import SEEDS, Loader, query

CLUSTERKIT_JSON, CLUSTERKIT_TEXT, SUPERBENCH, NCCL = (
    (SEEDS / "import" / name).read_text()
    for name in ("clusterkit.json", "clusterkit.txt", "superbench.csv", "nccl.log")
)
PAIR = "src || dst, round(gbps, 3)"


@pytest.fixture
def load(tmp_path):
    return Loader(tmp_path)


def both_ways(**rates):
    return sorted([*rates.items(), *((pair[::-1], rate) for pair, rate in rates.items())])


@pytest.mark.parametrize("content", [CLUSTERKIT_JSON, CLUSTERKIT_TEXT], ids=["json", "text"])
def test_clusterkit_is_the_sum_of_both_directions(load, content):
    assert "their sum, and halved" in load(content).stdout
    assert load.cells(PAIR) == both_ways(ab=400.002, ac=200, bc=400.8)


def test_clusterkit_one_way_is_not_halved(load):
    load(CLUSTERKIT_JSON.replace('"True"', "false"))
    assert load.cells(PAIR) == both_ways(ab=800.004, ac=400, bc=801.6)
    assert query(load.db, "SELECT DISTINCT device FROM ports") == [("mlx5_4",)]


@pytest.mark.parametrize(
    "content, old, new, cause",
    [
        (CLUSTERKIT_JSON, "MB/s", "usec", "latencies only"),
        (CLUSTERKIT_JSON, ", 100200.0", "", "Links[1] has 1 values"),
        (CLUSTERKIT_JSON, '"c": 2', '"c": 1', "two hosts have rank 1"),
        (CLUSTERKIT_JSON, "]]}", "", "not valid JSON"),
        (CLUSTERKIT_TEXT, "bandwidth", "latency", "latencies only"),
        (CLUSTERKIT_TEXT, "(c ): 50000.0", "(c ): 20000.0", "--duplex"),
        (CLUSTERKIT_TEXT, "(c )", "(a )", "two ranks"),
        (CLUSTERKIT_TEXT, " MB/s", "", "--unit"),
    ],
)
def test_bad_clusterkit(load, content, old, new, cause):
    assert cause in load.refusal(content.replace(old, new))


@pytest.fixture
def hostfile(tmp_path):
    (tmp_path / "hosts").write_text("a slots=8\n\nb\nc\n")
    return "--hostfile", tmp_path / "hosts"


def test_superbench_has_a_rail_for_each_local_rank_and_a_step_for_each_round(load, hostfile):
    load(SUPERBENCH, *hostfile)
    sql = "SELECT step, src || dst, rail, gbps FROM measurements ORDER BY 1, 2, 3"
    assert query(load.db, sql) == [
        (0, "ba", 0, 190.5),
        (0, "ba", 1, None),
        (1, "ac", 0, 191),
        (1, "ac", 1, 95.25),
        (1, "cb", 0, 192),
        (1, "cb", 1, 193),
    ]


@pytest.mark.parametrize(
    "old, new, cells",
    [
        ("ib_write_bw", "ib_read_bw", [("ab", 190.5)]),
        ("-F", "-F -b", [("ab", 95.25), ("ba", 95.25)]),
        ("--report_gbits", "", [("ba", 1.598)]),
    ],
)
def test_superbench_s_command_gives_unit_and_direction(load, hostfile, old, new, cells):
    load(SUPERBENCH.replace(old, new), *hostfile)
    assert [cell for cell in load.cells(PAIR) if "c" not in cell[0] and cell[1]] == cells


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("ib_write_bw", "ib_write_lat", "latencies only"),
        ("2,0;", "3,0;", "is this the hostfile"),
        ("193,\n", "19", "each ended by a comma"),
        ("191 95.25,192 193,\n", "", "cut short"),
        ("192 193", "192", "has 1 values"),
    ],
)
def test_bad_superbench(load, hostfile, old, new, cause):
    assert cause in load.refusal(SUPERBENCH.replace(old, new), *hostfile)


def test_superbench_as_a_spreadsheet_pads_it(load, hostfile):
    load(SUPERBENCH.replace("\n", ",,\n"), *hostfile)
    assert len(load.cells()) == 6


def test_superbench_needs_its_hostfile(load):
    assert "--hostfile" in load.refusal(SUPERBENCH)


def log(pair, busbw=48.5, test="sendrecv"):
    text = NCCL.replace("hostA", pair[0]).replace("hostB", pair[1])
    return text.replace("48.50", f"{busbw:.2f}").replace("sendrecv", test)


def unnamed(text):
    return "".join(line for line in text.splitlines(True) if "Collective test" not in line)


def folder_of(load, *logs):
    folder = load.folder / "logs"
    (folder / "deeper").mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(logs):
        (folder / ("deeper" if number else "") / f"{number}.out").write_text(text)
    return folder


FORMS = {
    "plain": log("ab"),
    "among other tests": log("ab", 9, "all_reduce") + log("ab") + log("ab", 8, "alltoall"),
    "named by commands": "".join(
        f"+ srun bin/{name}_perf -e 1G\n" + unnamed(log("ab", rate))
        for name, rate in (("all_reduce", 9), ("sendrecv", 48.5))
    ),
    "srun's labels": "".join(f" 0: {line}" for line in log("ab").splitlines(True)),
    "mpirun's tags": "".join(f"[1,0]<stdout>:{line}" for line in log("ab").splitlines(True)),
    "debug lines in a row": log("ab").replace(
        "-1  22139.0", "-1a:41:42 [0] NCCL INFO Channel 00\nb:7:7 [0] NCCL INFO done\n  22139.0"
    ),
    "larger sizes too": log("ab").replace("# Out", "2147483648 1 float sum -1 1 49 49 0\n# Out"),
}


@pytest.mark.parametrize("form", FORMS)
def test_nccl_logs_give_the_bus_bandwidth_at_the_largest_common_size(load, form):
    text = load(folder_of(load, FORMS[form], log("ac", 24), log("bc"), "#!/bin/sh\n")).stdout
    assert "of sendrecv at 1 GiB" in text and "no such logs: 1" in text
    assert load.cells(PAIR) == both_ways(ab=388, ac=192, bc=388)


def test_nccl_logs_that_end_early_give_no_rate(load):
    start = log("xy").split("  1073741824  2")[0]
    failed = start.replace("x dev", "a dev").replace("y dev", "c dev") + "a: Test NCCL failure x\n"
    wrong = log("bc").replace("0 OK", "3 FAILED")
    assert (
        "no result at that size: 1" in load(folder_of(load, log("ab"), failed, wrong, start)).stdout
    )
    assert load.cells("src || dst, status") == both_ways(ab="ok", ac="failed", bc="corrupt")


def test_nccl_test_can_be_chosen(load):
    logs = log("ab") + log("ab", 10, "all_reduce") + log("ac", 20, "all_reduce")
    assert "sendrecv, all_reduce" in load.refusal(logs, "--test", "gather")
    load(logs, "--test", "all_reduce_perf")
    assert load.cells(PAIR) == both_ways(ab=80, ac=160)


def test_nccl_logs_of_a_pair_in_both_orders_are_its_two_directions(load):
    load(folder_of(load, log("ab"), log("ba", 48)))
    assert load.cells(PAIR) == [("ab", 388), ("ba", 384)]


@pytest.mark.parametrize(
    "logs, cause",
    [
        ([log("aa")], "just two hosts"),
        ([log("ab"), log("ab", 20)], "0.out and "),
        ([unnamed(log("ab") + log("ab", 20))], "--test"),
        ([log("ab"), log("ac").replace("#\n#   ", "# Rank 2 on c device 1\n#   ")], "3 ranks"),
        (["src,dst,gbps\n"], "no log of nccl-tests"),
    ],
)
def test_bad_nccl_logs(load, logs, cause):
    assert cause in load.refusal(folder_of(load, *logs))
