"""The fabric in a report: switches and cables, their counters, and the inside of a host."""

import sqlite3
from contextlib import closing

import pytest
from conftest import BUILD, run
from report_data import CABLED, HOSTILE, report_of, simulate
from rows import insert
from sim.hosts_inside import Host
from standin import pcie_trees as trees

Image = pytest.importorskip("PIL.Image")

SOUND, UNTESTED, SLOW, DEAD = (211, 234, 217), (127, 147, 181), (197, 34, 26), (232, 113, 10)
CRC_ERRORS, RX_DBM = 10, 17


@pytest.fixture(scope="module")
def cabled(tmp_path_factory):
    return report_of(simulate(tmp_path_factory.mktemp("cabled"), CABLED))


def tile_colours(page, out):
    """By cable: its colour in fabric.png, from near its tile's corner."""
    image = Image.open(out / "fabric.png").convert("RGB")
    width, height = page.ask("[data.fabric.width, byId('fabric-picture').naturalHeight]")
    zoom, heading = image.width / width, image.height - height
    return {
        key: image.getpixel(((x + wide / 2) * zoom, (y + 1) * zoom + heading))
        for key, (x, y, wide, _) in page.ask("cables.map(({ key, box }) => [key, box])")
    }


def test_bad_and_untested_cables_stand_out(page, cabled, tmp_path):
    page.open(cabled)
    colours = tile_colours(page, cabled)
    slow = {"leaf1:6", *(f"leaf{leaf}:7" for leaf in range(6))}
    assert len(colours) == 24 and (cabled / "fabric.svg").exists()
    assert colours == {key: SLOW if key in slow else SOUND for key in colours}
    out = report_of(simulate(tmp_path, "--cabled --ecmp --nodes 16 --leaf-size 4 --stop-after 3"))
    page.open(out)
    assert set(tile_colours(page, out).values()) == {UNTESTED}
    assert [line for line in page.texts("#untested li") if line.startswith("16 cables: ")]
    assert not (report_of(simulate(tmp_path, "--nodes 4")) / "fabric.png").exists()


def test_a_cable_and_a_switch_open_to_their_flows(page, cabled):
    page.open(cabled)
    page.click_in_fabric("cables.find(({ key }) => key === 'leaf1:6')")
    page.driver.refresh()
    assert page.find("#details h2").text == "leaf1 port 6 ↔ spine1 port 2"
    _, rate, flow, _, across = page.texts("#details .readings tbody tr:first-child td")
    assert float(rate.split()[0]) < 110 and across == "leaf1 port 6 → spine1 port 2"
    assert flow.split()[0] in ("gpu4", "gpu5", "gpu6", "gpu7")
    assert page.find("#details").text.count("Not read in this run") == 2
    page.press("Close")
    page.click_in_fabric("switches.find(({ name }) => name === 'spine2')")
    assert page.texts("#details :is(h2, .part)") == ["spine2", "switch spine2"]
    assert "→ spine2" in "".join(page.texts("#details .readings td"))
    page.visit(cabled, "node=gpu5")
    assert page.texts("#details .part") == ["switch spine2", "leaf1 port 6 -> spine1 port 2"]


def add_samples(db, ends):
    """Ten reads of each end. The second end's errors start, and its light falls, at the sixth."""
    with closing(sqlite3.connect(db)) as connection, connection:
        (start,) = connection.execute("SELECT started_at FROM runs").fetchone()
        for end, (name, port) in enumerate(ends):
            insert(
                connection, "switches", [(1, end, name, "snmp", None, 10, 0, 1, start, start + 10)]
            )
            insert(connection, "switch_ports", [(1, end, end, port, 1 << CRC_ERRORS | 1 << RX_DBM)])
        rows = [(at, 1, CRC_ERRORS, 700, 1000) for at in range(6, 11)]
        rows += [(0, 0, RX_DBM, -1.5, 0), (0, 1, RX_DBM, -1.5, 0), (6, 1, RX_DBM, -9, 0)]
        rows = [(1, round(1000 * (start + at)), 0, 0, *rest) for at, *rest in rows]
        columns = "(run, at_ms, number, state, port, signal, value, milliseconds)"
        insert(connection, "samples", rows, columns)


