"""Simulated self-tests. Rates are worked out here, from the tree as the test itself knows it."""

import json
import os
import tempfile
from pathlib import Path

from conftest import BUILD, run
from standin import pcie_trees as trees

GPUS = (trees.H100, trees.A100, trees.MI300X)
# By design, of a card's loopback rate: to a far socket's memory, and to a GPU through a processor.
FAR_MEMORY, THROUGH_SOCKET, ACROSS_SOCKETS = 0.7, 0.45, 0.2


class Host:
    def __init__(self, sockets, folder, stand_in):
        self.sockets, self.stand_in = sockets, stand_in
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.devices = trees.by_name(sockets)
        self.lines = {}  # by name: from it up to its socket
        nodes = [(index, tops) for index, socket in enumerate(sockets) for tops in socket]
        for numa, (index, tops) in enumerate(nodes):
            self.lines[f"numa{numa}"] = [f"numa{numa}", f"socket{index}"]
            for top in tops:
                self.descend(top, [f"socket{index}"])
        self.limits, self.quirks, self.gpu_words, self.variables = {}, {}, {}, {}
        self.written, self.privileged = None, True

    def descend(self, device, above):
        merged = device.model == trees.BROADCOM and len(above) > 1
        line = above if merged else [device.name, *above]
        self.lines[device.name] = line
        for part in device.below:
            self.descend(part, line)

    def named(self, *models):
        return [name for name, device in self.devices.items() if device.model in models]

    def targets(self):
        return [name for name in self.lines if name.startswith("numa")] + self.named(*GPUS)

    def pieces(self, card, target):
        """The links crossed, and for a GPU "via NAME" for the switch or socket where it turns."""
        up, down = self.lines[card], self.lines[target]
        shared = [name for name in up if name in down]
        links = [name for name in up + down if name not in shared]
        return links + [f"via {name}" for name in shared[:1] if target.startswith("gpu")]

    def rate(self, card, target):
        pieces = self.pieces(card, target)
        far = "socket0" in pieces
        share = FAR_MEMORY if far else 1
        if target.startswith("gpu") and (far or pieces[-1].startswith("via socket")):
            share = ACROSS_SOCKETS if far else THROUGH_SOCKET
        limits = [self.limits[piece] for piece in pieces if piece in self.limits]
        return min([0.9 * self.devices[card].gbps * share, *limits])

    def label(self, name):
        return self.devices[name].address if name in self.devices else name

    def write(self):
        state = repr([(device.trained, device.acs) for device in self.devices.values()])
        if state != self.written:
            self.root, self.written = Path(tempfile.mkdtemp(dir=self.folder)), state
            trees.write_sysfs(self.sockets, self.root, self.privileged)
        paths = [
            f"{card} {self.label(target)} {self.rate(card, target)} "
            f"{self.quirks.get((card, target)) or self.quirks.get(card) or self.quirks.get(target, '')}"
            for card in self.named(trees.CONNECTX7)
            for target in self.targets()
        ]
        gpus = [f"* {self.label(gpu)} {self.gpu_words.get(gpu, '')}" for gpu in self.named(*GPUS)]
        (self.folder / "paths").write_text("\n".join(paths))
        (self.folder / "gpus").write_text("\n".join(gpus))

    def run(self, *options, name="node", seed=0, expect=(0, 1, 3)):
        self.write()
        variables = {
            "HWLOC_FSROOT": self.root,
            "HOSTSIM_PATHS": self.folder / "paths",
            "HOSTSIM_SEED": seed,
            "STANDIN_GPUS": self.folder / "gpus",
            "LD_LIBRARY_PATH": self.stand_in,
            "FABSWEEP_NODE_NAME": name,
            **self.variables,
        }
        words = (
            "--self-test",
            "--sysfs-root",
            self.root / "sys",
            "--allow-busy",
            "--max-time",
            100,
        )
        environment = {**os.environ, **{key: str(value) for key, value in variables.items()}}
        return run(BUILD / "tests/sim/hostsim", *words, *options, env=environment, expect=expect)

    def test(self, *options, **details):
        found = json.loads(self.run("--json", *options, **details).stdout)
        print(json.dumps(found, indent=1))
        return found

    def parts(self, finding):
        names = {self.label(name): name for name in self.lines}
        return {
            "via " * part["forwarding"] + names.get(part["name"], part["name"])
            for part in finding.get("host_parts", [])
        }

    def faults(self):
        """Every piece that a path which training relies on crosses."""
        near = [
            self.pieces(card, target)
            for card in self.named(trees.CONNECTX7)
            for target in self.targets()
            if self.rate(card, target) == 360
        ]
        return sorted({piece for pieces in near for piece in pieces})
