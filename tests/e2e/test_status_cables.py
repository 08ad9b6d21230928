"""Cables between switches stand, are acknowledged and are cleared, as ports are."""

import pytest
from clusters import hook_without_cluster
from conftest import run
from imported import query
from nights import ack, excluded, export, status, sweep
from webhook import listening

BAD = "leaf1:6:0.25:out"
KNOWN = ("--reason", "ticket", "--for", "2d")


@pytest.fixture
def db(tmp_path):
    return tmp_path / "sweep.db"


def night(db, days_ago, *flags, bad=None, nodes=16):
    flags += ("--bad-cables", bad) if bad else ()
    fabric = ("--cabled", "--ecmp", "--leaf-size", 4)
    return sweep(db, range(nodes), {}, *fabric, *flags, days_ago=days_ago, rails=1)


def faults(db, *options):
    return [(each["kind"], each["run"], each["parts"]) for each in status(db, *options)["fabric"]]


@pytest.mark.parametrize("cabling", ["routes", "none"])
def test_a_cable_stands_until_a_run_vouches_for_it(db, cabling):
    night(db, 9, "--cabling", cabling, bad=BAD)
    ((kind, _, (name,)),) = found = faults(db)
    assert kind == "slow-cable" and (name.startswith("leaf1:6 - ") or cabling == "none")

    # These test every port again, and no cable.
    sweep(db, range(16), days_ago=8, rails=1)
    night(db, 7, "--cabling", cabling, "--quick", "--no-trace")
    run("fabsweep", "prune", "--db", db, "--keep", 1)
    assert faults(db) == found and excluded(db) == ""
    lines = export(db, "prometheus").splitlines()
    assert sum(line.startswith("fabsweep_cable_fault") and line[-1] == "1" for line in lines) == 1
    assert faults(db, "--nodes", "n[4,8]") == found
    assert cabling == "none" or faults(db, "--nodes", "n[0,8]") == []

    repaired = night(db, 6, "--cabling", cabling, "--cables")
    now = status(db)
    (cable,) = (each for each in now["cables"] if each["name"] == name)
    assert (now["status"], cable["state"], cable["run"]) == ("healthy", "ok", repaired)
    assert now["coverage"]["cables_tested"] == now["coverage"]["cables_known"] > 0


def test_an_acknowledged_cable_pages_only_when_it_gets_worse(db, tmp_path):
    with listening() as server:

        def pages():
            hook_without_cluster(tmp_path, "--db", db, "--max-age", "9d", "--notify", server.url)
            return len(server.posts)

        for days_ago in (6, 5):
            night(db, days_ago, bad=BAD)
            assert pages() == 1
        assert "no such fault" in ack(db, "--cable", "leaf1:5", *KNOWN, expect=2).stderr
        far_end = faults(db)[0][2][0].split(" - ")[1]
        ack(db, "--cable", far_end, *KNOWN)
        night(db, 4, bad=BAD)
        assert (pages(), status(db)["status"]) == (1, "healthy")
        assert "leaf1:6" in run("fabsweep", "status", "--db", db).stdout
        night(db, 3, bad="leaf1:6:0.25:both")
        assert (pages(), status(db)["status"]) == (2, "attention")
        night(db, 2)
        assert pages() == 3 and server.posts[-1]["changes"]["cleared"]


def test_a_set_of_cables_is_one_fault_and_can_be_cleared(db):
    blind = ("--cabling", "cables", "--no-trace")
    for days_ago in (6, 5):
        night(db, days_ago, *blind, bad=BAD)
    (fault,) = status(db)["fabric"]
    assert fault["ambiguous"] and fault["run"] == 2 and len(fault["parts"]) > 1
    ack(db, "--cable", "leaf1:6", *KNOWN)
    assert status(db)["status"] == "healthy"
    night(db, 4, *blind, nodes=4)
    assert status(db)["fabric"]
    night(db, 3, *blind)
    assert faults(db) == []


def test_a_set_does_not_take_the_place_of_a_named_cable(db):
    night(db, 6, bad=BAD)
    found = faults(db)
    night(db, 5, "--cabling", "cables", "--no-trace", bad=BAD)
    night(db, 4, "--cabling", "cables", "--no-trace")
    assert faults(db) == found != []
    ack(db, "--retire", "--cable", "leaf1:6", "--reason", "unplugged")
    assert faults(db) == [] and query(db, "SELECT count(*) FROM acks") == [(1,)]
