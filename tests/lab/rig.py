"""Drives the Soft-RoCE lab, for its tests and the benchmarks."""

import json
import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

from conftest import BUILD, TimedOut, run

SCRIPT = Path(__file__).with_name("rxe-lab")
NODES, RAILS = 4, 2
RATE_MBIT = 5
# A 4,096-byte packet carries 74 more bytes of Ethernet, IP, UDP and RoCE.
PAYLOAD_SHARE = 4096 / (4096 + 74)

PATIENCE = 180  # seconds, for one mpirun


class LabBroke(Exception):
    """The emulated cluster failed, and not fabsweep. Only this earns a test a second try."""


class Lab:
    """Boots a lab of its own, or with LAB set uses the one that is running there."""

    def __init__(self, nodes=NODES, rails=RAILS, own=False):
        self.nodes, self.rails = nodes, rails
        self.borrowed = "LAB" in os.environ and not own
        self.folder = Path(os.environ["LAB"] if self.borrowed else "/var/tmp/fabsweep-lab")
        self.environment = dict(os.environ)
        if not self.borrowed:
            self.environment.update(LAB=str(self.folder), LAB_NS="fabsweep-lab")
        self.rw = None
        self.damaged = False

    def __enter__(self):
        (self.folder / "rw").mkdir(parents=True, exist_ok=True)
        # Guests cache files, so each build gets a folder of its own.
        self.rw = Path(tempfile.mkdtemp(dir=self.folder / "rw"))
        self.rw.chmod(0o777)
        shutil.copytree(BUILD / "prefix", self.rw / "prefix", symlinks=True)
        self.program = self.rw / "prefix" / "bin" / "fabsweep-run"
        try:
            if not self.borrowed:
                self.boot()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if not self.borrowed:
            self("down")
        shutil.rmtree(self.rw)

    def __call__(self, *words, **options):
        try:
            return run(SCRIPT, *words, env=self.environment, **options)
        except AssertionError as failure:
            logs = (self.folder / f"node{node}.log" for node in range(self.nodes))
            if any(log.exists() and b"Kernel panic" in log.read_bytes() for log in logs):
                self.damaged = True
                raise LabBroke("a guest's kernel crashed") from failure
            raise

    def boot(self):
        self("up", self.nodes, self.rails, timeout=600)
        self.damaged = False

    def on(self, node, command, **options):
        return self("on", f"node{node}", command, **options).stdout

    def shape_all(self, rate=f"{RATE_MBIT}mbit"):
        for node in range(self.nodes):
            for rail in range(RAILS):
                for direction in ("tx", "rx"):
                    self("shape", node, rail, direction, rate)

    def new_db(self):
        return Path(tempfile.mkdtemp(dir=self.rw)) / "sweep.db"

    def mpirun(self, *options, ranks=NODES, wrapper=(), **run_options):
        words = ("-np", ranks, *wrapper, self.program, *options)
        threads = []
        look = threading.Timer(PATIENCE - 30, lambda: threads.append(self.threads_of_ranks()))
        look.start()
        try:
            return self("mpirun", *words, timeout=PATIENCE, **run_options)
        except TimedOut as failure:
            self.damaged = True
            look.join()
            print(*threads)
            # Either mpirun outlived every rank, or one waits for the emulator's file server.
            if threads == [""] or any("p9_" in listed for listed in threads):
                raise LabBroke("the job hung outside fabsweep") from failure
            raise
        finally:
            look.cancel()

    def threads_of_ranks(self):
        """A line for each, with where in the kernel it waits."""
        ps = "pgrep -x fabsweep-run | xargs -r ps -L -o comm=,stat=,wchan:32= -p"
        return "".join(self.on(node, ps, expect=(0, 1), timeout=7) for node in range(self.nodes))

    def sweep(self, *options, quiet=False, **mpirun_options):
        db = self.new_db()
        printed = self.mpirun("--db", db, *options, **mpirun_options).stdout
        if not quiet:
            print(printed)
        return db

    @contextmanager
    def started(self, *words):
        """Runs a verb of the script in the background, and ends it if it outlives the block."""
        process = subprocess.Popen(
            [str(word) for word in (SCRIPT, *words)], env=self.environment, start_new_session=True
        )
        try:
            yield process
        finally:
            for ending in (signal.SIGTERM, signal.SIGKILL):
                if process.poll() is None:
                    os.killpg(process.pid, ending)
                    wait_for(lambda: process.poll() is not None, 5, required=False)

    @contextmanager
    def running(self, node, command, again=False):
        """Runs a command on a guest for the length of the block, or for ten minutes at most."""
        if again:
            command = "bash -c " + shlex.quote(f"while :; do {command}; sleep .2; done")
        pid_file = f"/run/{uuid.uuid4().hex}.pid"
        start = f"echo $BASHPID >{pid_file}; exec timeout 600 {command} >/dev/null"
        with self.started("on", f"node{node}", start):
            try:
                yield
            finally:
                self.on(node, f"kill $(<{pid_file}) 2>/dev/null", expect=None)

    @contextmanager
    def perftest_server(self, node, rail, settings, again=False):
        """Yields, once ib_write_bw listens, the command that its client is to run."""
        port = 18515 + rail
        gids = f"/sys/class/infiniband/rxe{rail}/ports/1/gids"
        gid = f"$(cd {gids}; for i in {{0..9}}; do [[ $(<$i) == *:ffff:* ]] && echo $i; done)"
        command = f"ib_write_bw -d rxe{rail} -x {gid} -p {port} --report_gbits {settings}"
        listens = f"grep -q ':{port:X} 00000000:0000 0A' /proc/net/tcp"
        with self.running(node, command, again):
            self.on(node, f"for i in {{1..600}}; do {listens} && exit; sleep .05; done; false")
            yield f"{command} 10.0.0.{node + 1}"

    def launcher(self, *words):
        """The script's words for fabsweep-launch with these."""
        mpi_options = self("mpi-options").stdout.splitlines()
        return ("beside", self.program.with_name("fabsweep-launch"), *mpi_options, *words)

    def launched(self, db, *options):
        hosts = ("--hostfile", self.folder / "hostfile")
        return self.started(*self.launcher(*hosts, "--", "--db", db, *options))

    def bytes_on_the_wire(self):
        links = json.loads(self("beside", "ip", "-json", "-stats", "link").stdout)
        rails = {f"tx{node}n{rail + 1}" for node in range(NODES) for rail in range(RAILS)}
        return sum(link["stats64"]["tx"]["bytes"] for link in links if link["ifname"] in rails)


def wait_for(condition, seconds, required=True):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            assert not required, f"still waiting after {seconds} s"
            return
        time.sleep(0.05)


def query(db, sql, *arguments):
    with closing(sqlite3.connect(f"file:{db}?mode=ro", uri=True, timeout=30)) as connection:
        return connection.execute(sql, arguments).fetchall()


def steps_stored(db):
    """Reads a copy: a guest's locks do not reach this machine, so the file itself is left alone."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            return query(shutil.copy(db, folder), "SELECT count(*) FROM steps")[0][0]
        except (OSError, sqlite3.Error):
            return 0


def verdict(db):
    found = json.loads(run("fabsweep", "verdict", "--json", "--db", db, expect=(0, 1, 3)).stdout)
    print(json.dumps(found, indent=1))
    return found
