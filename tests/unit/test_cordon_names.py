"""Matching hosts to nodes, and reading --node-map."""

import pytest

from fabsweep_cordon.cluster import Holder, Node
from fabsweep_cordon.errors import BadInput
from fabsweep_cordon.names import Directory, Host
from fabsweep_cordon.node_map import read_node_map
from fabsweep_cordon.options import share


def place(hosts, nodes, node_map=None):
    """Each host and node is a name, then its addresses. A host's @NAME is its pod's node."""
    known = [
        Node(name, (), tuple(addresses), False, Holder.NOBODY, "", None, None, False, {})
        for name, *addresses in map(str.split, nodes)
    ]
    swept = [
        Host(name.partition("@")[0], name.partition("@")[2], tuple(addresses))
        for name, *addresses in map(str.split, hosts)
    ]
    placement = Directory(known, node_map or {}, pods=True).place(swept)
    return placement.nodes.get(swept[0].name) or placement.problems[swept[0].name]


@pytest.mark.parametrize(
    "hosts, nodes, node",
    [
        (["gpu1"], ["gpu1", "gpu1.a", "gpu10"], "gpu1"),
        (["GPU1"], ["gpu1", "gpu10"], "gpu1"),
        (["gpu1"], ["gpu1.a", "gpu10.a"], "gpu1.a"),
        (["Gpu1.A."], ["gpu1", "gpu10"], "gpu1"),
        (["gpu1:0 10.0.0.1", "gpu1:1 10.0.0.1"], ["n 10.0.0.1"], "n"),
        (["x fd00:0::1"], ["n fd00::1", "m fd00::2"], "n"),
        (["10.0.0.1"], ["n 10.0.0.1", "10"], "n"),
        (["gpu1 10.0.0.2"], ["gpu1.a 10.0.0.1", "gpu1.b 10.0.0.2"], "gpu1.b"),
        (["gpu1@gpu2"], ["gpu1", "gpu2"], "gpu2"),
        (["gpu1", "GPU1"], ["gpu1"], "gpu1"),
    ],
)
def test_matches(hosts, nodes, node):
    assert place(hosts, nodes) == node


@pytest.mark.parametrize(
    "hosts, nodes, problem",
    [
        (["gpu1"], ["gpu10", "xgpu1"], "matches no node"),
        (["gpu1.a"], ["gpu1.b"], "matches no node"),
        (["gpu1.a"], ["gpu1.b gpu1"], "matches no node"),
        (["gpu1.a"], ["gpu1 gpu1.b"], "matches no node"),
        (["10.0.0.1"], ["10", "10.0.0.2"], "matches no node"),
        (["10"], ["10.0.0.2"], "matches no node"),
        (["x 127.0.0.1 fe80::1"], ["n 127.0.0.1 fe80::1"], "matches no node"),
        (["x 172.17.0.1", "y 172.17.0.1"], ["n 172.17.0.1"], "matches no node"),
        (["gpu1"], ["gpu1.a", "gpu1.b"], "could be any of gpu1.a, gpu1.b"),
        (["x 10.0.0.1 10.0.0.2"], ["n 10.0.0.1", "m 10.0.0.2"], "could be any of m, n"),
        (["gpu1 10.0.0.2"], ["gpu1", "gpu2 10.0.0.2"], "the name of gpu1, the address of gpu2"),
        (["gpu1.a", "gpu1.b"], ["gpu1"], "both match node gpu1"),
        (["GPU1", "gpu1"], ["gpu1"], "both match node gpu1"),
        (["gpu1@gone"], ["gpu1"], "ran on gone"),
    ],
)
def test_never_guesses(hosts, nodes, problem):
    assert problem in place(hosts, nodes)


def test_the_map_comes_first():
    assert place(["GPU1:0@gpu1"], ["gpu1", "n"], {"gpu1": "n"}) == "n"
    assert place(["a", "b"], ["n"], {"a": "n", "b": "n"}) == "n"
    assert "is mapped to gone" in place(["gpu1"], ["gpu1"], {"gpu1": "gone"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("gap", ["  ", "\t", ",", " ; ", "="])
def test_reads_maps_as_people_save_them(tmp_path, encoding, gap):
    text = f'# racks\r\n\r\nGPU1{gap}"n1"\r\ngpu2{gap}N2 # new\r\n'
    (tmp_path / "map").write_bytes(text.encode(encoding))
    assert read_node_map(tmp_path / "map") == {"gpu1": "n1", "gpu2": "N2"}


@pytest.mark.parametrize(
    "data, message",
    [
        (b"a b\nc\n", "line 2: expected"),
        (b"a b\nA c\n", "line 2: A is already mapped"),
        (b"a\0 \0b\0", "not text"),
        (b"\xe9 b", "not text"),
        (b"a b\n" * 2**21, "over the limit"),
    ],
    ids=range(5),
)
def test_refuses_a_bad_map(tmp_path, data, message):
    (tmp_path / "map").write_bytes(data)
    with pytest.raises(BadInput, match=message):
        read_node_map(tmp_path / "map")


@pytest.mark.parametrize(
    "text, size, limit", [("5%", 4, 1), ("5%", 39, 1), ("5%", 40, 2), ("0%", 9, 0), ("7", 9, 7)]
)
def test_the_total_cap_rounds_down_but_not_to_nothing(text, size, limit):
    assert share(text).of(size) == limit
