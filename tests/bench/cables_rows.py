"""How well simulated cables are named, and how long that takes. Give some of: score opensm size."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from bench.figures import show
from sim.bench import BUILD, FABSWEEP, OVERHEAD, SHELL_QUERY, cost_of, simulate
from sim.opensm import routed

HELD_OUT_SEED = 9_400_000  # the rules for cables were tuned on lower seeds
LARGE = "--cabled --ecmp --rails 8 --leaf-size 32 --pod-size 2 --coupled"
LARGE += f" --bad-percent 1 --bad-cable-percent 0.5 --seed {HELD_OUT_SEED} --overhead {OVERHEAD}"
TREES = ["--nodes 64 --leaf-size 8", "--nodes 96 --leaf-size 8 --pod-size 4"]
TREES += ["--nodes 96 --leaf-size 16 --oversubscription 2"]


def score_row(what, counts):
    blamed = counts["sound_blamed"] + counts["sound_sets_blamed"] + counts["ports_blamed"]
    show(
        "simulation",
        what,
        "{fabrics} fabrics; of {used} bad cables {named} named and {in_sets} in a set; of {apart} "
        "that routes tell apart {named_apart} named; blamed {sound_blamed} healthy cables, "
        "{sound_sets_blamed} healthy sets and {ports_blamed} ports, suspected {ports_suspected}; "
        "voting names {voting_named} and blames {voting_blamed}".format_map(counts),
        "99% named or in a set, and none blamed",
        blamed == 0 and counts["named"] + counts["in_sets"] >= 0.99 * counts["used"],
    )


def score_rows(_):
    rows = simulate(f"--cabled --fabrics 2000 --nodes 96 --seed {HELD_OUT_SEED}")["cables"]
    for name, counts in rows.items():
        score_row(name, counts)


def opensm_rows(folder):
    kinds = {"--cables": Counter(), "--as-import 100": Counter()}
    for shape in TREES:
        for engine in ("ftree", "updn", "minhop"):
            flags = routed(BUILD / "tests" / "sim" / "fabsim", shape, engine, folder)
            for kind, counts in kinds.items():
                for seed in range(HELD_OUT_SEED, HELD_OUT_SEED + 10):
                    faults = f"--bad-cable-percent 3 --bad-percent 1 --seed {seed}"
                    counts.update(*simulate(f"{kind} {faults}", *flags)["cables"].values())
    for kind, counts in kinds.items():
        score_row(f"routed by OpenSM, {kind}", counts)


def size_rows(folder):
    runs = {nodes: simulate(f"{LARGE} --cables --nodes {nodes}") for nodes in (256, 1024, 4096)}
    counts, seconds = runs[1024]["cables"]["ECMP"], runs[1024]["seconds"]
    score_row("--cables, 1024 x 8", counts)
    show(
        "simulation",
        "its time",
        f"{seconds:.0f} s, {counts['tested']} of {counts['cables']} cables tested",
        "60 s and 99.9%",
        seconds <= 60 and counts["tested"] >= 0.999 * counts["cables"],
    )
    steps = {nodes: run["steps"] for nodes, run in runs.items()}
    show("simulation", "steps by nodes", steps, "1.5x", steps[4096] <= 1.5 * steps[256])

    db = folder / "full.db"
    seconds = simulate(f"{LARGE} --nodes 1024", "--db", db)["seconds"]
    show("simulation", "the full sweep", f"{seconds:.0f} s", "300 s", seconds <= 300)
    own, memory = cost_of([FABSWEEP, "verdict", "--db", db])
    ratio = own / cost_of(["sqlite3", db, SHELL_QUERY])[0]
    figure = f"{own:.1f} s, {ratio:.2f}x the sqlite3 shell, in {memory:.0f} MiB"
    show("simulation", "its verdict", figure, "3x and 1024 MiB", ratio <= 3 and memory < 1024)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for part in sys.argv[1:] or ("score", "opensm", "size"):
            {"score": score_rows, "opensm": opensm_rows, "size": size_rows}[part](Path(name))
