"""The quick part of tests/package/check."""

import os

from conftest import ROOT, need, run


def test_a_deb_built_from_the_tarball_sweeps_and_reports():
    need("dpkg-buildpackage", "dh", "mpirun")
    environment = {**os.environ, "FABSWEEP_PACKAGE_QUICK": "1"}
    done = run(ROOT / "tests" / "package" / "check", "deb", env=environment, timeout=600)
    assert "deb: passed" in done.stdout
