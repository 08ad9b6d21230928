"""Stand-in GPUs for the lab's guests: one behind a PCIe switch with each Soft-RoCE port."""

import tempfile
from pathlib import Path

from lab.rig import NODES, RAILS
from standin import pcie_trees as trees


def host(model=trees.H100, **changes):
    """`changes` are by the name of a device."""
    pairs = [
        trees.switch(f"up{n}", trees.Device(trees.CONNECTX7, f"rxe{n}"), trees.gpu(n, model))
        for n in range(RAILS)
    ]
    sockets = [[pairs]]
    for name, details in changes.items():
        vars(trees.by_name(sockets)[name]).update(details)
    return sockets


class Gpus:
    def __init__(self, lab):
        self.lab = lab
        self.variables = trees.build_gpu_stand_in(Path(tempfile.mkdtemp(dir=lab.rw)))
        self.devices = {}

    def wrapper(self, *lines, hosts=()):
        """A script that gives a rank its tree and GPUs. A line is (node, GPU, words)."""
        folder = Path(tempfile.mkdtemp(dir=self.lab.rw))
        for node in reversed(range(NODES)):  # the lines take node 0's addresses
            sockets = dict(hosts).get(node) or host()
            self.devices = trees.write_sysfs(sockets, folder / f"node{node}")
        (folder / "gpus").write_text(
            "".join(f"{node} {self.address(gpu)} {words}\n" for node, gpu, words in lines)
        )
        variables = {**self.variables, "STANDIN_GPUS": folder / "gpus"}
        exports = " ".join(f"{name}={value}" for name, value in variables.items())
        script = folder / "with-gpus"
        script.write_text(
            f"#!/bin/bash\nexport HWLOC_FSROOT={folder}/$HOSTNAME\n"
            f'{exports} exec "$@" --sysfs-root "$HWLOC_FSROOT/sys"\n'
        )
        script.chmod(0o755)
        return (script,)

    def address(self, gpu):
        return self.devices[f"gpu{gpu}"].address
