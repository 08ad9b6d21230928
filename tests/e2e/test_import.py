"""fabsweep import: files as people save them, and files that must be refused."""

import resource
import signal

import pytest
from conftest import run
from imported import SEEDS, add_run, hosts, query

LIST = "src,dst,gbps\na,b,96.25\nb,a,1200.5\n"
CELLS = [("a", "b", 0, 96.25), ("b", "a", 0, 1200.5)]
MPIGRAPH = (SEEDS / "import" / "mpigraph.txt").read_text()


@pytest.fixture
def load(tmp_path):
    def load(content, *options, expect=0):
        path = tmp_path / "input"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("fabsweep", "import", "--db", load.db, path, *options, expect=expect)

    def cells(columns="src, dst, rail, round(gbps, 6)"):
        return query(load.db, f"SELECT {columns} FROM matrix ORDER BY src, dst, rail, attempt")

    load.db, load.cells = tmp_path / "sweep.db", cells
    return load


SAME = {
    "byte-order mark and CRLF": LIST.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR alone": LIST.replace("\n", "\r"),
    "UTF-16 with tabs": LIST.replace(",", "\t").encode("utf-16"),
    "UTF-16 with no mark": LIST.encode("utf-16-be"),
    "decimal commas": "src;dst;gbps\na;b;96,25\nb;a;1.200,5",
    "thousands": 'src,dst,gbps\na,b,96.25\nb,a,"1,200.5"\n',
    "blanks": "src  dst\tgbps\na b   96.25\n b a 1200.5\n",
    "title, margin, gaps": "Sweep from A to B,,,\n\n,SRC,DST,GBPS\n,a,b,96.25\n,,,\n,b,A,1200.5\n",
    "other headings": 'Note,Bandwidth (Mbit/s),To,From\n"x\ny",96250,b,a\n,1.2005e6,a,b\n',
    "joined files": "# one\nsrc,dst,gbps\na,b,96.25\ndst,src,GB/s\na,b,150.0625\n",
    "gaps and diagonal": LIST + "a,a,0\nb,b,self\na,c,NaN\nc,a,\nb,c,n/a\n",
    "nodes named like headings": LIST + "client,server,\n",
    "a row twice": LIST + "a,b,96.25\n",
    "matrix": "Gb/s,a,b\na,-,96.25\nb,1200.5,0\n",
    "matrix in another order": "Rates from row to column\n;gbps;b;a\n;a;96.25;\n;b;;1200.5\n",
    "matrix by receiver": "dst\\src Gb/s,a,b\na,,1200.5\nb,96.25,\n",
    "CRLF across a read": "#" * 65535 + "\r\n" + LIST,
}


@pytest.mark.parametrize("form", SAME)
def test_reads_like_a_clean_file(load, form):
    load(SAME[form])
    assert load.cells() == CELLS
    assert query(load.db, "SELECT source, finished FROM run_list") == [("import", 1)]


@pytest.mark.parametrize(
    "unit, gbps",
    [("GB/s", 8), ("GBps", 8), ("Gbps", 1), ("mbps", 1e-3), ("MB/sec", 8e-3), ("GiB/s", 8.589935)],
)
def test_units(load, unit, gbps):
    load(f"src,dst,bw_{unit}\na,b,1\n")
    load("a,b,1\n", "--unit", unit)
    assert load.cells("round(gbps, 6)") == [(gbps,), (gbps,)]


