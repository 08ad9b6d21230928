"""Runs each cmocka program, built with ASan and UBSan."""

import os
from pathlib import Path

import pytest
from conftest import SANITIZED, run

PROGRAMS = sorted(source.stem for source in Path(__file__).parent.glob("test_*.c"))


@pytest.mark.parametrize("program", PROGRAMS)
def test_unit(program, tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    run(SANITIZED / "tests" / "unit" / program, cwd=tmp_path, env=environment, timeout=300)
