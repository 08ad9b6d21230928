"""Instructions for each write, counted by callgrind against a NIC that completes at once."""

import re
import tempfile
from pathlib import Path

from bench.figures import show
from conftest import BUILD, run

with tempfile.TemporaryDirectory() as folder:
    counts = Path(folder) / "counts"
    callgrind = ("valgrind", "--tool=callgrind", f"--callgrind-out-file={counts}")
    program = BUILD / "tests" / "bench" / "write_loop"
    writes = int(run(*callgrind, "--toggle-collect=bench_load", program).stdout)
    each = int(re.search(r"^totals: (\d+)", counts.read_text(), re.M)[1]) / writes
what = "instructions a write, the stand-in's own included"
show("verbs stand-in", what, f"{each:.0f}", "at most 100", each <= 100)
