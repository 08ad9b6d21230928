"""Fixtures shared by every test. scripts/test builds the programs and puts them on PATH."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytest_plugins = ["browsing"]

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("FABSWEEP_BUILD", ROOT / "build" / "test"))
SANITIZED = Path(os.environ.get("FABSWEEP_SANITIZED", ROOT / "build" / "sanitized"))
FIELD_DATA = Path(os.environ.get("FABSWEEP_FIELD_DATA", ROOT.parent / "shared" / "data"))
NO_FIELD_DATA = "no data from real systems (set FABSWEEP_FIELD_DATA)"


class TimedOut(AssertionError):
    pass


def run(*command, expect=0, timeout=120, **options):
    """Runs a command, checks its exit code (one, several, or None for any) and returns it."""
    try:
        done = subprocess.run(
            [str(word) for word in command],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            **options,
        )
    except subprocess.TimeoutExpired as late:
        printed = b"\n".join((late.stdout or b"", late.stderr or b"")).decode(errors="replace")
        raise TimedOut(f"{command} did not end in {timeout} s\n{printed}") from None
    allowed = (expect,) if isinstance(expect, int) else expect
    assert (
        allowed is None or done.returncode in allowed
    ), f"{command} exited with {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def need(*programs, root=False):
    """Skips the test unless these programs are installed; --no-skips makes that a failure."""
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        pytest.skip(f"not installed: {', '.join(missing)}")
    if root and os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def field_data():
    """Measurements and sysfs trees from real systems, which are not ours to ship."""
    if not FIELD_DATA.is_dir():
        pytest.skip(NO_FIELD_DATA)
    return FIELD_DATA


@pytest.fixture(scope="module")
def makers():
    if "FABSWEEP_MAKERS" not in os.environ:
        pytest.skip("no headers of the GPUs' makers (.ci/run sets FABSWEEP_MAKERS)")
    return Path(os.environ["FABSWEEP_MAKERS"])


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count skipped tests as failures")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.skipped and item.config.getoption("--no-skips"):
        if NO_FIELD_DATA not in str(report.longrepr):
            report.outcome = "failed"
            report.longrepr = item.repr_failure(call.excinfo)


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats:
        count = {kind: len(reports) for kind, reports in reporter.stats.items()}
        failed = count.get("failed", 0) + count.get("error", 0)
        skipped = f", {count['skipped']} skipped" if "skipped" in count else ""
        reporter.write_line(f"{count.get('passed', 0)} passed, {failed} failed{skipped}")
