"""The TCP transport on loopback: throughput against iperf3, and the time between windows."""

import json
import socket
import subprocess
import tempfile
from pathlib import Path

from bench.figures import ROUNDS, Spread, interleave, show
from conftest import run
from lab.rig import query


def sweep(ranks, seconds, sql):
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder) / "sweep.db"
        mpirun = ("mpirun", "--oversubscribe", "--allow-run-as-root", "--bind-to", "none")
        options = ("--transport", "tcp", "--duration", seconds, "--db", db)
        run(*mpirun, "-np", ranks, "fabsweep-run", *options)
        return query(db, sql)


def fabsweep_pair():
    return sweep(2, 3, "SELECT sum(gbps) FROM matrix")[0][0]


def iperf3_pair():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    serve = ("iperf3", "--server", "--one-off", "--forceflush", "-B", "127.0.0.1", "-p", port)
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            done = run("iperf3", "-c", "127.0.0.1", "-p", port, "--bidir", "-t", 3, "--json")
        finally:
            server.terminate()
    end = json.loads(done.stdout)["end"]
    return (
        sum(end[key]["bits_per_second"] for key in ("sum_received", "sum_received_bidir_reverse"))
        / 1e9
    )


def share_outside_windows():
    """From one step's start to the next one's; warm-up, pings and drain all count as outside."""
    steps = sweep(8, 0.25, "SELECT DISTINCT started_at FROM measurements WHERE phase = 'sweep'")
    starts = sorted(start for start, in steps)
    return 1 - 0.25 * (len(starts) - 1) / (starts[-1] - starts[0])


ours, theirs, ratio = interleave(fabsweep_pair, iperf3_pair)
figure = f"ratio {ratio:.2f}; {ours:.1f} against {theirs:.1f} Gb/s, both directions summed"
show("TCP", "a pair on loopback against iperf3 --bidir", figure, "0.95", ratio.at_least(0.95))
share = Spread(share_outside_windows() for _ in range(ROUNDS))
what = "time outside measurement, 8 ranks, 0.25 s windows"
show("TCP", what, f"{share:.1%}", "at most 10%", share.at_most(0.1))