BAD = {
    "word": (LIST + "a,c,fast\n", 4, "'fast' is not"),
    "negative": (LIST + "a,c,-1\n", 4, "negative"),
    "infinite": (LIST + "a,c,inf\n", 4, "finite"),
    "too fast": (LIST + "a,c,4e11\n", 4, "check the unit"),
    "short row": (LIST + "a,c\n", 4, "ends before its rate"),
    "bare decimal comma": (LIST + "a,c,96,5\n", 4, "4 fields"),
    "total": (LIST + "Total,,1296.75\n", 4, "totals"),
    "two readings": (LIST + "a,b,50\n", 4, "on line 2"),
    "open quote": (LIST + '"a,c,1\nc,a,1\n', 4, "never closed"),
    "escape": (LIST + "a\x1b[2J,c,1\n", 4, "U+001B"),
    "Latin-1": (LIST.encode() + b"n\xe9,c,1\n", 4, "not UTF-8"),
    "NUL": (LIST + "a\0,c,1\n", 4, "not text"),
    "long name": (LIST + "x" * 256 + ",c,1\n", 4, "longer than 255"),
    "long line": (LIST + "x" * (3 << 20), 4, "longer than 2 MiB"),
    "no unit": ("src,dst,bandwidth\na,b,1\n", 1, "--unit"),
    "bits or bytes": ("src,dst,gb/s\na,b,1\n", 1, "bits or bytes"),
    "two rate columns": ("src,dst,tx_gbps,rx_gbps\na,b,1,2\n", 1, "keep one"),
    "1,234": ("src;dst;mbps\na;b;980\nb;a;1,234\n", 3, "--decimal"),
    "1.234 among commas": ("src;dst;mbps\na;b;1.234\nb;a;980,5\n", 2, "--decimal"),
    "rail": ("src,dst,rail,gbps\na,b,32,1\n", 2, "from 0 to 31"),
    "header alone": ("src,dst,gbps\n", 1, "no reading"),
    "too many nodes": (LIST + "".join(f"a,n{i},1\n" for i in range(4095)), 4098, "4096 nodes"),
    "ragged matrix": ("gbps,a,b,c\na,,1,2\nb,1\nc,1,2,\n", 3, "names 3 nodes"),
    "cut matrix": ("gbps,a,b,c\na,,1,2\nb,1,,2\n", 3, "2 of its 3 rows"),
    "matrix of other rows": ("gbps,a,b\nx,1,2\ny,1,2\n", 2, "must be square"),
    "matrix without names": (",96.1,96.2\n96.1,,96.3\n96.2,96.3,\n", 1, "node names"),
    "mpiGraph cut short": (MPIGRAPH.split("Recv")[0], 9, "Recv block"),
    "two mpiGraph runs": (MPIGRAPH * 2, 30, "second mpiGraph run"),
}


@pytest.mark.parametrize("fault", BAD)
def test_bad_file_names_its_line_and_makes_no_database(load, fault):
    content, line, cause = BAD[fault]
    message = load(content, expect=2).stderr
    assert f"line {line}: " in message and cause in message
    assert "\x1b" not in message
    assert not load.db.exists()


def test_bad_input_leaves_a_database_unchanged(load):
    load(LIST)
    before = load.db.read_bytes()
    load(LIST + "a,c,fast\n", expect=2)
    assert "--unit says" in load(LIST, "--unit", "GB/s", expect=2).stderr
    assert "future" in load(LIST, "--time", "2999-01-01", expect=2).stderr
    assert "workbook" in load(b"PK\3\4 and so on", expect=2).stderr
    assert load.db.read_bytes() == before


def test_a_full_disk_keeps_no_part_of_the_run(tmp_path):
    add_run(tmp_path / "large.db", hosts(64))
    db = tmp_path / "sweep.db"
    add_run(db, hosts(3))
    before = db.read_bytes()

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 8192,) * 2)

    run("fabsweep", "import", "--db", db, tmp_path / "large.csv", preexec_fn=limit_files, expect=2)
    assert query(db, "SELECT run, count(*) FROM matrix GROUP BY run") == [(1, 6)]


def test_zero_is_a_failure_unless_it_fills_half_a_matrix(load):
    load("gbps,a,b,c\na,0,5,0\nb,5,0,5\nc,5,5,0\n")
    assert query(load.db, "SELECT src, dst, gbps FROM matrix WHERE status != 'ok'") == [
        ("a", "c", None)
    ]
    load.db.unlink()
    load("gbps,a,b,c\na,0,5,5\nb,0,0,5\nc,0,0,0\n")
    assert load.cells("src, dst, status") == [("a", "b", "ok"), ("a", "c", "ok"), ("b", "c", "ok")]
    load.db.unlink()
    load(LIST + "a,c,0\n", "--zero", "missing")
    assert load.cells() == CELLS


