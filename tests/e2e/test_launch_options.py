"""What fabsweep-launch makes of hosts and options, seen in the command that it gives mpirun."""

import json
import os
import re
import socket

import pytest
from conftest import ROOT, run

RECORDER = """#!/usr/bin/python3
import json, os, sys
if sys.argv[1:] == ["--version"]:
    sys.exit(print(os.environ["MPI_VERSION"]))
hosts = open(sys.argv[sys.argv.index("--hostfile") + 1]).read().splitlines()
json.dump([sys.argv[1:], hosts, dict(os.environ)], open(sys.argv[0] + ".json", "w"))
print("@fabsweep done")
"""
TWO = ("--hosts", "127.0.0.1,localhost")


class Launch:
    def __init__(self, folder):
        self.folder = folder
        self.mpirun = folder / "mpirun"
        self.mpirun.write_text(RECORDER)
        self.mpirun.chmod(0o755)

    def __call__(self, *words, expect=0, **variables):
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "MPI_VERSION": "mpirun (Open MPI) 4.1.4",
            **variables,
        }
        command = ["fabsweep-launch", "--mpirun", self.mpirun, *words]
        done = run(*command, expect=expect, env=environment, cwd=self.folder)
        if expect == 0:
            record = json.loads((self.folder / "mpirun.json").read_text())
            self.words, self.hosts, self.environment = record
        return done.stderr

    def values(self, name):
        return [value for word, value in zip(self.words, self.words[1:]) if word == name]


@pytest.fixture
def launch(tmp_path):
    return Launch(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_hostfile_gives_one_rank_a_host(launch, encoding):
    text = "# rack 1\r\n198.51.100.1 slots = 8\r\n\r\n198.51.100.[2-3]:4\r\n198.51.100.1\r\n"
    text += "me@198.51.100.9\tport=2222 max_slots=2 # last"
    (launch.folder / "hosts").write_bytes(text.encode(encoding))
    launch("--hostfile", "hosts", "--management", "eth0")
    assert launch.hosts == [
        "198.51.100.1",
        "198.51.100.2",
        "198.51.100.3",
        "198.51.100.9",
        "198.51.100.9 username=me port=2222",
    ]
    assert launch.values("-np") == ["4"]


@pytest.mark.parametrize("separator", [",", ", ", " ", "\t", ";", ":"])
def test_a_slot_count_is_not_a_host(launch, separator):
    (launch.folder / "hosts").write_text(f"198.51.100.1{separator}8\n198.51.100.2{separator}8\n")
    launch("--hostfile", "hosts", "--management", "eth0")
    assert launch.hosts == ["198.51.100.1", "198.51.100.2"]


def test_mpirun_may_open_a_descriptor_for_every_host(launch):
    report = "import resource; sys.stderr.write(str(resource.getrlimit(resource.RLIMIT_NOFILE)))"
    launch.mpirun.write_text(RECORDER + report)
    command = ["fabsweep-launch", "--mpirun", launch.mpirun, "--hosts", "127.0.[1-8].[1-250]"]
    environment = {**os.environ, "MPI_VERSION": "mpirun (Open MPI) 4.1.4"}
    done = run("prlimit", "--nofile=1024:4000", *command, "--", "--check", env=environment)
    assert "(4000, 4000)" in done.stderr


def test_the_slurm_allocation_is_the_default(launch):
    launch("--management=10.0.0.7/8", SLURM_JOB_NODELIST="198.51.[100].[9-10,20],127.0.0.1")
    assert launch.hosts == ["198.51.100.9", "198.51.100.10", "198.51.100.20", socket.gethostname()]
    assert launch.values("btl_tcp_if_include") == launch.values("oob_tcp_if_include")
    assert launch.values("btl_tcp_if_include") == ["10.0.0.0/8"]


def test_ranges_keep_their_zeros(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "launch")
    from fabsweep_launch.hosts import expand

    assert expand("r[1-2]n[09-10],x") == ["r1n09", "r1n10", "r2n09", "r2n10", "x"]


def test_the_users_settings_win_and_are_not_repeated(launch):
    words = ["-mca", "btl", "self,tcp", "--mca", "btl_tcp_if_exclude", "ib0", "--bind-to", "numa"]
    launch(*TWO, *words, "--map-by", "node", OMPI_MCA_pml="cm")
    assert launch.words[: len(words)] == words
    assert launch.values("btl") == ["self,tcp"] and launch.values("--bind-to") == ["numa"]
    assert launch.values("pml") == launch.values("btl_tcp_if_include") == []
    assert launch.values("oob_tcp_if_include") == ["lo"] and launch.values("--map-by") == ["seq"]


def test_an_exclusion_in_a_file_is_not_contradicted(launch):
    (launch.folder / ".openmpi").mkdir()
    (launch.folder / ".openmpi/mca-params.conf").write_text("btl_tcp_if_exclude = ib0\n")
    assert "btl_tcp_if_exclude" in launch(*TWO)
    assert launch.values("btl_tcp_if_include") == []


def test_open_mpi_5_has_another_runtime(launch):
    launch(*TWO, MPI_VERSION="mpirun (Open MPI) 5.0.3")
    assert launch.values("--prtemca") == ["plm_ssh_no_tree_spawn", "prte_if_include"]
    assert "oob_tcp_if_include" not in launch.words
    assert "not Open MPI" in launch(*TWO, expect=2, MPI_VERSION="HYDRA build details:")


def test_variables_are_forwarded_but_node_names_are_not(launch):
    names = ["NCCL_IB_HCA", "NCCL_IB_TC", "NCCL_DEBUG", "FABSWEEP_X", "FABSWEEP_NODE_NAME"]
    names.append("FABSWEEP_NOTIFY_URL")
    launch(*TWO, "-x", "NCCL_IB_TC=4", NODE_NAME="a", **dict.fromkeys(names, "1"))
    assert launch.values("-x") == ["NCCL_IB_TC=4", "FABSWEEP_X", "NCCL_IB_HCA"]
    assert not {"FABSWEEP_NODE_NAME", "NODE_NAME"} & set(launch.environment)


def test_nothing_starts_on_an_excluded_host(launch):
    hosts = ["--hosts", "198.51.100.[1-4]", "--management", "eth0"]
    launch(*hosts, "--", "--exclude", "198.51.100.[1,3],gpu4")
    assert launch.hosts == ["198.51.100.2", "198.51.100.4"]
    assert launch.values("--exclude") == ["gpu4"]


def test_the_database_path_is_absolute_and_stays_one_word(launch):
    launch(*TWO, "--", "--db=my $(sweep).db", "--quick")
    assert launch.values("--db") == [str(launch.folder / "my $(sweep).db")]
    assert launch.words[-1] == "--quick"


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "give --hostfile"),
        ("--hosts localhost", "two hosts or more"),
        ("--hosts a[3-1]", "rising ranges"),
        ("--hosts gpu01,8", "a number, not a host"),
        ("--hosts a[1-2", "not a host name"),
        ("--hosts a,-oProxyCommand", "not a host name"),
        ("--hosts a[1-999999999999]", "more than 4096"),
        ("--hosts a[1-99]b[1-99]", "more than 4096"),
        ("--hostfile missing", "cannot read hostfile"),
        ("--hostfile /dev/zero", "larger than"),
        ("--hostfile mpirun", "mpirun, line 2"),
        ("--hostfile a --hosts b", "not allowed with"),
        ("--hosts a,b --db x.db", "go after --"),
        ("--hosts a,b fabsweep-run", "go after --"),
        ("--hosts a,b -np 16", "leave out -np"),
        ("--hosts a,b --mca btl", "needs a name and a value"),
        ("--hosts a,b --probe-timeout nan", "not a time"),
        ("--hosts a,b --management 10.0.0.0/99", "--management takes"),
        ("--hosts a,b -- --db", "--db needs a value"),
        ("--hosts localhost,localhost -- --db nowhere/x.db", "cannot write in"),
        ("--hosts localhost --prove new.json", "exactly two hosts, not 1"),
        ("--hosts localhost,localhost --prove mpirun", "needs a new file"),
        ("--hosts localhost,localhost --prove absent/new.json", "needs a new file"),
        ("--hosts localhost,localhost --prove new.json -- --db=x", "leave out --db=x"),
        ("--hosts localhost,localhost --rounds 2", "--rounds needs --prove"),
        ("--hosts localhost,localhost --mpirun nowhere", "cannot find nowhere"),
    ],
)
def test_bad_input_starts_nothing(launch, words, message):
    assert message in launch(*words.split(), expect=2)
    assert not (launch.folder / "mpirun.json").exists()


