"""256 simulated switches of 64 ports by SNMP, against Prometheus's snmp_exporter."""

import contextlib
import json
import socket
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.figures import interleave, show
from hosts import wait_until
from imported import query
from standin import snmp_agent as snmp
from switch_reads import snmp_environment

SWITCHES, PORTS, DELAY, SCRAPES_AT_ONCE = 256, 64, 0.05, 32
PFC, QUEUES = "1.3.6.1.4.1.9.9.813.1.2.1", "1.3.6.1.4.1.9.9.580.1.5.5.1.4"
BY_PORT = [f"{snmp.IF}.{n}" for n in (13, 14, 19)] + ["1.3.6.1.2.1.10.7.2.1.3"]
WALKED = [f"{snmp.IF_X}.{n}" for n in (1, 6, 10, 15)] + [f"{snmp.IF}.{n}" for n in (3, 8)]
WALKED += [*BY_PORT, f"{PFC}.2", f"{PFC}.3", QUEUES]


def table():
    values = snmp.switch_values("", PORTS * [None])
    for port in range(1, PORTS + 1):
        names = [f"{column}.{port}" for column in BY_PORT]
        for n in range(8):
            names += [f"{PFC}.2.{port}.{n}", f"{PFC}.3.{port}.{n}", f"{QUEUES}.{port}.2.{n + 1}.5"]
        values.update(dict.fromkeys(names, (snmp.COUNTER64, 123456)))
    return snmp.Table(values)


def shared_mebibytes(process):
    """Of it and its workers, with each shared page counted once."""
    total = 0
    with contextlib.suppress(OSError):
        workers = Path(f"/proc/{process}/task/{process}/children").read_text().split()
        for each in (process, *workers):
            with contextlib.suppress(OSError, IndexError):
                rollup = Path(f"/proc/{each}/smaps_rollup").read_text()
                total += int(rollup.split("Pss:")[1].split()[0])
    return total / 1024


def fabsweep(agents, peaks, seconds="1ms"):
    """The whole command: it also discovers, reads at least once, stores and judges."""
    with tempfile.TemporaryDirectory() as folder:
        db, env = Path(folder) / "watch.db", snmp_environment(Path(folder))
        command = ["fabsweep-switches", "watch", "--snmp", agents.addresses, "--db", db]
        quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        started = time.monotonic()
        with subprocess.Popen([*command, "--for", seconds], env=env, **quiet) as process:
            while process.poll() is None:
                peaks.append(shared_mebibytes(process.pid))
                time.sleep(0.2)
        took = time.monotonic() - started
        read = "SELECT count(*) FROM switch_port_signals WHERE signal = 'queue_drops'"
        assert query(db, read) == [(SWITCHES * PORTS,)]
    return took


@contextlib.contextmanager
def exporter(folder):
    def metric(number, oid):
        depth = 4 if oid == QUEUES else 2 if oid.startswith(PFC) else 1
        indexes = [{"labelname": f"i{n}", "type": "gauge"} for n in range(depth)]
        kind = "DisplayString" if number == 0 else "counter"
        return {"name": f"m{number}", "oid": oid, "type": kind, "indexes": indexes}

    module = {"walk": WALKED, "metrics": [metric(*each) for each in enumerate(WALKED)]}
    module["auth"] = {"community": snmp.COMMUNITY}
    module["max_repetitions"] = 60  # as many as we ask for; its default of 25 is slower
    (folder / "snmp.yml").write_text(json.dumps({"switch": module}))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        endpoint = probe.getsockname()
    address = "%s:%d" % endpoint

    def listens():
        with socket.socket() as client:
            return client.connect_ex(endpoint) == 0

    command = ["prometheus-snmp-exporter", f"--config.file={folder}/snmp.yml"]
    with subprocess.Popen(
        [*command, f"--web.listen-address={address}"], stderr=subprocess.DEVNULL
    ) as server:
        try:
            wait_until(listens, 30, "snmp_exporter")
            yield address
        finally:
            server.terminate()


def scrape(address, agents):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def one(agent):
        url = f"http://{address}/snmp?module=switch&target={agent.address}"
        assert direct.open(url, timeout=120).read().count(b"\nm") == PORTS * (10 + 3 * 8)

    started = time.monotonic()
    with ThreadPoolExecutor(SCRAPES_AT_ONCE) as pool:
        list(pool.map(one, agents.agents))
    return time.monotonic() - started


def main():
    values, peaks = table(), []
    agents = snmp.Agents(*(snmp.Agent(values, DELAY) for _ in range(SWITCHES)))
    with agents, tempfile.TemporaryDirectory() as folder, exporter(Path(folder)) as peer:
        ours, theirs, ratio = interleave(
            lambda: fabsweep(agents, peaks), lambda: scrape(peer, agents)
        )
        fabsweep(agents, peaks, "31s")  # several reads, so that the peak includes their history
    figure = f"ratio {ratio:.2f}; {ours:.1f} against {theirs:.1f} s"
    show("simulation", "256 switches by SNMP against snmp_exporter", figure, "1", ratio.at_most(1))
    peak = max(peaks)
    show("simulation", "its memory, workers included", f"{peak:.0f} MiB", "256", peak < 256)


if __name__ == "__main__":
    main()
