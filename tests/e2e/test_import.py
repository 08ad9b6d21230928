"""fabsweep import: files as people save them, and files that must be refused."""

import resource
import signal

import pytest
from conftest import run
from imported import SEEDS, Loader, add_run, hosts, query

LIST = "src,dst,gbps\na,b,96.25\nb,a,1200.5\n"
CELLS = [("a", "b", 0, 96.25), ("b", "a", 0, 1200.5)]
MPIGRAPH = (SEEDS / "import" / "mpigraph.txt").read_text()


@pytest.fixture
def load(tmp_path):
    return Loader(tmp_path)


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
    "Markdown": "```\n| src | dst | gbps |\n|:--|---|--:|\n| **a** | `b` | 96.25 |\n| b | a | 1200.5 |\n",
    "Markdown matrix": "| Gb/s | a | b |\n|-|-|-|\n| a | | 96.25 |\n| b | 1200.5 | |\n",
    "quoted rule": 'src,dst,gbps,note\n"---","---","---",x\na,b,96.25\nb,a,1200.5\n',
    "a name at one end only": "client,client_ip,server_ip,gbps\nx,a,b,96.25\ny,b,a,1200.5\n",
    "rules": "src dst gbps\n--- --- ----\na b 96.25\nb a 1200.5\n============\n",
    "comments after rows": "gbps,src,dst # all\n96.25,a,b # slow, again\n1200.5,b,a\t#fine\n",
    "# in headings": "Test #,src,dst,gbps\nrun # 1,a,b,96.25\nrun #2,b,a,1200.5\n",
    "header in a comment": "# made by numpy\n# dst src gbps\nb a 96.25\na b 1200.5\n",
    "unit apart from its heading": "src dst Bandwidth (Gb/s) n\na b 96.25 1\nb a 1200.5 2\n",
    "expectation": "src,dst,wanted,expected_gbps,bw_gbps\na,b,1,400,96.25\nb,a,1,400,1200.5\n",
    "size": "src,dst,Transfer (GBytes),size_mbit,rate_gbps\na,b,1,2,96.25\nb,a,1,2,1200.5\n",
    "camel case": "srcHost,dstHost,linkSpeedGbps,avgGbps\na,b,400,96.25\nb,a,400,1200.5\n",
    "names over addresses": "server_ip,client_ip,server_name,client_name,gbps\n"
    "10.0.0.2,10.0.0.1,b,a,96.25\n10.0.0.1,10.0.0.2,a,b,1200.5\n",
    "a source that is a tool": "source,from,to,gbps\niperf,a,b,96.25\niperf,b,a,1200.5\n",
    "unit column": "src,dst,bw,unit\na,b,96250,Mbits/sec\nb,a,1200.5,Gbits/sec\n",
    "unit in the cell": "src,dst,bw\na,b,96250 Mb/s\nb,a,1200.5Gbps\n",
    "short and qualified": "src,dst,gbps\na.x.org,b,96.25\nB.x.org.,a,1200.5\na.x,a,1\n",
    "qualified rows": "gbps,a,b\na.x.org,,96.25\nb.x.org,1200.5,\n",
    "FAIL with a rate": "src,dst,gbps,status\na,b,96.25,FAIL\nb,a,1200.5,SUCCESS\n",
    "perftest's columns": "client server #bytes BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n"
    "a b 2 1 0.1 5\na b 65536 99 96.25 1\nb a 2 1 0.1 5\nb a 65536 1300 1200.5 1\n",
    "reverse mode": "client,server,direction,gbps\na,b,forward,96.25\na,b,reverse,1200.5\n",
    "RDMA read": "client,server,test,gbps\na,b,ib_write_bw,96.25\na,b,ib_read_bw,1200.5\n",
    "R's list": '"src" "dst" "gbps"\n"1" "a" "b" 96.25\n"2" "b" "a" 1200.5\n',
    "corner with to": "Send rate to (Gb/s),a,b\na,,96.25\nb,1200.5,\n",
    "corner with from": "Gb/s received from,a,b\na,,1200.5\nb,96.25,\n",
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
    "no unit": ("src,dst,bandwidth\na,b,1\n", 2, "--unit"),
    "bits or bytes": ("src,dst,gb/s\na,b,1\n", 2, "bits or bytes"),
    "two rate columns": ("src,dst,tx_gbps,rx_gbps\na,b,1,2\n", 1, "--rate-column"),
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
    "48.442": ("src;dst;MB/s\na;b;48.442\nb;a;980\n", 2, "--decimal"),
    "only an expectation": ("src,dst,expected_gbps\na,b,400\n", 1, "--rate-column"),
    "only a link's speed": ("src,dst,link_speed_gbps\na,b,400\n", 1, "a limit"),
    "an unknown word": ("src,dst,bandwidth,wanted_gbps\na,b,1,2\n", 1, "'bandwidth' and 'wanted"),
    "two pairs": ("client,server,sender,receiver,gbps\na,b,b,a,1\n", 1, "--src-column"),
    "no direction": ("node1,node2,gbps\ngpu1,gpu2,1\ngpu2,gpu1,1\n", 1, "--src-column"),
    "reversed src": ("src,dst,direction,gbps\na,b,rx,1\n", 2, "--src-column"),
    "sum or each": ("src,dst,bidir_gbps\na,b,700\n", 1, "--duplex"),
    "unit against heading": ("src,dst,gbps,unit\na,b,941,Mb/s\n", 2, "the row says 'Mb/s'"),
    "row of a latency": ("src,dst,value,unit\na,b,2,us\n", 2, "no unit of a rate"),
    "two domains": ("src,dst,gbps\na,b.x,1\na,b.y,1\nb,a,1\n", 4, "b may be b.x or b.y"),
    "two domains later": ("src,dst,gbps\nb,a,1\na,b.x,1\na,b.y,1\n", 4, "b may be b.x or b.y"),
    "a gap among blanks": ("src dst gbps lat_us\na b 96 2\nb a 2\n", 3, "which is missing"),
    "corner both ways": ("Gb/s to,a,b\na,,1\nb,2,\n", 2, "--sender"),
    "corner of columns": ("gbps col=src row=dst,a,b\na,,1\nb,2,\n", 2, "--sender"),
    "latency list": ("src,dst,latency_us\na,b,2\n", 1, "latencies only"),
    "latency matrix": ("Latency (us)\n,a,b\na,,1\nb,2,\n", 3, "latencies only"),
    "pandas cut short": ("a ... z\na NaN ... 1\nz 1 ... NaN\n", 2, "to_csv"),
    "step": ("src,dst,step,gbps\na,b,warm,1\n", 2, "whole number"),
    "twice in a step": ("src,dst,step,gbps\na,b,1,1\na,b,1,2\n", 3, "on line 2"),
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


