"""Soft-RoCE: accuracy, time for a step and unshaped throughput, against ib_write_bw."""

import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from bench.figures import interleave, show
from lab.rig import PAYLOAD_SHARE, RAILS, RATE_MBIT, Lab, query

SOURCE = "Soft-RoCE"
# Its defaults flood a 5 Mbit/s link, so it gets what works there.
SHAPED_SETTINGS = "-s 16384 -t 8 -u 20"
CANDIDATES = (
    "",
    "-q 8 -t 16",
    "-s 65536 -t 8",
    "-s 262144 -t 8",
    "-s 1048576 -t 4",
    "-q 8 -t 4",
)


def perftest_pair(lab, server, client, rail, settings):
    """Returns both directions summed in Gb/s, and the seconds until the client had ended."""
    # Under emulation it sometimes cannot calibrate its clock, and then prints no result.
    for _ in range(5):
        started = time.monotonic()
        with lab.perftest_server(server, rail, f"-b -D 5 {settings}") as command:
            printed = lab.on(client, f"timeout 60 {command}", expect=None)
            seconds = time.monotonic() - started
        if result := re.search(r"^\s*\d+\s+\d+\s+[\d.]+\s+([\d.]+)", printed, re.M):
            return float(result[1]), seconds
    raise RuntimeError(f"ib_write_bw {settings} gave no result:\n{printed}")


def scripted_step(lab):
    lab.shape_all()
    pairs = [(0, 1, rail) for rail in range(RAILS)]
    with ThreadPoolExecutor(len(pairs)) as pool:
        results = list(pool.map(lambda pair: perftest_pair(lab, *pair, SHAPED_SETTINGS), pairs))
    return max(seconds for _, seconds in results)


def cell_errors(db):
    shaped = RATE_MBIT / 1000 * PAYLOAD_SHARE
    return [abs(gbps / shaped - 1) for gbps, in query(db, "SELECT gbps FROM matrix")]


def show_errors(what, errors):
    figure = f"worst {max(errors):.1%}, median {statistics.median(errors):.1%}, "
    figure += f"{sum(error > 0.05 for error in errors)} of {len(errors)} past 5%"
    show(SOURCE, f"{what}, off the shaped payload rate", figure, "5%", max(errors) <= 0.05)


def accuracy_rows(lab):
    lab.shape_all()
    show_errors("cells with adaptive windows", cell_errors(lab.sweep("--soak", 50, quiet=True)))
    show_errors("cells with 5 s windows", cell_errors(lab.sweep("--duration", 5, quiet=True)))


def our_step(lab):
    lab.shape_all()
    db = lab.sweep("--soak", 6, ranks=2, quiet=True)
    steps = "SELECT min(started_at), max(started_at), max(step) FROM measurements"
    ((first, last, count),) = query(db, f"{steps} WHERE phase = 'sweep'")
    return (last - first) / count


def step_row(lab):
    theirs, ours, ratio = interleave(lambda: scripted_step(lab), lambda: our_step(lab))
    what = "a step of scripted ib_write_bw -b -D 5, over ours"
    show(SOURCE, what, f"{ratio:.1f}; {theirs:.2f} against {ours:.2f} s", 8, ratio.at_least(8))


def our_throughput(lab):
    db = lab.sweep("--duration", 5, "--hca", "=rxe0", ranks=2, quiet=True)
    return query(db, "SELECT sum(gbps) FROM matrix")[0][0]


def their_throughput(lab, settings):
    return perftest_pair(lab, 0, 1, 0, settings)[0]


def despite_a_panic(measure, lab, *arguments):
    """Unshaped, Soft-RoCE can crash its guest's kernel."""
    try:
        return measure(lab, *arguments)
    except AssertionError:
        if not any("Kernel panic" in log.read_text() for log in lab.folder.glob("node[01].log")):
            raise
    print(f"a guest's kernel crashed in {measure.__name__}, which runs again", flush=True)
    lab.boot()
    return measure(lab, *arguments)


def throughput_row(lab):
    lab.shape_all("off")
    best = max(CANDIDATES, key=lambda settings: despite_a_panic(their_throughput, lab, settings))
    ours, theirs, ratio = interleave(
        lambda: despite_a_panic(our_throughput, lab),
        lambda: despite_a_panic(their_throughput, lab, best),
    )
    what = f"unshaped throughput against ib_write_bw -b at its best ({best or 'defaults'})"
    figure = f"{ratio:.2f}; {ours:.3f} against {theirs:.3f} Gb/s, both directions summed"
    show(SOURCE, what, figure, 1, ratio.at_least(1))


if __name__ == "__main__":
    with Lab() as running:
        accuracy_rows(running)
    with Lab(nodes=2) as running:
        step_row(running)
        throughput_row(running)
