"""
Hosts' PCIe trees, written as sysfs for hwloc to read through HWLOC_FSROOT.

A host is a list of sockets, a socket a list of NUMA nodes, and a NUMA node a list of what hangs on
its root ports. The shapes follow what their makers publish; the addresses are our own.
"""

import itertools
import struct
from dataclasses import dataclass, field
from pathlib import Path

from conftest import ROOT, run

H100, A100, MI300X = (0x0302, 0x10DE, 0x2330), (0x0302, 0x10DE, 0x20B0), (0x1200, 0x1002, 0x74A1)
CONNECTX7, DATA_DIRECT = (0x0207, 0x15B3, 0x1021), (0x0801, 0x15B3, 0x2100)
MELLANOX, BROADCOM = (0x0604, 0x15B3, 0x1979), (0x0604, 0x1000, 0xC030)
AMD_BRIDGE, ROOT_PORT = (0x0604, 0x1022, 0x1500), (0x0604, 0x8086, 0x352A)
CONSOLE = (0x0300, 0x1002, 0x515E)


@dataclass
class Device:
    """A card or a GPU, or with `below` a switch. `acs` is the control word of the port above."""

    model: tuple
    name: str = ""
    below: list = field(default_factory=list)
    address: str = ""
    gbps: int = 400
    built: tuple = (32.0, 16)
    trained: tuple = ()
    acs: int = 0
    numa: int = 0

    def walk(self):
        yield self
        for device in self.below:
            yield from device.walk()


def card(number, **details):
    return Device(CONNECTX7, f"mlx5_{number}", **details)


def gpu(number, model=H100, **details):
    return Device(model, f"gpu{number}", **details)


def switch(name, *below, model=MELLANOX, **details):
    return Device(model, name, list(below), **details)


def halves(devices):
    middle = len(devices) // 2
    return [[devices[:middle]], [devices[middle:]]]


def dgx_h100():
    """Each GPU is two switches below its card's. Slower storage cards have root ports."""
    pairs = [switch(f"up{n}", card(n), switch(f"own{n}", gpu(n))) for n in range(8)]
    sockets = halves(pairs)
    for index, (node,) in enumerate(sockets):
        node.insert(1, card(8 + index, gbps=200))
    sockets[0][0].append(Device(CONSOLE))
    return sockets


def mi300x():
    """As above, and each GPU has one more switch, in its own package."""
    own = [switch(f"own{n}", gpu(n, MI300X), model=AMD_BRIDGE) for n in range(8)]
    return halves([switch(f"up{n}", card(n), switch(f"mid{n}", own[n])) for n in range(8)])


def two_to_a_switch():
    """Broadcom's chips, each shown as two switches in one, and two NUMA nodes to a socket."""
    inner = [switch(f"in{n}", card(n), gpu(n), model=BROADCOM) for n in range(8)]
    chips = [switch(f"up{n}", *inner[2 * n : 2 * n + 2], model=BROADCOM) for n in range(4)]
    return [[[chips[0]], [chips[1]]], [[chips[2]], [chips[3]]]]


def cloud_vm():
    """Every device has a PCI domain of its own, and the switches are hidden."""
    devices = [gpu(n, A100, address=f"{n + 1:04x}:00:00.0", built=()) for n in range(8)]
    devices += [card(n, address=f"{n + 0x101:04x}:00:00.0", built=(), gbps=200) for n in range(8)]
    return [[devices], [[]]]


def nccl_file(sockets, groups):
    """NCCL_TOPO_FILE with an invented switch for each group of names, half on each NUMA node."""
    known = by_name(sockets)
    link = 'link_speed="16 GT/s" link_width="16"'
    lines = ['<system version="1">']
    for numa, (own,) in enumerate(halves(list(enumerate(groups)))):
        lines.append(f'<cpu numaid="{numa}" arch="x86_64">')
        for number, names in own:
            lines.append(f'<pci busid="ffff:ff:{number + 1:02x}.0" class="0x060400" {link}>')
            lines += [f'<pci busid="{known[name].address.upper()}" {link}/>' for name in names]
            lines.append("</pci>")
        lines.append("</cpu>")
    return "\n".join([*lines, "</system>\n"])


def by_name(sockets):
    tops = [top for socket in sockets for node in socket for top in node]
    return {device.name: device for top in tops for device in top.walk()}


