"""What --fabric reads, and what `fabsweep fabric` says of it."""

import json

import pytest
from conftest import run
from fabric_files import HOSTS, dump_fts, ibnetdiscover, lid, save, table
from imported import Loader, query

WHOLE = {"switches": 5, "switch_cables": 6, "host_cables": 12, "findings": []}


def describe(*paths, expect=0):
    return json.loads(run("fabsweep", "fabric", "--json", "--fabric", *paths, expect=expect).stdout)


def in_a_terminal(text):
    return (
        f"[root@head ~]# sudo ibnetdiscover\nibwarn: [812] mad_rpc: failed\n{text}[root@head ~]# "
    )


@pytest.mark.parametrize(
    "texts, tables",
    [
        ([ibnetdiscover()], 0),
        ([ibnetdiscover(), dump_fts()], 5),
        ([dump_fts(), ibnetdiscover()], 5),
        ([ibnetdiscover() + dump_fts()], 5),
        ([in_a_terminal(ibnetdiscover()), in_a_terminal(dump_fts())], 5),
        ([(ibnetdiscover() + dump_fts()).replace("\n", "\r\n").encode("utf-16")], 5),
        ([ibnetdiscover().expandtabs(), dump_fts().split("Unicast", 2)[0] + dump_fts()], 5),
        ([ibnetdiscover(), *["Unicast" + one for one in dump_fts().split("Unicast")[1:3]]], 2),
        ([ibnetdiscover(), "\n".join(line.split(" : ")[0] for line in dump_fts().split("\n"))], 5),
        ([table()], 0),
        (["\ufeffOur cables\n\n" + table().replace(",", ";").replace("a_port", "A Port")], 0),
        ([table(), "a,a_port,b,b_port\nSPINE0,1,leaf0,5\n"], 0),
    ],
    ids=range(12),
)
def test_files_as_they_are_saved(texts, tables, tmp_path):
    assert describe(*save(tmp_path, *texts)) == {**WHOLE, "forwarding_tables": tables}


@pytest.mark.parametrize(
    "end, speed, kind, gbps",
    [
        (("leaf1", 6), "1xHDR", "narrow-link", 50),
        (("leaf1", 6), "4xEDR", "slow-link", 100),
        (("node3", 1), "2xHDR", "narrow-link", 100),
    ],
)
def test_a_link_under_its_peers(end, speed, kind, gbps, tmp_path):
    paths = save(tmp_path, ibnetdiscover({end: speed}))
    (finding,) = describe(*paths, expect=3)["findings"]
    (cable,) = finding["cables"]
    ends = {(cable[side].split()[0], int(cable[side + "_port"])) for side in "ab"}
    assert end in ends
    assert (finding["kind"], finding["gbps"], finding["baseline_gbps"]) == (kind, gbps, 200)
    assert "came up at" in run("fabsweep", "fabric", "--fabric", *paths, expect=3).stdout


def test_hosts_that_are_all_slower_than_the_uplinks_are_no_finding(tmp_path):
    assert not describe(*save(tmp_path, ibnetdiscover({(h, 1): "2xHDR" for h in HOSTS})))[
        "findings"
    ]


@pytest.mark.parametrize(
    "texts, cause",
    [
        ([ibnetdiscover()[:2000]], "cut off"),
        ([ibnetdiscover().rsplit("\nCa", 1)[0]], "cut off"),
        ([ibnetdiscover(), dump_fts()[:-200]], "cut off"),
        ([ibnetdiscover(), dump_fts(lid=lambda host: lid(host) ^ 1)], "different days"),
        ([ibnetdiscover(), dump_fts().replace("300001", "300009")], "different days"),
        ([ibnetdiscover(), dump_fts(), dump_fts(lambda switch, host: 1)], "two forwarding tables"),
        ([dump_fts()], "need the output of ibnetdiscover"),
        ([table() + "leaf0,5,spine1,9\n"], "port 5 of leaf0 has a cable to spine0"),
        ([table() + "leaf0,,spine1,9\n"], "line 20"),
        (["a,a_port,b,b_port,a_address\nx,1,y,1,10.0.0\n"], "no IP address"),
        (["node,switch\nnode0,leaf0\n"], "a,a_port,b,b_port"),
    ],
    ids=range(11),
)
def test_bad_files_are_refused_with_the_cause(texts, cause, tmp_path):
    done = run("fabsweep", "fabric", "--fabric", *save(tmp_path, *texts), expect=2)
    assert cause in done.stderr and not done.stdout


def readings(hosts):
    pairs = [(src, dst) for src in hosts for dst in hosts if src != dst]
    return "src,dst,gbps\n" + "".join(f"{src},{dst},190\n" for src, dst in pairs)


@pytest.mark.parametrize("text", [ibnetdiscover(), table()], ids=["dump", "table"])
def test_an_import_keeps_the_cabling_and_gets_its_leaves(text, tmp_path):
    load = Loader(tmp_path)
    hosts = [f"{host}.example.org" for host in HOSTS] + ["stranger"]
    assert "does not list" in load(readings(hosts), "--fabric", *save(tmp_path, text)).stdout
    leaves = dict(query(load.db, "SELECT node, leaf FROM port_leaves"))
    assert leaves == {host: f"leaf{number // 4}" for number, host in enumerate(hosts[:-1])}
    assert query(load.db, "SELECT count(*), sum(between_switches) FROM cable_list") == [(18, 6)]


def test_the_cabling_of_another_cluster_is_refused(tmp_path):
    message = Loader(tmp_path).refusal(readings("xyz"), "--fabric", *save(tmp_path, table()))
    assert "none of the run's ports" in message


def test_a_real_ndr_fabric(field_data):
    found = describe(field_data / "fabrics" / "ibnetdiscover-ndr-40.txt", expect=(0, 3))
    assert found["switches"] == 40 and found["switch_cables"] > 400
