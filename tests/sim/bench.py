"""The simulated benchmark rows. Needs `scripts/build test`; --small is a smoke run."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("FABSWEEP_BUILD", TESTS.parent / "build" / "test"))
sys.path.insert(0, str(TESTS / "bench"))

from figures import ROUNDS, Spread, show  # noqa: E402

FABSWEEP = BUILD / "prefix" / "bin" / "fabsweep"
FABRIC = "--rails 8 --leaf-size 32 --coupled"
# Rank 0's seconds for a step of 1,024 nodes, as tests/bench/scale_rows.py projects them.
OVERHEAD = 0.040  # from one load to the next
ALL_WORK = 0.107  # with what it does under load
SHELL_QUERY = "SELECT src, rail, avg(gbps) FROM matrix GROUP BY src, rail"
HELD_OUT_SEED = 9_100_000  # the rules were tuned on lower seeds


def simulate(flags, *more):
    command = [BUILD / "tests" / "sim" / "fabsim", *flags.split(), *more]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def row(what, figure, target, met):
    show("simulation", what, figure, target, met)


def found(score):
    return (
        f"{score['slow_ports_named']} of {score['slow_ports_counted']} slow ports named, "
        f"{score['healthy_ports_blamed']} healthy ones blamed"
    )


def is_accurate(score):
    return (
        score["healthy_ports_blamed"] == 0
        and score["slow_ports_named"] >= 0.99 * score["slow_ports_counted"]
    )


def score_rows(folder, fabrics, nodes):
    flags = f"--fabrics {fabrics} --nodes {nodes} --seed {HELD_OUT_SEED}"
    both = simulate(flags, "--db", folder / "score.db")
    whole = both["robust"]
    for name, score in {"all": whole, **whole["parts"], "--baseline mean": both["plain"]}.items():
        undecidable = 1 - score["slow_ports_counted"] / max(score["slow_ports"], 1)
        passed, alarmed = score["sick_fabrics_passed"], score["healthy_fabrics_alarmed"]
        row(
            f"{score['fabrics']} fabrics of 4 to {nodes} nodes: {name}",
            f"{found(score)} ({undecidable:.0%} undecidable); {passed} of {score['sick_fabrics']} "
            f"sick ones passed; {alarmed} of {score['healthy_fabrics']} healthy ones need attention",
            "99% named, none blamed, none passed, 0.5%",
            is_accurate(score) and passed == 0 and alarmed <= 0.005 * score["healthy_fabrics"],
        )


def sweep_rows(db, nodes):
    flags = f"--nodes {nodes} {FABRIC} --bad-percent 1 --overhead {OVERHEAD}"
    adaptive = simulate(flags, "--db", db)
    fixed = simulate(flags, "--duration", "5")
    lost_at = OVERHEAD + (300 - adaptive["seconds"]) / adaptive["steps"]
    row(
        f"{nodes} x 8 with 1% bad ports, {OVERHEAD * 1000:.0f} ms between steps",
        f"{adaptive['seconds']:.0f} s in {adaptive['steps']} steps, of which retests "
        f"{adaptive['retest_seconds']:.0f} s in {adaptive['retest_steps']}; "
        f"lost above {lost_at * 1000:.0f} ms between steps; "
        f"{adaptive['seconds'] + adaptive['steps'] * (ALL_WORK - OVERHEAD):.0f} s "
        f"if all {ALL_WORK * 1000:.0f} ms of rank 0's work held the fabric up",
        "300 s",
        adaptive["seconds"] <= 300,
    )
    row(
        "its detection",
        f"{found(adaptive['robust'])}; with 5 s windows ({fixed['seconds']:.0f} s) "
        f"{found(fixed['robust'])}",
        "no worse",
        adaptive["robust"]["slow_ports_named"] >= fixed["robust"]["slow_ports_named"]
        and adaptive["robust"]["healthy_ports_blamed"] <= fixed["robust"]["healthy_ports_blamed"],
    )
    cells = nodes * (nodes - 1) * 8
    size = db.stat().st_size / cells
    row(
        f"its database of {cells} cells, 8 flows each, with an FEC counter on every port",
        f"{size:.1f} bytes a cell",
        "100",
        size <= 100,
    )


def dead_rail_rows(nodes):
    """With fabsweep-run's own time-out, and the shortest time between steps, which is the hardest."""
    flags = f"--nodes {nodes} {FABRIC} --pair-timeout 5 --no-counters"
    healthy = simulate(flags)["seconds"]
    for fault, when in (("dead", "from the start"), ("dies", "from half way")):
        seconds = simulate(flags, "--fault", f"{fault}:all:3")["seconds"]
        added = seconds / healthy - 1
        figure = f"{added:.1%} more ({seconds:.0f} against {healthy:.0f} s)"
        row(f"{nodes} x 8 with a rail dead {when}", figure, "10%", added <= 0.1)


