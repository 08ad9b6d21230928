"""The report's folder, and its pictures judged by their pixels."""

import resource
import signal
from collections import Counter
from xml.etree import ElementTree

import pytest
from conftest import run
from report_data import CRC_ERRORS, FAILED, PAUSE_TX_US, SOME_SIGNALS, make_db, make_report

Image = pytest.importorskip("PIL.Image")
ImageChops = pytest.importorskip("PIL.ImageChops")

ALWAYS = {f"{name}.{end}" for name in ("bandwidth", "latency", "pfc") for end in ("png", "svg")}
FRAME, WHITE, DIAGONAL = (0xC9, 0xCE, 0xD6), (255, 255, 255), (0xB4, 0xB9, 0xC2)
FAILURE, UNAVAILABLE, STRAGGLER = (0xE8, 0x49, 0x1D), (0xE4, 0xDF, 0xEA), (0xC5, 0x22, 0x1A)


def picture(path):
    return Image.open(path).convert("RGB")


def colours(image):
    return Counter({colour: count for count, colour in image.getcolors(1 << 24)})


def plot_box(image):
    """The inside of the first panel's frame."""
    data, frame = image.tobytes(), bytes(FRAME)
    top, left = divmod(data.index(frame * 100) // 3, image.width)
    while image.getpixel((left, top)) == FRAME:
        left, top = left + 1, top + 1
    right, bottom = left, top
    while image.getpixel((right, top - 1)) == FRAME:
        right += 1
    while image.getpixel((left - 1, bottom)) == FRAME:
        bottom += 1
    thickness = 2 if image.getpixel((left - 2, top)) == FRAME else 1
    return left, top, right - thickness, bottom - thickness


def tiles(path, rows, columns=None):
    """Each tile's colour, from near its corner where no number or shape is."""
    image, columns = picture(path), columns or rows
    left, top, right, bottom = plot_box(image)
    width, height = (right - left) / columns, (bottom - top) / rows
    return {
        (row, column): image.getpixel((left + (column + 0.1) * width, top + (row + 0.1) * height))
        for row in range(rows)
        for column in range(columns)
    }


def lightness(colour):
    return 0.3 * colour[0] + 0.6 * colour[1] + 0.1 * colour[2]


def dark(found):
    return {at for at, colour in found.items() if lightness(colour) < 195 and colour != DIAGONAL}


def names_in(folder):
    return {path.name for path in folder.iterdir()}


@pytest.mark.parametrize("unit", [1, 1e-5])
def test_each_kind_of_cell_has_its_own_look(tmp_path, unit):
    def rate(src, dst, rail):
        return {(0, 1): FAILED, (1, 0): None}.get((src, dst), unit * (310 if src == 5 else 390))

    out = make_report(tmp_path, 8, rate)
    found = tiles(out / "bandwidth.png", 8)
    assert (found.pop((0, 1)), found.pop((1, 0))) == (FAILURE, WHITE)
    assert {found.pop((node, node)) for node in range(8)} == {DIAGONAL}
    assert dark(found) == {(5, dst) for dst in range(8) if dst != 5}
    noise = [lightness(colour) for (src, _), colour in found.items() if src != 5]
    assert max(noise) - min(noise) < 3

    image = picture(out / "bandwidth.png")
    left, top, _, bottom = plot_box(image)
    height = (bottom - top) // 8
    margins = [image.crop((0, top + i * height, left, top + (i + 1) * height)) for i in range(8)]
    assert [STRAGGLER in colours(margin) for margin in margins] == [i == 5 for i in range(8)]


def test_one_slow_receiver_shows_among_merged_tiles(tmp_path):
    def rate(src, dst, rail):
        return 250 if dst == 301 else 390

    out = make_report(tmp_path, 512, rate, steps=127)
    measured = {(row, 301 // 2) for row in range(128, 192)}
    assert dark(tiles(out / "bandwidth.png", 256)) == measured


def test_a_quick_run_of_4096_nodes_shows_each_port(tmp_path):
    out = make_report(
        tmp_path, 4096, lambda src, *_: 100 if src == 2600 else 390, steps=5, mode="quick"
    )
    image = picture(out / "bandwidth.png")
    left, top, right, bottom = plot_box(image)
    middles = image.crop((left, top, right, bottom)).resize((128, 64), Image.NEAREST)
    found = {(y, x): middles.getpixel((x, y)) for y in range(64) for x in range(128)}
    assert WHITE not in found.values()
    assert dark(found) == {(2600 // 64, 2600 % 64 * 2)}


def test_absent_counters_are_not_drawn_as_zero(tmp_path):
    zero = tiles(make_report(tmp_path, 4, signals=SOME_SIGNALS) / "pfc.png", 4)[0, 1]
    absent = colours(picture(make_report(tmp_path, 4) / "pfc.png"))
    assert zero not in (UNAVAILABLE, WHITE) and zero not in absent
    assert [colour for colour, _ in absent.most_common(2)] == [WHITE, UNAVAILABLE]


def test_pauses_go_on_a_pair_only_if_counted_in_one_step(tmp_path):
    once = [(1, 1, 0, 3, PAUSE_TX_US, 500_000)]
    out = make_report(tmp_path, 4, counters=once, signals=SOME_SIGNALS)
    assert dark(tiles(out / "pfc.png", 4)) == {(1, 3)}
    ranged = [(0, 2, 0, 3, PAUSE_TX_US, 1_500_000)]
    out = make_report(tmp_path, 4, counters=ranged, signals=SOME_SIGNALS)
    assert dark(tiles(out / "pfc.png", 4, 2)) == {(3, 1)}


@pytest.mark.parametrize("header", [{"source": "tcp"}, {"finished": 0}, {"mode": "quick"}])
def test_source_and_coverage_are_on_the_picture(tmp_path, header):
    def heading(**header):
        return picture(make_report(tmp_path, 2, **header) / "latency.png").crop((0, 0, 1500, 140))

    assert ImageChops.difference(heading(), heading(**header)).getbbox()


def test_any_name_can_be_drawn_and_long_ones_are_cut(tmp_path):
    def drawn(name):
        out = make_report(tmp_path, [name, "<script>", b"bad\xff\x1b", "x" * 255])
        assert "script" not in (out / "bandwidth.svg").read_text()
        return picture(out / "bandwidth.png")

    first, second = drawn("节点一"), drawn("节点二")
    assert ImageChops.difference(first, second).getbbox()
    assert first.width <= 1600


def test_the_folder_holds_this_run_and_keeps_other_files(tmp_path):
    errors = [(0, 0, 0, 1, CRC_ERRORS, 7)]
    out = make_report(tmp_path, 2, counters=errors, signals=SOME_SIGNALS)
    assert names_in(out) == ALWAYS | {"index.html", "crc_errors.png", "crc_errors.svg"}
    for path in out.glob("*.svg"):
        assert ElementTree.parse(path).getroot().tag.endswith("svg")
    (out / "photo.png").write_text("mine")
    assert names_in(make_report(tmp_path, 2)) == ALWAYS | {"index.html", "photo.png"}


def test_a_run_with_no_readings_still_has_a_report(tmp_path):
    assert names_in(make_report(tmp_path, 2, steps=0, finished=0)) == ALWAYS | {"index.html"}


def test_a_failed_write_leaves_the_earlier_report_whole(tmp_path):
    out = make_report(tmp_path, 2)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    largest_picture = max(len(before[name]) for name in ALWAYS)
    db = make_db(tmp_path, 2, lambda *_: 100)
    for limit in (1000, (largest_picture + len(before["index.html"])) // 2):

        def restrict():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        done = run("fabsweep", "report", "--db", db, "--out", out, expect=2, preexec_fn=restrict)
        assert f"cannot write {out}/" in done.stderr
        assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_the_folder_is_made_or_refused_clearly(tmp_path):
    db = make_db(tmp_path, 2)
    run("fabsweep", "report", "--db", db, "--out", tmp_path / "a" / "b")
    assert (tmp_path / "a" / "b" / "index.html").exists()
    done = run("fabsweep", "report", "--db", db, "--out", db, expect=2)
    assert "a file has that name" in done.stderr
    run("fabsweep", "report", "--db", db, "--run", 9, "--out", tmp_path / "c", expect=2)
    assert not (tmp_path / "c").exists()
