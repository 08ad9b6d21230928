"""Namespace hosts that have a layout's cards: in /sys, as interfaces, and behind libibverbs."""

import json

from conftest import run
from hosts import Hosts
from standin import layouts


def _interface_commands(ports):
    addressed = {port.interface: port for port in ports if port.address != "-"}
    for index, (name, port) in enumerate(addressed.items()):
        yield f"ip link add {name} up type veth peer far{index}; ip link set far{index} up"
        yield f"ip addr add {port.address} dev {name}"
        if port.network == "front":
            yield f"ip route replace default dev {name}"


class GpuNodes(Hosts):
    def __init__(self, folder, ports, library):
        nodes = layouts.by_node(ports)
        super().__init__(folder, len(nodes), rails=0)
        self.database = folder / "sweep.db"
        self.variables = {"LD_PRELOAD": library, "CLUSTER_VERBS": folder}  # of the ranks
        self.sysfs = {name: folder / f"sys{index}" for index, name in enumerate(nodes)}
        layouts.write_verbs(ports, folder)
        for namespace, (name, own) in zip(self.nodes, nodes.items()):
            layouts.write_sysfs(own, self.sysfs[name])
            identity = (f"hostname {name}", f"mount --bind {self.sysfs[name]}/class /sys/class")
            namespace.sh("; ".join([*_interface_commands(own), *identity]))

    @property
    def launcher(self):
        exported = [word for pair in self.variables.items() for word in ("-x", "%s=%s" % pair)]
        return [*super().launcher, *exported]

    def launch(self, *options, expect=(0, 1, 3)):
        """Returns the result's JSON, and what was said on the way."""
        words = ("--db", self.database, "--json", *options)
        done = run(*self.launcher, "--", *words, expect=expect, timeout=300)
        print(done.stderr, " ".join(done.stdout.split()))
        return json.loads(done.stdout), done.stderr