@pytest.mark.parametrize(
    "content, options",
    [
        (
            "x,y,p_gbps,q_gbps\nb,a,1,96.25\na,b,1,1200.5\n",
            "--src-column y --dst-column 1 --rate-column q_gbps",
        ),
        ("client,server,gbps\nb,a,96.25\na,b,1200.5\n", "--src-column server"),
        (
            "b,a,7,96.25\na,b,7,1200.5\n",
            "--src-column 2 --dst-column 1 --rate-column 4 --unit Gb/s",
        ),
        ("src,dst,device,gbps\na,b,x,96.25\nb,a,y,1200.5\n", "--device-column none"),
        ("Gb/s to,a,b\na,,1200.5\nb,96.25,\n", "--sender columns"),
        ("src;dst;Mb/s\na;b;96.250\nb;a;1.200.500\n", "--decimal comma"),
        ("a b\na NaN 96.25\nb 1200.5 NaN\n", "--unit Gb/s"),
        ('"b","a"\n"a",96.25,NA\n"b",NA,1200.5\n', "--unit Gb/s"),
        ("dst a b\nsrc\na NaN 96.25\nb 1200.5 NaN\n", "--unit Gb/s"),
        ("src a b\ndst\na NaN 1200.5\nb 96.25 NaN\n", "--unit Gb/s"),
    ],
)
def test_flags_decide_and_data_frames_are_read(load, content, options):
    load(content, *options.split())
    assert load.cells() == CELLS


def test_an_import_says_what_it_read(load):
    text = load("server,client,limit_gbps,MB/s\na.x,b,1,2\nb,a,1,2\n").stdout
    for line in ("rate: column 'MB/s'", "unit: MB/s", "'client' sends to 'server'", "hosts: 2, 1 "):
        assert line in text


def test_a_flag_that_cannot_apply_is_refused(load):
    assert "does not apply" in load.refusal(LIST, "--sender", "columns")
    assert "none of the columns 'src'" in load.refusal(LIST, "--rate-column", "bw")


def test_names_that_r_mangled_are_restored(load):
    load('"","n.1","X10.0.0.2"\n"n-1",NA,5\n"10.0.0.2",6,NA\n', "--unit", "Gb/s")
    assert load.cells() == [("10.0.0.2", "n-1", 0, 6), ("n-1", "10.0.0.2", 0, 5)]


def test_a_rate_of_both_directions_fills_the_one_that_is_missing(load):
    load("src,dst,bidir_gbps\na,b,700\na,c,600\nc,a,500\n", "--duplex", "sum")
    assert load.cells("src || dst, gbps") == [("ab", 350), ("ac", 300), ("ba", 350), ("ca", 250)]


def test_each_device_is_a_rail(load):
    load("s c mlx5_10\ns c mlx5_2 97.5\nc s mlx5_10 194\n", "--unit", "Gb/s")
    assert load.cells("src, rail, gbps, status") == [
        ("c", 0, 97.5, "ok"),
        ("c", 1, None, "failed"),
        ("s", 1, 194, "ok"),
    ]
    assert query(load.db, "SELECT DISTINCT rail, device FROM ports") == [
        (0, "mlx5_2"),
        (1, "mlx5_10"),
    ]


