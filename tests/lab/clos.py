"""Drives a leaf-spine lab of its own. Several can run side by side."""

import json
import os
import tempfile
import uuid
from pathlib import Path

from conftest import run

SCRIPT = Path(__file__).with_name("clos-lab")


class Clos:
    def __init__(self, leaves, spines, hosts, mbit, environment=os.environ):
        self.size, self.mbit = (leaves, spines, hosts), mbit
        self.folder = Path(tempfile.mkdtemp(prefix="clos"))
        self.cabling = self.folder / "cables.csv"
        self.environment = dict(environment, CLOS=str(self.folder), CLOS_NS=uuid.uuid4().hex[:8])

    def __enter__(self):
        try:
            self("up", *self.size, f"{self.mbit}mbit")
        except BaseException:
            self("down")
            raise
        return self

    def __exit__(self, *_):
        self("down")

    def __call__(self, *words, **options):
        return run(SCRIPT, *words, env=self.environment, **options)

    def slow(self, device, port, percent):
        self("shape", device, port, f"{self.mbit * 10 * percent}kbit")

    def drop(self, device, port, percent):
        """Of the packets that arrive at the port."""
        chain = f'chain {port} {{ type filter hook ingress device "{port}" priority 0;'
        rule = "drop" if percent == 100 else f"numgen random mod 100 < {percent} drop"
        self("on", device, "nft", f"table netdev loss {{ {chain} {rule}; }}; }}")

    def answer_as_linux_does(self):
        """Six answers to a host and then one a second, from the port that faces it."""
        settings = ("net.ipv4.icmp_ratelimit=1000", "net.ipv4.icmp_errors_use_inbound_ifaddr=0")
        for device in (self.folder / "devices").read_text().split():
            self("on", device, "sysctl", "-qw", *settings)

    def sweep(self, *options):
        """Returns the verdict."""
        own = ("--transport", "tcp", "--interface", "eth1", "--db", self.folder / "sweep.db")
        # Labs share their host names, by which Open MPI names its files.
        apart = ("--mca", "orte_tmpdir_base", self.folder)
        printed = self("mpirun", *apart, "fabsweep-run", *own, "--json", *options, timeout=240)
        return json.loads(printed.stdout)


def faults(verdict):
    """Everything but the notes, a line each."""
    lines = []
    for name in ("stragglers", "suspects", "fabric", "setup"):
        for finding in verdict[name]:
            cables = [
                "{a}:{a_port} {direction} {b}:{b_port}".format(**cable)
                for cable in finding.get("cables", [])
            ]
            subject = finding.get("switch") or finding["node"] or ", ".join(sorted(cables))
            doubt = "?" if finding.get("ambiguous") or name == "suspects" else ""
            lines.append(f"{finding['kind']}{doubt} {subject}")
    return sorted(lines)