def quick_rows(sizes):
    networks = ["", "--ecmp --shuffle", "--ecmp --oversubscription 3", "--no-latency --noise 2"]
    runs = [
        simulate(
            f"--quick --nodes {nodes} --rails 2 --leaf-size 16 --coupled {network} "
            f"--bad-percent {percent} --seed {HELD_OUT_SEED + nodes + percent}"
        )
        for nodes in sizes
        for network in networks
        for percent in (1, 3, 5)
    ]
    keys = {
        "slow_ports_named": "slow_ports_named_in_all",
        "slow_ports_counted": "slow_ports",
        "healthy_ports_blamed": "healthy_ports_blamed",
    }
    score = {key: sum(run["robust"][source] for run in runs) for key, source in keys.items()}
    steps = max(run["steps"] for run in runs)
    row(
        f"--quick, {len(runs)} fabrics of {sizes[0]} to {sizes[-1]} nodes, up to 5% bad ports",
        f"at most {steps} steps, {found(score)}",
        "16 steps, 99% named and none blamed",
        steps <= 16 and is_accurate(score),
    )


def cost_of(command):
    """Processor seconds, which other work on the machine disturbs least, and peak MiB."""
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.WEXITSTATUS(status) if os.WIFEXITED(status) else -1
    if child.returncode not in (0, 1, 3):
        raise subprocess.CalledProcessError(child.returncode, command)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def reader_rows(folder, db, nodes):
    tenth = folder / "tenth.db"
    simulate(f"--nodes {round(nodes / 10**0.5)} {FABRIC} --bad-percent 1", "--db", tenth)
    commands = {"shell": ["sqlite3", db, SHELL_QUERY]}
    for size, path in (("", db), ("tenth ", tenth)):
        commands[size + "verdict"] = [FABSWEEP, "verdict", "--db", path]
        commands[size + "report"] = [FABSWEEP, "report", "--db", path, "--out", folder / "report"]
    rounds = [{name: cost_of(line) for name, line in commands.items()} for _ in range(ROUNDS)]

    def median(name, column, over=None):
        return Spread(
            costs[name][column] / (costs[over][column] if over else 1) for costs in rounds
        )

    for name, most in (("verdict", 3), ("report", 6)):
        ratio, memory = median(name, 0, "shell"), median(name, 1)
        row(
            f"{name} of that database, in processor time",
            f"{median(name, 0):.1f} s against the sqlite3 shell's {median('shell', 0):.1f} s, "
            f"ratio {ratio:.2f}, in {float(memory):.0f} MiB",
            f"{most}x, and 1024 MiB",
            memory < 1024 and ratio.at_most(most),
        )
        growth = [median(name, column, "tenth " + name) for column in (0, 1)]
        row(
            f"{name} with ten times the cells",
            f"the time by {growth[0]:.1f} and the memory by {growth[1]:.1f}",
            "12x",
            growth[1] <= 12 and growth[0].at_most(12),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="small sizes, to check that it runs")
    small = parser.parse_args().small
    nodes = 32 if small else 1024
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        score_rows(folder, *((20, 32) if small else (10_000, 128)))
        quick_rows([64] if small else [64, 250, 1024, 4096])
        sweep_rows(folder / "large.db", nodes)
        dead_rail_rows(nodes)
        reader_rows(folder, folder / "large.db", nodes)


if __name__ == "__main__":
    main()
