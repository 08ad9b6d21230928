"""Counters through real ranks over loopback, with a stand-in that answers the ethtool ioctl."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from conftest import SANITIZED, run
from standin.preload import build_preload
from test_run import named, rows

NODES = ("gpu0", "gpu1", "gpu2", "gpu3")
PAUSES = ("rx_prio3_pause", "tx_prio3_pause", "rx_prio3_pause_duration", "tx_prio3_pause_duration")


@pytest.fixture(scope="module")
def fake_kernel(tmp_path_factory):
    return build_preload("fake_kernel", tmp_path_factory.mktemp("preload"), "-lmnl")


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def ranks(folder, library, growth, *options):
    """Runs four ranks; `growth` gives, by rank, what mlx5's counters gain each second."""
    for rank in range(len(NODES)):
        rates = {**dict.fromkeys(PAUSES, 0), **growth.get(rank, {})}
        lines = (f"{name}: 0 {rate}\n" for name, rate in rates.items())
        put(folder / str(rank) / "lo" / "statistics", "".join(lines))
    prefix = (f"LD_PRELOAD={library}", f"FAKE_KERNEL={folder}")
    options = ("--transport", "tcp", *options)
    return run(*named(*NODES, options=options, prefix=prefix), cwd=folder)


def picture(db, folder):
    run("fabsweep", "report", "--db", db, "--out", folder)
    return (folder / "pfc.png").read_bytes()


def test_mlx5_pause_counters_reach_the_picture_and_name_a_slow_receiver(tmp_path, fake_kernel):
    db = tmp_path / "sweep.db"
    growth = {
        1: {"rx_prio3_pause": 9000, "rx_prio3_pause_duration": 10000},
        2: {"tx_prio3_pause": 20000, "tx_prio3_pause_duration": 400000},
    }
    ranks(tmp_path, fake_kernel, growth, "--db", db, "--duration", "0.1")

    counted = rows(db, "SELECT DISTINCT node, signal, priority FROM port_counters ORDER BY 1, 2")
    assert counted == [
        ("gpu1", "pause_rx_frames", 3),
        ("gpu1", "pause_rx_us", 3),
        ("gpu2", "pause_tx_frames", 3),
        ("gpu2", "pause_tx_us", 3),
    ]
    senders = "SELECT DISTINCT src FROM pfc WHERE signal = 'pause_tx_us' AND counted_at = 'dst'"
    assert sorted(rows(db, senders)) == [("gpu0",), ("gpu1",), ("gpu3",)]

    verdict = json.loads(run("fabsweep", "verdict", "--db", db, "--json", expect=(1, 3)).stdout)
    (finding,) = [found for found in verdict["stragglers"] + verdict["suspects"] if found["cause"]]
    assert (finding["node"], finding["cause"]) == ("gpu2", "slow-receiver")
    assert any("paused the switch" in line for line in finding["evidence"])

    # Halving the pauses changes no finding, so only the counters can change the picture.
    halved = tmp_path / "halved.db"
    shutil.copy(db, halved)
    with closing(sqlite3.connect(halved)) as connection, connection:
        connection.execute("UPDATE counters SET delta = delta / 2")
    assert picture(db, tmp_path / "a") == picture(db, tmp_path / "b")
    assert picture(halved, tmp_path / "c") != (tmp_path / "a" / "pfc.png").read_bytes()


def test_watch_ranks_by_a_users_counter_names_and_stores_nothing(tmp_path, fake_kernel):
    put(tmp_path / "ours.map", "ethtool acme_resends retransmits\n")
    growth = {rank: {"acme_resends": 0} for rank in range(4)}
    growth[3]["acme_resends"] = 200
    growth[0]["rx_prio3_pause_duration"] = 700000
    options = ("--watch", "1.5", "--json", "--counter-map", "ours.map")
    watched = json.loads(ranks(tmp_path, fake_kernel, growth, *options).stdout)
    ranking = [(entry["node"], entry["role"]) for entry in watched["ranking"]]
    assert ranking == [("gpu3", "sender"), ("gpu0", "affected")]
    assert watched["ranking"][0]["rates"]["retransmits"]["peers_per_second"] == 0
    assert (watched["ports_watched"], watched["ports_without_counters"]) == (4, 0)
    assert not list(tmp_path.glob("*.db"))


def test_check_finds_the_narrow_card_under_another_sysfs_root(tmp_path):
    for rank in range(4):
        card = tmp_path / f"sys{rank}" / "class" / "net" / "lo" / "device"
        put(card / "current_link_speed", "32.0 GT/s PCIe\n")
        put(card / "max_link_speed", "32.0 GT/s PCIe\n")
        put(card / "current_link_width", "8\n" if rank == 1 else "16\n")
        put(card / "max_link_width", "16\n")
    command = 'exec fabsweep-run --transport tcp --check --json --sysfs-root "sys$PMIX_RANK"'
    done = run(*named(*NODES, program="sh", options=("-c", command)), cwd=tmp_path)
    checked = json.loads(done.stdout)
    assert checked["status"] == "attention"
    assert [(found["node"], found["cause"]) for found in checked["setup"]] == [
        ("gpu1", "pcie-downtrained")
    ]
    assert [port["node"] for port in checked["ports"]] == list(NODES)
    assert checked["ports"][0]["facts"]["pcie_link"] == "32 GT/s x16"
    assert not list(tmp_path.glob("*.db"))


def test_check_runs_on_one_node_without_mpirun(tmp_path):
    done = run("fabsweep-run", "--check", "--transport", "tcp", "--interface", "lo", cwd=tmp_path)
    assert "127.0.0.1" in done.stdout and "no set-up problem" in done.stdout


def read_port(root, device, number, **environment):
    program = SANITIZED / "tests" / "unit" / "test_probe"
    done = run(program, root, device, number, "eth0", env={**os.environ, **environment})
    return dict(line.split("=", 1) for line in done.stdout.splitlines())


def test_sysfs_trees_of_real_hosts_read_without_error(field_data, tmp_path):
    ports = {}
    for port in (field_data / "sysfs").glob("*/class/infiniband/*/ports/*"):
        root, device = port.parents[4], port.parents[1].name
        found = read_port(root, device, port.name, FAKE_KERNEL=str(tmp_path))
        assert float(found["link_gbps"]) > 0 and found["sample"] == "" and found["firmware"]
        ports[root.name, device] = found
    assert "xmit_wait" in ports["h100", "mlx5_0"]["signals"]
    assert ports["h100", "mlx5_0"]["counters_saturated"] == "excessive_buffer_overrun_errors"
    assert "retransmits" in ports["h100", "mlx5_bond_0"]["signals"]
    assert ports["no-pma", "i40iw0"]["signals"] == ""
    assert "port_xmit_data" in ports["no-pma", "i40iw0"]["counters_unreadable"]


@pytest.mark.parametrize("function", ["pf", "vf"])
def test_the_names_of_a_real_ionic_card_are_known(field_data, tmp_path, function):
    names = (field_data / "ethtool" / f"ionic-{function}.txt").read_text()
    put(tmp_path / "eth0" / "statistics", names)
    signals = read_port(tmp_path, "ionic_0", 1, FAKE_KERNEL=str(tmp_path))["signals"].split()
    pauses = ["pause_rx_frames", "pause_tx_frames", "pause_rx_us", "pause_tx_us"]
    assert signals == [*pauses, "discards", "crc_errors"]
