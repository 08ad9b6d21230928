"""examples/acceptance on loopback. That has no RDMA card, so its remote shell is a stand-in."""

import os

from conftest import ROOT, run
from sweeps import query

AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
# Loopback's rates follow the processor, so only a wild one may count.
TCP = ("--transport", "tcp", "--duration", 0.1, "--threshold", 99)


def accept(folder, rsh, *options, expect):
    hosts, database = "localhost,localhost,localhost", folder / "sweep.db"
    environment = {**os.environ, **AS_ROOT, "RSH": rsh}
    script = ROOT / "examples" / "acceptance"
    return run(script, hosts, database, *TCP, *options, expect=expect, env=environment).stdout


def test_a_sound_cluster_passes_every_stage(tmp_path):
    assert accept(tmp_path, "true", expect=0).splitlines()[-1].startswith("PASS: 3 nodes")
    patterns = "SELECT value FROM run_settings WHERE name = 'pattern' ORDER BY run"
    assert query(tmp_path / "sweep.db", patterns) == [("pairs",), ("ring",), ("incast",)]


def test_the_first_stage_that_fails_ends_it(tmp_path):
    printed = accept(tmp_path, "false", expect=1)
    assert "localhost did not pass" in printed and not (tmp_path / "sweep.db").exists()
    printed = accept(tmp_path, "true", "--expect-gbps", 1e6, expect=1)
    assert "under-line-rate" in printed
    assert printed.endswith("FAIL: every port and every cable\n")
