"""index.html in headless Chromium: the heatmaps and a node's details."""

import pytest
from report_data import FAILED, HOSTILE, PAUSE_TX_US, SOME_SIGNALS, make_report

webdriver = pytest.importorskip("selenium.webdriver")


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """gpu11 receives slowly on rail 1, and sends pauses in steps 2 and 4 to 6."""

    def rate(src, dst, rail):
        return FAILED if (src, dst, rail) == (1, 2, 0) else 120 if (dst, rail) == (11, 1) else 390

    pauses = [(2, 2, 1, 11, PAUSE_TX_US, 654_321), (4, 6, 1, 11, PAUSE_TX_US, 1_500_000)]
    folder = tmp_path_factory.mktemp("faulty")
    return make_report(folder, 16, rate, rails=2, counters=pauses, signals=SOME_SIGNALS)


def test_the_port_to_pull_comes_first(page, faulty):
    page.open(faulty)
    first = page.find(".finding")
    assert page.find("h1").text.startswith("1 straggler")
    assert "gpu11 rail 1 receiving" in " ".join(first.text.split()) and "Check cable" in first.text
    assert first.rect["y"] + first.rect["height"] < 500
    assert page.texts("#ranking td:first-child")[0] == "gpu11"
    assert "mlx5_1 × 16" in page.find("#inventory").text


def test_hovering_shows_a_pair_and_its_numbers(page, faulty):
    page.open(faulty)
    tip = page.tip(1, 3, 11, 16)
    assert tip.startswith("gpu3 → gpu11, rail 1")
    assert "119." in tip or "118." in tip
    assert "latency 3 µs, p99 4.5 µs" in tip and "gpu11 (straggler)" in tip
    assert "unreachable, retry exceeded" in page.tip(0, 1, 2, 16)
    page.press("Latency")
    assert "Latency: 3 µs" in page.tip(0, 5, 6, 16)


def test_clicking_shows_a_node_with_its_counters_in_time(page, faulty):
    page.open(faulty)
    page.point(1, 3, 11, 16).click().perform()
    assert page.find("#details h2").text == "gpu11"
    rows = page.texts("#details tr")
    assert "2026-01-01 03:00:02.00003:00:03.0002gpu8654,321" in rows
    assert "2026-01-01 03:00:04.00003:00:07.0004–61,500,000" in rows
    assert "devicemlx5_1" in rows and len(page.texts("#details canvas")) == 3
    page.press("Rail 0")
    assert "No counter moved" in page.find("#details").text
    page.press("Close")
    assert not page.find("#details").is_displayed()


def test_the_keyboard_reaches_cells_and_nodes(page, faulty):
    keys = webdriver.Keys
    page.open(faulty)
    canvas = page.find(".plot canvas")
    canvas.send_keys(keys.DOWN * 4, keys.RIGHT)
    assert page.find("#tip").text.startswith("gpu4 → gpu1, rail 0")
    canvas.send_keys(keys.ENTER)
    assert page.find("#details h2").text == "gpu4"
    page.driver.switch_to.active_element.send_keys(keys.ESCAPE)
    assert page.search("U15") == ["gpu15"]


def test_the_verdict_needs_no_script(page, faulty):
    page.driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        page.open(faulty)
        assert page.find(".finding .part").text == "gpu11 rail 1"
        assert page.find("#still img").get_property("naturalWidth") > 500
    finally:
        page.driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})


def test_it_fits_a_phone_and_prints_every_heatmap(page, faulty):
    page.resize(360, 700)
    page.open(faulty)
    assert page.find("html").get_property("scrollWidth") <= 360
    page.driver.print_page()
    assert page.texts(".map > h3") == ["Bandwidth", "Latency", "PFC pause time"]


def test_the_policy_forbids_the_network(page, faulty):
    page.open(faulty)
    violated = page.driver.execute_async_script(
        """addEventListener("securitypolicyviolation", (e) => arguments[0](e.effectiveDirective));
        fetch(location.href).catch(() => {});"""
    )
    assert violated == "connect-src"
    assert page.driver.get_log("browser")


def test_names_stay_text(page, tmp_path):
    page.open(make_report(tmp_path, HOSTILE, lambda src, *_: 100 if src == 0 else 390))
    assert page.texts(".finding .part")[0] == f"{HOSTILE[0]} rail 0"
    assert sorted(page.texts("#ranking td:first-child")) == sorted(HOSTILE)
    assert page.tip(0, 7, 3, 8).startswith(f"{HOSTILE[7]} → {HOSTILE[3]}")
    page.find(".finding summary").click()
    page.find(".finding .controls a:last-of-type").click()
    page.driver.refresh()
    assert page.find("#details h2").text == HOSTILE[0]
    assert page.driver.execute_script("return [window.hacked, document.scripts.length]") == [
        None,
        2,
    ]


def test_a_grid_by_port_fits_the_window_and_names_each_port(page, tmp_path):
    out = make_report(
        tmp_path, 128, lambda src, *_: 200 if src == 9 else 390, steps=5, mode="quick"
    )
    page.open(out)
    assert "Quick run" in page.find("header").text
    canvas = page.find(".plot canvas")
    assert canvas.size["height"] < 800
    canvas.send_keys(webdriver.Keys.DOWN * 2, webdriver.Keys.RIGHT * 2)
    assert page.find("#tip").text.startswith("gpu9, rail 0, sending\nBandwidth: 199 Gb/s")


def test_a_large_run_has_exact_numbers_for_flagged_ports_only(page, tmp_path):
    out = make_report(tmp_path, 512, lambda src, *_: 200 if src == 301 else 390)
    assert (out / "index.html").stat().st_size < 2_000_000
    page.open(out)
    tip = page.tip(0, 150, 20, 256)
    assert tip.startswith("gpu300 … gpu301 → gpu40 … gpu41") and "gpu301 (straggler)" in tip
    page.point(0, 150, 20, 256).click().perform()
    assert page.find("#details h2").text == "gpu301"
    assert "Show more (1,014 left)" in page.find("#details").text
    page.find("#details .readings .link").click()
    text = page.find("#details").text
    assert "merged tiles" in text and "At its best this port sent 3" in text
    assert "with flagged ports, which are not typical" in text and "gpu301" not in text
