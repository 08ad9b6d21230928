"""The page's work list, what it says of each node, and finding and handing over a fault."""

import re
import sqlite3
from contextlib import closing

import pytest
from conftest import run
from report_data import PAUSE_TX_US, SIX_FAULTS, SOME_SIGNALS, make_db, report_of, simulate

webdriver = pytest.importorskip("selenium.webdriver")

# Notes what each chart paints, as [colour, x, y, width, height] or text.
RECORDER = """const { prototype } = CanvasRenderingContext2D;
prototype.fillRect = function (...box) { (this.canvas.drawn ??= []).push([this.fillStyle, ...box]) };
prototype.fillText = function (text) { (this.canvas.texts ??= []).push(text) };
goTo({ node: arguments[0] });
return [...document.querySelectorAll("#details canvas")].map((c) => [c.drawn, c.texts]);"""


@pytest.fixture(scope="module")
def ten(tmp_path_factory):
    """Ten faults, of which one is the switch of gpu48 to gpu63 on rail 2."""
    more = ",switch:60:2,tx:1:0,rx:2:3,down:33:3"
    return report_of(simulate(tmp_path_factory.mktemp("ten"), SIX_FAULTS + more))


def states(page):
    page.ask("document.querySelector('#ranking .more:not([hidden])')?.click()")
    rows = page.ask(
        "[...ranking.querySelectorAll('tr')].map((r) => [...r.cells].map((c) => c.innerText))"
    )
    return {row[0]: row[rows[0].index("State")] for row in rows[1:]}


@pytest.mark.parametrize("width, height, lines", [(1280, 800, 10), (390, 720, 5)])
def test_the_first_screen_is_the_work_list(page, ten, width, height, lines):
    page.resize(width, height)
    page.open(ten)
    shown = page.in_view("#work .finding")
    assert len(shown) >= lines and not page.in_view("#work dl")
    assert page.find("html").get_property("scrollWidth") <= width
    if width > 1000:
        assert "255 of 256 ports" in page.in_view("#tested li")
        assert "The switches' counters" in page.in_view("#untested li")


def test_the_terminal_has_the_same_list(page, ten):
    page.open(ten)
    printed = run("fabsweep", "verdict", "--db", ten.parent / "sweep.db", expect=1).stdout
    lines = [line.split()[1:] for line in printed.splitlines()[1:11]]
    assert [line.split()[1:] for line in page.texts("#work summary")] == lines
    assert " ".join(lines[0]).startswith("switch sw3 rail 2 leaf-fault, 16 ports at ")
    assert len([note for note in page.texts(".note") if "slower than others" in note]) == 1


def test_a_node_behind_a_bad_switch_is_not_ok(page, ten):
    page.open(ten)
    found = states(page)
    assert (found["gpu55"], found["gpu20"]) == ("behind switch sw3 rail 2", "ok")
    page.visit(ten, "node=gpu55")
    assert page.texts("#details .part") == ["switch sw3 rail 2"]
    page.visit(ten, "switch=sw3/rail2")
    assert sum(" Gb/s" in row for row in page.texts("#details tr")) == 12
    assert "Show more (4 left)" in page.find("#details").text


def test_a_node_behind_bad_uplinks_is_not_ok(page, tmp_path):
    options = "--nodes 32 --leaf-size 8 --name-leaves --oversubscription 2 --fault uplinks:9:0"
    page.open(report_of(simulate(tmp_path, options)))
    assert states(page)["gpu12"] == "behind uplinks of switch sw1 rail 0"
    alone, between = re.findall(r"\((\d+)% of line\)", page.texts("#distribution tr")[1])[:2]
    assert int(alone) > 95 and 40 < int(between) < 55
    assert "nothing in its way" in page.texts("#distribution th")[1]


def test_what_was_not_tested_is_not_ok(page, tmp_path):
    page.open(report_of(simulate(tmp_path, "--nodes 32 --targets gpu1 --partners gpu[2-7]")))
    found = states(page)
    assert (found["gpu1"], found["gpu20"]) == ("ok", "not tested")
    page.open(report_of(simulate(tmp_path, "--nodes 4 --paced")))
    assert page.find("h1").text == "Data intact; speed not judged"
    assert page.find("header").get_attribute("class") == "unjudged"
    assert set(states(page).values()) == {"speed not judged"}
    assert "threshold15%" in page.texts("#settings div")


@pytest.mark.parametrize("node", ["gpu5", "gpu50"], ids=["dead", "corrupting"])
def test_a_failed_transfer_has_no_bar(page, ten, node):
    page.open(ten)
    sent = page.driver.execute_script(RECORDER, node)[0][0][1:]
    failure = page.ask("cssColour(data.marks[Mark.FAILED].colour)")
    assert sent and all(colour == failure and height <= 5 for colour, *_, height in sent)