def _put(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in files.items():
        (folder / name).write_text(f"{value}\n")


def _link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(Path(*[".."] * 3) / target.relative_to(path.parents[3]))


def _config(model, buses, acs, privileged):
    space = bytearray(4096)
    struct.pack_into("<HH2xH2xH2xB", space, 0, model[1], model[2], 0x10, model[0], bool(buses))
    struct.pack_into("<BBB", space, 0x18, *(buses or (0, 0, 0)))
    space[0x34] = 0x40
    struct.pack_into("<BB", space, 0x40, 0x01, 0x60)  # power management comes first
    struct.pack_into("<BB6xH", space, 0x60, 0x10, 0, 5 << 12)  # MaxReadReq 4096
    struct.pack_into("<I", space, 0x100, 0x01 | 0x180 << 20)  # and here error reporting
    struct.pack_into("<I2xH", space, 0x180, 0x0D if buses else 0x0F, acs if buses else 0)
    return bytes(space if privileged else space[:64])


class _Writer:
    def __init__(self, root, privileged):
        self.sys, self.privileged = root / "sys", privileged
        self.buses = itertools.count(1)
        self.mask = 0

    def function(self, above, address, model, device, buses=(), acs=0):
        folder = above / address
        words = {"class": f"0x{model[0]:04x}00", "vendor": hex(model[1]), "device": hex(model[2])}
        _put(folder, local_cpus=f"{self.mask:08x}", numa_node=device.numa, **words)
        (folder / "config").write_bytes(_config(model, buses, acs, self.privileged))
        for kind, link in (("max", device.built), ("current", device.trained or device.built)):
            if link:
                speed, width = f"{link[0]} GT/s PCIe", link[1]
                _put(folder, **{f"{kind}_link_speed": speed, f"{kind}_link_width": width})
        _put(folder / "iommu_group", type="identity")
        _link(self.sys / "bus/pci/devices" / address, folder)
        if device.model == CONNECTX7 and not buses:
            rdma = self.sys / "class/infiniband" / device.name
            _put(rdma / "ports/1", rate=f"{device.gbps} Gb/sec (4X NDR)", link_layer="InfiniBand")
            _link(rdma / "device", folder)
        return folder

    def hang(self, above, bus, slot, model, device):
        """A port, and what is plugged into it."""
        own = next(self.buses)
        last = own + sum(bool(part.below) + 1 for part in device.walk()) - 1
        address = f"0000:{bus:02x}:{slot:02x}.0"
        port = self.function(above, address, model, device, (bus, own, last), device.acs)
        device.address = f"0000:{own:02x}:00.0"
        inner = next(self.buses) if device.below else 0
        buses = (own, inner, last) if device.below else ()
        folder = self.function(port, device.address, device.model, device, buses)
        for index, part in enumerate(device.below):
            self.hang(folder, inner, index, device.model, part)

    def numa_node(self, package, numa, tops):
        self.mask = 1 << numa
        mask, system = f"{self.mask:08x}", self.sys / "devices/system"
        _put(system / f"cpu/cpu{numa}/topology", core_cpus=mask, core_id=numa, **package)
        memory = f"Node {numa} MemTotal: 1048576 kB"
        _put(system / f"node/node{numa}", cpumap=mask, cpulist=numa, meminfo=memory)
        for top in tops:
            for device in top.walk():
                device.numa = numa
            if top.address and not top.built:
                self.function(
                    self.sys / f"devices/pci{top.address[:7]}", top.address, top.model, top
                )
            else:
                bus = next(self.buses)
                self.hang(self.sys / f"devices/pci0000:{bus:02x}", bus, 1, ROOT_PORT, top)


def write_sysfs(sockets, root, privileged=True):
    """Fills in each device's address, and returns the devices by name."""
    writer, numa = _Writer(root, privileged), 0
    for index, socket in enumerate(sockets):
        mask = f"{(1 << len(socket)) - 1 << numa:08x}"
        for tops in socket:
            writer.numa_node({"package_cpus": mask, "physical_package_id": index}, numa, tops)
            numa += 1
    for kind in ("cpu", "node"):
        _put(root / "sys/devices/system" / kind, online=f"0-{numa - 1}")
    _put(root / "proc", cpuinfo="")
    return by_name(sockets)


def build_gpu_stand_in(folder):
    """One library under every maker's name. Returns the variables that a rank needs."""
    here, library = Path(__file__).parent, folder / "libstandin.so"
    sources = [here / f"{name}.c" for name in ("gpu", "gpu_runtimes", "gpu_verbs")]
    # libibverbs loads the real libmlx5 as a provider, so only the first of that name is found.
    options = ("-shared", "-fPIC", "-O1", "-D_GNU_SOURCE", "-Wl,-soname,libmlx5.so.1")
    run("cc", *options, f"-I{ROOT}/src", "-o", library, *sources)
    for name in ("libcuda.so.1", "libnvidia-ml.so.1", "libamdhip64.so", "libmlx5.so.1"):
        (folder / name).symlink_to(library.name)
    return {"LD_PRELOAD": library, "LD_LIBRARY_PATH": folder}
