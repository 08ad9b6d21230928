"""The verdict's first lines in a terminal, and tickets."""

import json
import re
import shlex

import pytest
from conftest import run
from report_data import CABLED, SIX_FAULTS, make_db, simulate


def printed(*words, expect=0):
    return run("fabsweep", *words, expect=expect).stdout


def work_list(text):
    return [re.split(r"\s{2,}", line[5:]) for line in text.split("\n\n")[0].splitlines()[1:]]


@pytest.fixture(scope="module")
def cabled(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("cabled"), CABLED)


@pytest.fixture(scope="module")
def six(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("six"), SIX_FAULTS)


def test_each_part_has_one_line_and_the_widest_harm_is_first(cabled):
    lines = work_list(printed("verdict", "--db", cabled, expect=1))
    assert [line[0] for line in lines] == [
        "switch spine2",
        "leaf1 port 6 -> spine1 port 2",
        "gpu9 rail 0",
    ]
    assert lines[1][1] == "one way" and lines[1][3] == "Reseat or replace cable and optics"
    assert lines[2][1] == "sending" and re.fullmatch(r"slow, at [23]\d%", lines[2][2])


def test_what_is_proven_comes_before_a_suspect(six):
    text = printed("verdict", "--db", six, expect=1)
    assert text.startswith("Verdict: 5 stragglers\n  1  gpu") and "\n  6? gpu9 rail 0" in text


def test_a_note_of_several_rails_is_said_once(tmp_path):
    db = simulate(tmp_path, "--nodes 16 --rails 4 --leaf-size 4 --oversubscription 2")
    notes = json.loads(printed("verdict", "--db", db, "--json"))["notes"]
    assert [note["kind"] for note in notes].count("oversubscribed") == 4
    text = printed("verdict", "--db", db)
    assert text.count("oversubscription") == 1 and "rail 0 (and alike on rails 1-3): " in text


def test_a_paced_run_is_not_called_healthy(tmp_path):
    text = printed("verdict", "--db", simulate(tmp_path, "--nodes 4 --paced"))
    assert text.startswith("Verdict: data intact; speed was not judged")


def test_a_ticket_has_both_ends_and_how_to_recheck(cabled):
    ticket = printed("ticket", "--db", cabled, "leaf1:6")
    assert ticket == printed("ticket", "--db", cabled, 2)
    assert "Cable:     leaf1 port 6 -> spine1 port 2" in ticket and "retests across it" in ticket
    assert re.search(r"Run: +1 \(simulation\).*\nDate: +20", ticket) and "-- --cables" in ticket
    assert "Far end:   leaf2 port 2" in printed("ticket", "--db", cabled, "gpu9")


def test_a_ticket_is_of_one_fault(tmp_path):
    db = make_db(tmp_path, 8, lambda src, *_: 100 if src == 1 else 390)
    assert "no fault 'gpu'" in run("fabsweep", "ticket", "--db", db, "gpu", expect=2).stderr
    db = simulate(tmp_path / "two", "--nodes 8 --rails 4 --fault tx:1:0,rx:1:2")
    assert "gpu1/rail2" in run("fabsweep", "ticket", "--db", db, "gpu1", expect=2).stderr
    assert "receiving" in printed("ticket", "--db", db, "gpu1/rail2")


def test_a_name_is_one_word_of_the_recheck(tmp_path):
    names = ["a'; echo $(b) \"", *"bcdefgh"]
    db = make_db(tmp_path, names, lambda src, *_: 100 if src == 0 else 390)
    assert shlex.split(printed("ticket", "--db", db, 1).splitlines()[-1])[-2:] == [
        "--nodes",
        names[0],
    ]