def test_a_counter_s_rate_is_over_its_own_interval(page, tmp_path):
    db = make_db(tmp_path, 4, counters=[(1, 1, 0, 2, PAUSE_TX_US, 800)], signals=SOME_SIGNALS)
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("UPDATE counters SET milliseconds = 4000")
    page.open(report_of(db))
    assert "up to 200 a second" in page.driver.execute_script(RECORDER, "gpu2")[2][1]


def test_a_healthy_node_s_flagged_partners_are_marked_and_last(page, ten):
    page.visit(ten, "node=gpu30&rail=1")
    assert not any("gpu17" in row or "gpu5 " in row for row in page.texts("#details .readings tr"))
    page.find("#details .readings .more").click()
    rows = page.texts("#details .readings:first-of-type tr")
    assert [row for row in rows[-4:] if "from gpu17 (straggler)" in row]


def test_one_search_has_the_exact_name_first(page, ten):
    page.open(ten)
    assert page.search("GPU1")[:2] == ["gpu1", "gpu10"]
    assert page.search("sw3")[2] == "sw3 rail 2"
    assert page.search("gpu17 -> gpu3")[0] == "gpu17 ↔ gpu3"
    page.find("#search").send_keys(webdriver.Keys.ENTER)
    assert page.find("#details h2").text == "gpu17 ↔ gpu3"
    assert len(page.texts("#details .readings tbody tr")) == 8


def test_addresses_survive_a_reload_and_work_with_back(page, ten):
    def back():
        page.driver.execute_async_script(
            "addEventListener('popstate', () => arguments[0](), { once: true }); history.back()"
        )

    page.open(ten)
    page.find("#work .finding:nth-of-type(4) summary").click()
    page.driver.refresh()
    assert page.texts("#work [open] .part") == ["gpu17 rail 1"]
    page.find("#work [open] .controls a:last-of-type").click()
    page.press("Rail 3")
    page.driver.refresh()
    assert page.texts("#details :is(h2, [aria-pressed=true])") == ["gpu17", "Rail 3"]
    back()
    assert not page.find("#details").is_displayed() and page.texts("#work [open]")
    back()
    assert not page.texts("#work [open]")


def test_copy_gives_the_command_s_ticket(page, tmp_path):
    db = simulate(tmp_path, "--nodes 8 --fault tx:3:0")
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute(
            "INSERT INTO facts (run, node, rail, name, value) VALUES (1, 3, 0, ?, ?)",
            ("optic_serial", "MT2233"),
        )
    page.visit(report_of(db), "fault=gpu3/rail0")
    page.ask("navigator.clipboard.writeText = async (text) => (window.copied = text)")
    page.press("Copy ticket")
    ticket = run("fabsweep", "ticket", "--db", db, "gpu3").stdout
    assert page.ask("copied") == ticket and "Serials:   optic_serial MT2233" in ticket


def test_a_report_of_some_nodes_covers_only_those(page, ten):
    db = ten.parent / "sweep.db"
    page.open(report_of(db, "--nodes", "gpu[16-19],GPU55", name="some"))
    assert page.texts("#work .part") == ["switch sw3 rail 2", "gpu17 rail 1"]
    assert page.find("h1").text == "1 straggler, 1 fabric finding"
    assert "Only 5 of the run's 64 nodes" in page.find("header").text
    assert sorted(page.texts("#ranking td:first-child")) == [
        f"gpu{n}" for n in (16, 17, 18, 19, 55)
    ]
    assert page.tip(1, 1, 0, 5).startswith("gpu17 → gpu16, rail 1") and not page.search("sw0")
    refused = run("fabsweep", "report", "--db", db, "--out", ten, "--nodes", "gpu99", expect=2)
    assert "has no node gpu99" in refused.stderr


def test_a_phone_keeps_the_time_and_the_retest_mark_in_view(page, ten):
    page.resize(390, 720)
    page.visit(ten, "node=gpu17")
    for offset in (0, 1000):
        page.ask("document.querySelector('#details .readings').scrollIntoView({block: 'center'})")
        page.ask(f"document.querySelector('#details .readings .scroll').scrollLeft = {offset}")
        assert re.search(r"\d\d:\d\d:[\d.]+ retest", page.in_view(".readings td:first-child")[0])


def test_focus_survives_show_more_and_print_says_what_it_cuts(page, ten):
    page.open(ten)
    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    try:
        assert page.find("#ranking .more").is_displayed()
        said = page.ask("getComputedStyle(ranking.querySelector('.more'), '::after').content")
        assert said == '"48 more rows are not printed."'
    finally:
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    page.find("#ranking .more").send_keys(webdriver.Keys.ENTER)
    assert page.ask("document.activeElement.sectionRowIndex") == 16
