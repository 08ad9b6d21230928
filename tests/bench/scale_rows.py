"""Real MPI ranks on stand-in cards: rank 0's processor time for a step, and a whole sweep."""

import argparse
import contextlib
import statistics
import subprocess
import tempfile
from pathlib import Path

from bench.figures import Spread, show
from conftest import ROOT, run
from hosts import wait_until
from lab.rig import verdict
from standin import layouts
from standin.preload import build_preload

SOURCE = "verbs stand-in"
# Rank 0's work does not depend on the rate, and two cores can feed thousands of ports this slow.
CARD = "mlx5_{0} 0000:{0}1:00.0 ib up 0.05 0.049 compute - 16\n"
OPTIONS = ("--size", "4096", "--duration", "0.2", "--node-timeout", "600", "--pair-timeout", "60")
# Without longer naps, a few hundred idle ranks would spend two cores on looking for mail.
RANK = """echo 25000000 >/proc/$$/timerslack_ns
FABSWEEP_NODE_NAME=gpu$((OMPI_COMM_WORLD_RANK + 1)) exec "$@"
"""
ISOLATED = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "sh")
ENDS_WITH_US = ("setpriv", "--pdeathsig", "TERM")
SKIPPED_STEPS, MEASURED_STEPS = 2, 11
PROJECTED_NODES = 1024


@contextlib.contextmanager
def sweeping(libraries, ranks, rails):
    """Yields mpirun and its folder."""
    ports = layouts.alike(ranks, "".join(map(CARD.format, range(rails))))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        folder = Path(name)
        layouts.write_verbs(ports, folder)
        layouts.write_sysfs(ports[:rails], folder / "sys")
        (folder / "meter").touch()
        command = [*ISOLATED, *ENDS_WITH_US, "mpirun", "--allow-run-as-root", "--oversubscribe"]
        command += ["--bind-to", "none", "--mca", "pml", "ob1", "--mca", "btl", "tcp,self"]
        command += ["--mca", "btl_tcp_if_include", "lo", "-np", str(ranks)]
        command += ["-x", f"LD_PRELOAD={':'.join(map(str, libraries))}"]
        command += ["-x", f"CLUSTER_VERBS={folder}", "-x", f"STEP_METER={folder}/meter"]
        command += ["sh", "-c", RANK, "sh", "fabsweep-run", "--db", folder / "sweep.db"]
        command += ["--sysfs-root", folder / "sys", *OPTIONS]
        # In a session of their own, thousands of threads leave other programs their share.
        with open(folder / "log", "w") as log, subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        ) as mpirun:
            try:
                yield mpirun, folder
            except AssertionError:
                print((folder / "log").read_text())
                raise
            finally:
                mpirun.terminate()


def step_costs(libraries, ranks):
    """Milliseconds for each step: from one's load to the next one's, and in all."""
    with sweeping(libraries, ranks, rails=8) as (mpirun, folder):

        def marks():
            assert mpirun.poll() is None, "the sweep ended early"
            lines = (folder / "meter").read_text().splitlines()[2 * SKIPPED_STEPS :]
            return len(lines) > 2 * MEASURED_STEPS and lines

        lines = wait_until(marks, 900, "the steps")
    ms = [[int(word) / 1e6 for word in line.split()[1:]] for line in lines]
    steps = list(zip(ms[::2], ms[1::2], ms[2::2]))  # its start, its stop and the next start
    return {
        "between steps": [sum(after[:2]) - sum(stop[:2]) for _, stop, after in steps],
        "in all": [sum(after) - sum(start) for start, _, after in steps],
    }


def step_rows(libraries, sizes):
    medians = {"between steps": [], "in all": []}
    for ranks in sizes:
        for part, costs in step_costs(libraries, ranks).items():
            medians[part].append(statistics.median(costs))
            print(f"[{SOURCE}] rank 0's ms {part}, {ranks} x 8: {Spread(costs):.1f}", flush=True)
    for part, values in medians.items() if len(sizes) > 1 else ():
        slope, start = statistics.linear_regression(sizes, values)
        projected = start + slope * PROJECTED_NODES
        print(f"[{SOURCE}] rank 0's ms {part}, projected to {PROJECTED_NODES} x 8: {projected:.0f}")


def whole_row(library, ranks):
    with sweeping([library], ranks, rails=1) as (mpirun, folder):
        assert mpirun.wait(3000) == 0
        found = verdict(folder / "sweep.db")
    cells = found["coverage"]["cells_measured"]
    met = found["status"] == "healthy" and cells == ranks * (ranks - 1)
    figure = f"{found['status']}, {cells} cells"
    show(SOURCE, f"a whole sweep of {ranks} ranks on one rail", figure, "healthy, all cells", met)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", nargs="*", type=int, default=[32, 64, 128, 256], metavar="RANKS")
    parser.add_argument("--whole", nargs="*", type=int, default=[256], metavar="RANKS")
    options = parser.parse_args()
    mpi = run("pkg-config", "--cflags", "--libs", "ompi-c").stdout.split()
    with tempfile.TemporaryDirectory() as folder:
        verbs = build_preload("cluster_verbs", folder)
        meter = build_preload("step_meter", folder, f"-I{ROOT}", f"-I{ROOT}/src", *mpi)
        step_rows([verbs, meter], options.steps)
        for ranks in options.whole:
            whole_row(verbs, ranks)


if __name__ == "__main__":
    main()