def test_hosts_may_name_one_rail_differently_but_rails_may_not_cross(load):
    header = "src,src_dev,dst,dst_dev,gbps\n"
    assert "across rails" in load.refusal(header + "a,ib0,b,ib1,1\na,ib1,b,ib0,1\n")
    load(header + "a,ib0,b,ib4,1\nb,ib5,a,ib1,2\n")
    assert load.cells() == [("a", "b", 0, 1), ("b", "a", 1, 2)]


def test_sizes_that_differ_by_host_do_not_compare(load):
    assert "c has no reading" in load.refusal("src,dst,size,gbps\na,b,1M,90\nc,a,4K,9\n")


def test_only_a_step_column_says_what_ran_together(load):
    load("src,dst,step,gbps\na,b,7,1\nc,d,7,1\na,c,9,1\na,b,20,2\n")
    load("src,dst,gbps\na,b,1\n")
    sql = "SELECT step, src || dst FROM measurements WHERE run = 1 ORDER BY 1, 2"
    assert query(load.db, sql) == [(0, "ab"), (0, "cd"), (1, "ac"), (2, "ab")]
    assert query(load.db, "SELECT run FROM settings WHERE name = 'import-steps'") == [(1,)]


@pytest.mark.parametrize(
    "content, kind",
    [
        (
            " #bytes #iterations BW peak[MB/sec] BW average[MB/sec]\n 65536 5000 9.1 9.0\n",
            "no host",
        ),
        (" #bytes #iterations t_min[usec] t_typical[usec]\n 2 1000 1.1 1.2\n", "latencies only"),
        ("0,1,389.5\n0,2,388.1\n", "no host names"),
        ("SwitchName=s0 Nodes=gpu[1-2]\n", "--topology"),
        ('{"end": {"sum_received": {}}}', "iperf3"),
    ],
)
def test_a_file_of_a_known_kind_is_named(load, content, kind):
    assert kind in load.refusal(content)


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
    "comments": "node,switch\ngpu01,s0 # moved\ngpu02,s0\t#new, too\ngpu03,s1# x\n10.0.0.4,s1.\n",
    "yaml": (SEEDS / "topology" / "topology.yaml").read_text(),
    "yaml blocks": "- topology: t\n  block:\n    blocks:\n    - {block: s0, nodes: 'gpu[01-02]'}\n"
    "    - {block: s1, nodes: [gpu03, 10.0.0.4]}\n- {topology: u, flat: true}\n",
    "scontrol blocks": "BlockName=s0 BlockIndex=0 Nodes=gpu[01-02] BlockSize=2\n"
    "BlockName=s1 BlockIndex=1 Nodes=gpu03,10.0.0.4 BlockSize=2\nBlockName=s2 Nodes=(null)\n"
    "AggregatedBlock=s[0-1] BlockIndex=2 Nodes=gpu[01-05] BlockSize=4\n",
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
        ('node,switch\ngpu01,"s0 # moved"\n', "may be a name with a comment"),
        ("switch,node\ns0 # moved,gpu01\n", "may be a name with a comment"),
        ("node,device\ngpu01,mlx5_0\n", "no column of switches"),
        ("#\nSwitchName=s0 Nodes=gpu[09-01]\n", "line 2: host list 'gpu[09-01]'"),
        ("Include topology\n", "does a file include itself?"),
        ("Include absent.conf\n", "line 1: cannot read the included file"),
        ("- topology: t\n  flat: true\n", "line 1: the default topology, 't', is flat"),
        ("- topology: t\n  tree: [\n", "not valid YAML"),
        ("switchguid=0x1\nvendid=0x2c9 devid=0x1\n", "ibnetdiscover's dump of a fabric"),
        ("SwitchName=s0 Nodes=n[0-99999999999]\n", "more than 262144 names"),
    ],
)
def test_bad_topology(load, tmp_path, content, cause):
    (tmp_path / "topology").write_text(content)
    assert cause in load(NODES, "--topology", tmp_path / "topology", expect=2).stderr
    assert not load.db.exists()


def test_include_is_followed_from_the_including_file(load, tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "top.conf").write_text("include d/a.conf\nSwitchName=s2 Nodes=gpu03")
    (tmp_path / "d" / "a.conf").write_text("SwitchName=s0 Nodes=gpu01\nInclude b.conf # more")
    (tmp_path / "d" / "b.conf").write_text("SwitchName=s1 Nodes=gpu02")
    load(NODES, "--topology", tmp_path / "top.conf")
    leaves = query(load.db, "SELECT leaf FROM node_list WHERE leaf NOT NULL ORDER BY lower(node)")
    assert leaves == [("s0",), ("s1",), ("s2",)]


def test_a_comment_inside_a_row_makes_no_new_node(load):
    assert "comment" in load.refusal("src,dst,gbps\na,b # slow,96\nb,a,390\n")