def test_both_ends_counters_have_a_time_axis_and_names_stay_text(page, tmp_path):
    db = simulate(tmp_path, CABLED)
    leaf, spine, port = HOSTILE[0], HOSTILE[2], HOSTILE[5]
    with closing(sqlite3.connect(db)) as connection, connection:
        names = [(leaf, "leaf1"), (spine, "spine1"), (HOSTILE[4], "spine2"), (HOSTILE[6], "leaf0")]
        connection.executemany("UPDATE devices SET name = ? WHERE name = ?", names)
        connection.execute("UPDATE plugs SET port = ? WHERE port = '6'", (port,))
    add_samples(db, [(leaf, port), (spine, "2")])
    page.open(report_of(db))
    assert f"{leaf} port {port} -> {spine} port 2" in page.texts("#work .part")
    assert page.find("#signals canvas").is_displayed()
    assert page.texts("#signals tbody tr")[0] == f"{spine} port 2crc_errors3.5k in all"
    errors, light = page.ask("signalSeries.slice(0, 2).map(({ bins }) => [bins[30], bins[90]])")
    assert errors == pytest.approx([0, 700], abs=1) and light == [-1.5, -9]
    assert page.search(f"{leaf}:{port}") == [f"{leaf}:{port}"]
    page.find("#hits a").click()
    page.driver.refresh()
    assert page.find("#details h2").text == f"{leaf} port {port} ↔ {spine} port 2"
    rows = page.texts("#details tr")
    assert f"{leaf} port {port}rx_dbm-1.5" in rows and f"{spine} port 2rx_dbm-9 to -1.5" in rows
    assert page.ask("[window.hacked, document.scripts.length]") == [None, 2]


def test_a_watch_shows_damage_before_congestion(page, tmp_path):
    run(BUILD / "tests/sim/watchsim", "--fault", "fading", "--db", tmp_path / "watch.db")
    page.open(report_of(tmp_path / "watch.db"))
    assert page.texts("#work .part") == ["leaf1 port swp6 -> spine1 port swp2"]
    first = page.texts("#signals tbody td:nth-child(2)")[:4]
    assert first[0] == "crc_errors" and "rx_dbm 1" in first
    assert not page.find("#heatmaps").is_displayed()


def test_a_fault_inside_a_host_is_shown_in_its_tree(page, tmp_path):
    stand_in = trees.build_gpu_stand_in(tmp_path)["LD_LIBRARY_PATH"]
    host = Host(trees.dgx_h100(), tmp_path, stand_in)
    host.devices["gpu2"].trained, host.limits = (32.0, 8), {"gpu2": 190}
    host.run("--db", tmp_path / "sweep.db", expect=1)
    page.open(report_of(tmp_path / "sweep.db"))
    gpu = f"GPU {host.label('gpu2')}"
    assert gpu in page.texts("#work .part")[0] and "--self-test" in page.texts("#work dd")[-1]
    (blamed,) = page.texts("#host .blamed")
    assert blamed.startswith(gpu) and "x8, built for 32 GT/s x16" in blamed
    assert not page.find("#heatmaps").is_displayed()
    page.visit(tmp_path / "out", "node=node")
    assert page.texts("#details .blamed") == [blamed]


@pytest.mark.parametrize(
    "options, rows, words",
    [
        ("ring --fault tx:3:0:0.3", 5, "gpu3 → gpu4 rail 0"),
        ("incast --fault rx:3:1:0.3", 12, "gpu3 rail 1"),
        ("cross-rail --crossings 0:1:0", 2, "failed"),
    ],
    ids=["ring", "incast", "cross-rail"],
)
def test_a_pattern_s_figures_take_the_place_of_heatmaps(page, tmp_path, options, rows, words):
    page.open(report_of(simulate(tmp_path, f"--nodes 16 --rails 2 --pattern {options}")))
    found = page.texts("#pattern tbody tr")
    assert len(found) >= rows and words in found[0]
    assert page.find("#pattern").is_displayed() and not page.find("#heatmaps").is_displayed()


def test_1024_nodes_and_their_fabric_fit_a_mail(page, tmp_path):
    options = "--cabled --ecmp --nodes 1024 --rails 8 --leaf-size 32 --cables --by-destination"
    out = report_of(simulate(tmp_path, f"{options} --bad-cables leaf70:35:0"))
    assert (out / "index.html").stat().st_size < 15_000_000
    page.open(out)
    assert page.ask("[switches.length, cables.length]") == [512, 8192]
    assert [key for key, colour in tile_colours(page, out).items() if colour == DEAD] == [
        "leaf70:35"
    ]
    assert page.find("#fabric-picture").size["height"] < 1600