def test_the_man_page_has_every_option():
    page = (ROOT / "man/fabsweep-launch.1").read_text().replace("\\-", "-")
    options = set(re.findall(r"--[a-z-]+", run("fabsweep-launch", "--help").stdout))
    assert "--probe-timeout" in options
    assert [option for option in options if option not in page] == []


def test_a_second_list_does_not_cancel_the_first(launch):
    twice = ("--exclude", "a", "--exclude=b")
    assert "given twice" in launch(*TWO, "--", *twice, expect=2)
    assert "given twice" in run("fabsweep-run", *twice, expect=2).stderr


def test_a_stalled_reader_is_not_rank_0_s_silence(launch):
    resumed = launch.folder / "resumed"
    chatter = f"""import time
print("@fabsweep alive", "x" * 200_000, sep="\\n", flush=True)
for _ in range(600):
    if not os.path.exists({str(resumed)!r}):
        time.sleep(0.1)
time.sleep(0.5)
print("@fabsweep done")"""
    launch.mpirun.write_text(RECORDER.replace('print("@fabsweep done")', chatter))
    command = ["fabsweep-launch", "--mpirun", launch.mpirun, *TWO, "--heartbeat-timeout", "2"]
    reader = '"$@" -- --check | (head -c 1; sleep 3; touch "$0"; cat) >/dev/null'
    environment = {**os.environ, "MPI_VERSION": "mpirun (Open MPI) 4.1.4"}
    assert "silent" not in run("sh", "-c", reader, resumed, *command, env=environment).stderr


def test_an_interruption_before_a_run_is_stored_is_no_verdict(launch):
    interrupt = "import time; os.kill(os.getppid(), 15); time.sleep(20)"
    launch.mpirun.write_text(RECORDER.replace('print("@fabsweep done")', interrupt))
    assert "interrupted" in launch(*TWO, expect=2)
