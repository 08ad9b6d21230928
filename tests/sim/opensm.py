"""Has the real OpenSM route a simulated fabric."""

import os
import subprocess
from pathlib import Path

IB_LAB = Path(__file__).resolve().parent.parent / "lab" / "ib-lab"


def routed(fabsim, shape, engine, folder):
    """Returns fabsim's flags for that shape, with OpenSM's routes and the real tools' output."""
    flags = ["--cabled", "--by-destination", *shape.split()]
    net, cabling, tables = (folder / name for name in ("net", "cabling.txt", "tables.txt"))

    def call(*words):
        environment = dict(os.environ, IB_LAB=str(folder / "ib"))
        return subprocess.run(
            words, env=environment, stdout=subprocess.PIPE, check=True, timeout=120
        ).stdout

    call(fabsim, *flags, "--cabling", "cables", "--save-cabling", net, "--dry-run")
    try:
        call(IB_LAB, "up", net, engine)
        cabling.write_bytes(call(IB_LAB, "run", "ibnetdiscover"))
        tables.write_bytes(call(IB_LAB, "run", "dump_fts"))
    finally:
        call(IB_LAB, "down")
    return [*flags, "--cabling", "none", "--tables", tables, "--fabric", cabling, tables]
