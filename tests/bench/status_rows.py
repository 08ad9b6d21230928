"""`status` over a year of nights, against a tenth of them and against one verdict."""

import os
import random
import resource
import shutil
import tempfile
from pathlib import Path

from bench.figures import interleave, show
from conftest import run
from nights import sweep

NODES, RAILS, NIGHTS = 192, 8, 365


def seconds(*command, cache):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    run("fabsweep", *command, expect=(0, 1, 3), env={**os.environ, "XDG_CACHE_HOME": str(cache)})
    return used() - before


def simulate(folder, share):
    chance, faults = random.Random(1), {}
    year, month = folder / "year.db", folder / "month.db"
    for night in range(NIGHTS):
        faults = {node: fault for node, fault in faults.items() if chance.random() > 0.2}
        faults[chance.randrange(NODES)] = "tx:1:0.5"
        idle = sorted(chance.sample(range(NODES), NODES // 3)) if share else range(NODES // 3)
        sweep(year, idle, faults, "--no-counters", days_ago=NIGHTS - night, rails=RAILS)
        if night + 1 == NIGHTS // 10:
            shutil.copy(year, month)


def measure(folder, what):
    year, month, cache = folder / "year.db", folder / "month.db", folder / "cache"

    def status(db, cold):
        if cold:
            shutil.rmtree(cache, ignore_errors=True)
        else:
            seconds("status", "--db", db, cache=cache)
        return seconds("status", "--db", db, cache=cache)

    for cold in (False, True):
        title = f"status of {NIGHTS} runs {what}, {'with no' if cold else 'with its'} cache"
        peers = [
            (f"{NIGHTS // 10} runs", 2, lambda: status(month, cold)),
            ("one verdict", 3, lambda: seconds("verdict", "--db", year, cache=cache)),
        ]
        for name, most, peer in peers:
            ours, theirs, ratio = interleave(lambda: status(year, cold), peer)
            figure = f"{ratio:.2f} times ({1000 * ours:.0f} against {1000 * theirs:.0f} ms)"
            show("simulation", f"{title}, against {name}", figure, f"{most}x", ratio.at_most(most))


if __name__ == "__main__":
    for what, share in (("on random thirds", True), ("on the same nodes", False)):
        with tempfile.TemporaryDirectory() as scratch:
            simulate(Path(scratch), share)
            measure(Path(scratch), what)