def test_options_settle_what_a_file_leaves_open(load):
    content = "src;dst;rail;mbps;latency\na;b;1;1,234;2500\na;b;1;2,000;2500\n"
    load(content, "--decimal", "point", "--repeats", "--latency-unit", "ns")
    assert load.cells("rail, gbps, latency_us, attempt") == [(1, 1.234, 2.5, 0), (1, 2, 2.5, 1)]
    assert "--latency-unit" in load("src,dst,gbps,latency\na,b,1,2\n").stderr
    assert query(load.db, "SELECT latency_us FROM matrix WHERE run = 2") == [(None,)]


def test_mpigraph_rows_are_receivers_and_lone_ranks_lose_their_number(load):
    load(MPIGRAPH)
    mib = dict(
        ((src, dst), rate)
        for src, dst, rate in load.cells("src, dst, round(gbps * 1e9 / 8388608, 3)")
    )
    assert set(mib) == {(x, y) for x in ("a", "b:1", "b:2") for y in ("a", "b:1", "b:2") if x != y}
    assert (mib["b:1", "a"], mib["a", "b:1"], mib["b:1", "b:2"]) == (1000, 3000, 6000)


def test_standard_input(tmp_path):
    run("fabsweep", "import", "--db", tmp_path / "db", "-", input=LIST)
    assert query(tmp_path / "db", "SELECT count(*) FROM matrix") == [(2,)]


NODES = "src,dst,gbps\ngpu01,gpu02:1,1\nGPU03.example.org,10.0.0.4,1\ngpu05.a,10.0.0.5,1\n"
TOPOLOGIES = {
    "topology.conf": (SEEDS / "topology" / "topology.conf").read_text(),
    "scontrol": "SwitchName=top Level=1 Nodes=gpu[01-05] Switches=s[0-1]\n"
    "SwitchName=s0 Level=0 Nodes=gpu[01-02]\nswitchname = s1\xa0nodes=gpu03,10.0.0.4\n",
    "one leaf a rail": "SwitchName=s0 Nodes=gpu0[1,2]\nSwitchName=s1 Nodes=gpu0[2-3],10.0.0.4\n",
    "csv": 'Leaves\r\nSwitch;Host\r\ns0;"gpu[01,02].example.org"\r\ns1;gpu03\r\ns1;10.0.0.4\r\ns9;gpu05.b',
    "title alone": "Node to switch map\ngpu01,s0\ngpu02,s0\ngpu03,s1\n10.0.0.4,s1\n",
    "no header": "gpu01 s0\ngpu02 s0\ngpu03 s1\n10.0.0.4 s1\n",
}


@pytest.mark.parametrize("form", TOPOLOGIES)
def test_topology(load, tmp_path, form):
    (tmp_path / "topology").write_bytes(TOPOLOGIES[form].encode())
    assert "does not list: 2" in load(NODES, "--topology", tmp_path / "topology").stdout
    leaves = dict(query(load.db, "SELECT node, leaf FROM node_list WHERE leaf NOT NULL"))
    assert leaves == {"gpu01": "s0", "gpu02:1": "s0", "GPU03.example.org": "s1", "10.0.0.4": "s1"}


@pytest.mark.parametrize(
    "content, cause",
    [
        ("node,switch\ngpu01,s0\ngpu01,s1\n", "line 3: node gpu01 is on switch s0 and on s1"),
        ("node,switch\nother,s0\n", "names none of the run's nodes"),
        ("SwitchName=s0 Node=gpu01\n", "line 1: topology.conf has no key 'Node'"),
        ("SwitchName= Nodes=gpu01\n", "line 1: the value of SwitchName is missing"),
        ("#\nSwitchName=s0 Nodes=gpu[09-01]\n", "line 2: host list 'gpu[09-01]'"),
        ("SwitchName=s0 Nodes=n[0-99999999999]\n", "more than 262144 names"),
    ],
)
def test_bad_topology(load, tmp_path, content, cause):
    (tmp_path / "topology").write_text(content)
    assert cause in load(NODES, "--topology", tmp_path / "topology", expect=2).stderr
    assert not load.db.exists()
