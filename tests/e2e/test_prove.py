"""fabsweep-launch --prove on stand-in cards. tests/lab has it with the real ib_write_bw."""

import contextlib
import json
import os
import re

import pytest
from conftest import run
from gpu_nodes import GpuNodes
from standin.layouts import alike
from standin.preload import build_preload
from standin.replay import recorded, replayed

CARDS = """
rocex0c42a1030017aabb 0000:18:00.0 eth up 400 390 rail0 10.61.1.{n}/24 16
mlx5_5 0000:9a:00.0 ib up 400 390 compute - 16
mlx5_9 0000:29:00.0 eth up 100 97 front 10.60.0.{n}/24 16 bond=bond0.7 uplink=28
"""
INTERFACE = "e00001800f0"
SERIAL = b"MT2233\x01X0042"
PERFTEST = """#!/bin/sh
echo "$*" >>"$(dirname "$0")/calls"
case $* in *mlx5_5*) gbps=390.00 ;; *) gbps=780.00 ;; esac
echo " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]"
echo " 65536      1487700          0.00               $gbps \t\t   1.487731"
"""


def plug_card(folder):
    folder.mkdir(parents=True)
    module = bytearray(640)
    module[0] = 0x11
    module[34:42] = b"\x1f\x40" * 4
    module[148:164], module[196:212] = b"ACME".ljust(16), SERIAL.ljust(16)
    (folder / "eeprom").write_bytes(module)
    (folder / "statistics").write_text("rx_prio3_pause: 7\nmodule_unplug: 0\nunheard_of: 5\n")
    for name, value in {"fec": 8, "pfc": 8, "pause": 0}.items():
        (folder / name).write_text(str(value))


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proof")
    verbs = build_preload("cluster_verbs", folder)
    preload = f"{verbs}:{build_preload('fake_kernel', folder, '-lmnl')}"
    for rank in "01":
        plug_card(folder / "kernel" / rank / INTERFACE)
    (folder / "ib_write_bw").write_text(PERFTEST)
    (folder / "ib_write_bw").chmod(0o755)
    with contextlib.closing(GpuNodes(folder / "n", alike(2, CARDS), preload)) as cluster:
        cluster.variables["FAKE_KERNEL"] = folder / "kernel"
        words = ("--prove", folder / "bundle.json", "--rounds=1", "--", "--traffic-class", 106)
        path = f"{folder}:{os.environ['PATH']}"
        done = run(*cluster.launcher, *words, expect=3, env={**os.environ, "PATH": path})
    return folder, done.stdout


def test_each_rail_is_compared_under_the_same_settings(proof):
    folder, printed = proof
    assert re.search(r"aabb\): fabsweep 7[78]\d.*ib_write_bw 780 .*they agree", printed)
    assert re.search(r"mlx5_5\): fabsweep 7[78]\d.*ib_write_bw 390 .*THEY DIFFER", printed)
    calls = (folder / "calls").read_text().splitlines()
    assert sorted(("--tclass=106" in call, call.endswith("10.0.0.1")) for call in calls) == [
        (roce, client) for roce in (False, True) for client in (False, True)
    ]


def test_the_bundle_tells_no_name_address_or_serial_number(proof):
    text = (proof[0] / "bundle.json").read_text()
    assert "unheard_of: 5" in text and b"ACME".hex() in text
    for secret in ("gpu1", "gpu2", "10.61.", "10.60.", "0c42a103", "X0042", b"X0042".hex()):
        assert secret not in text


def test_the_bundle_replays_to_the_same_inventory(proof, tmp_path):
    ports = json.loads((proof[0] / "bundle.json").read_text())["ports"]
    assert len(ports) == 6 and ports[1]["facts"]["optic_rx_dbm"] == "-1.0 -1.0 -1.0 -1.0"
    for index, port in enumerate(ports):
        assert replayed(port, tmp_path / str(index)) == recorded(port)


def test_a_bundle_s_paths_stay_inside_the_replay_s_folder(proof, tmp_path):
    port = json.loads((proof[0] / "bundle.json").read_text())["ports"][0]
    port["read"]["file"].update({str(tmp_path / "absolute"): "", "../../relative": ""})
    replayed(port, tmp_path / "replay")
    assert os.listdir(tmp_path) == ["replay"]
