"""What simulated switches' counters add to a sweep, and what a watch makes of them."""

import pytest
from conftest import BUILD, run
from simulated import notes, simulate, verdict_of

START, FROM = 1.8e9, 1200
UPLINK = {"a": "leaf1", "a_port": "swp6", "b": "spine1", "b_port": "swp2", "direction": "a-to-b"}


def watched(folder, *options):
    run(BUILD / "tests" / "sim" / "watchsim", "--db", folder / "watch.db", *options)
    return verdict_of(folder / "watch.db")


def only_finding(verdict):
    assert not verdict["stragglers"] + verdict["suspects"]
    [finding] = verdict["fabric"]
    return finding


@pytest.mark.parametrize("routing", ["afresh", "by-load"])
@pytest.mark.parametrize("how", ["0.25:out", "0.5:lossy"])
def test_counters_narrow_a_set_to_the_bad_cable(routing, how, tmp_path):
    shape = (
        f"--cabled --ecmp --nodes 32 --leaf-size 4 --adaptive {routing} --bad-cables leaf1:6:{how}"
    )
    simulate(shape, "--db", tmp_path / "without.db")
    simulate(shape, "--db", tmp_path / "with.db", "--switch-counters")
    before = verdict_of(tmp_path / "without.db")["fabric"]
    assert before and all(each["ambiguous"] and len(each["cables"]) > 1 for each in before)
    verdict = verdict_of(tmp_path / "with.db")
    [after] = verdict["fabric"]
    assert not verdict["stragglers"]
    [cable] = after["cables"]
    assert not after["ambiguous"] and (cable["a"], cable["a_port"]) == ("leaf1", "6")
    assert after["cause"] == ("bad-optic" if "lossy" in how else None)


def test_a_day_of_microbursts_gives_no_finding(tmp_path):
    verdict = watched(tmp_path, "--for", "1d")
    assert verdict["status"] == "healthy" and not verdict["notes"]


@pytest.mark.parametrize("fault", ["host", "switch", "drops"])
def test_one_spike_is_no_finding(fault, tmp_path):
    assert watched(tmp_path, "--fault", fault, "--until", FROM + 45)["status"] == "healthy"


def test_a_storm_s_source_is_named_and_its_victims_are_not(tmp_path):
    finding = only_finding(watched(tmp_path, "--fault", "host"))
    assert (finding["kind"], finding["cause"]) == ("storm", "pfc-storm")
    assert finding["part"] == "node5 port eth1"
    assert finding["far_end"] == {"switch": "leaf1", "port": "swp2"}
    assert finding["began_at"] == pytest.approx(START + FROM, abs=30)
    assert "23 more links, 15 of them from hosts" in finding["evidence"][-1]


@pytest.mark.parametrize(
    "options, switch, words",
    [
        (["switch"], "spine1", "nothing pauses it"),
        (["host", "--unread", 1], None, "leaf1 or beyond it"),
        (["deadlock"], None, "deadlock"),
    ],
)
def test_storms_that_no_host_is_seen_to_start(options, switch, words, tmp_path):
    finding = only_finding(watched(tmp_path, "--fault", *options))
    assert finding.get("switch") == switch and words in finding["summary"]


def test_pauses_behind_a_full_link_blame_nobody(tmp_path):
    verdict = watched(tmp_path, "--fault", "incast")
    assert verdict["status"] == "healthy" and notes(verdict)["pausing"]["cause"] == "congestion"


def test_light_errors_drops_and_pauses_are_one_finding(tmp_path):
    finding = only_finding(watched(tmp_path, "--fault", "fading"))
    assert (finding["kind"], finding["cause"]) == ("link-errors", "bad-optic")
    assert finding["cables"] == [UPLINK] and "laser is steady" in finding["next_step"]
    assert finding["began_at"] == pytest.approx(START + FROM + 60, abs=90)
    for words in ("fell from", "crc_errors", "tx_discards", "pauses spread", "passed on"):
        assert words in " ".join(finding["evidence"])


@pytest.mark.parametrize("fault, kind", [("drops", "lossy"), ("flaps", "flapping")])
def test_what_else_lasts(fault, kind, tmp_path):
    finding = only_finding(watched(tmp_path, "--fault", fault))
    assert finding["kind"] == kind and "leaf1 port swp6" in finding["summary"]
