"""
GPU nodes written as text, for cluster_verbs.c and as sysfs trees. A line is one port:

    NODE DEVICE PCI ib|eth up|down LINK_GBPS REAL_GBPS NETWORK ADDRESS|- LANES [KEY=VALUE]...

LANES are of PCIe Gen5, and the card's best. The network `front` carries the default route, and
the cards of one named `nvlink...` have NVSwitch management's mark in their VPD. The keys:

    tx=, rx=    the real rate one way             lanes=     how many the link trained to
    uplink=     a PCIe switch, with 8 lanes up    physfn=    the PCI address of its physical function
    bond=       the interface that has the address; BOND.VLAN puts a VLAN on top
    vpd=denied  as for anyone but root            driven=no  libibverbs has no provider for it
"""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

GBPS_PER_LANE = 25.2  # of payload


@dataclass(frozen=True)
class Port:
    node: str
    device: str
    pci: str
    link: str
    state: str
    link_gbps: str
    real_gbps: str
    network: str
    address: str
    best_lanes: str
    tx: str = ""
    rx: str = ""
    lanes: str = ""
    uplink: str = ""
    physfn: str = ""
    bond: str = ""
    vpd: str = ""
    driven: str = "yes"

    @property
    def own_interface(self):
        return "e" + self.pci.replace(":", "").replace(".", "f")

    @property
    def interface(self):
        return self.bond or self.own_interface

    def for_verbs(self):
        lanes = 8 if self.uplink else int(self.lanes or self.best_lanes)
        return (
            f"{self.node} {self.device} {self.link} {self.state} {self.tx or self.real_gbps} "
            f"{self.rx or self.real_gbps} {self.network} {self.address.partition('/')[0]} "
            f"{self.interface if self.link == 'eth' else '-'} {self.uplink or '-'} "
            f"{lanes * GBPS_PER_LANE}\n"
        )


def parse(text):
    rows = [line.split() for line in text.splitlines() if line.strip() and line[0] != "#"]
    return [Port(*row[:10], **dict(word.split("=") for word in row[10:])) for row in rows]


def alike(count, text):
    """Nodes gpu1, gpu2... from one node's lines, less the name. {n} stands for the node's number."""
    lines = text.strip().splitlines()
    return parse(
        "\n".join(f"gpu{n} {line.format(n=n)}" for n in range(1, count + 1) for line in lines)
    )


def changed(ports, node, device, **changes):
    assert any((port.node, port.device) == (node, device) for port in ports)
    return [replace(p, **changes) if (p.node, p.device) == (node, device) else p for p in ports]


def by_node(ports):
    return {node: list(own) for node, own in itertools.groupby(ports, lambda port: port.node)}


def write_verbs(ports, folder):
    (folder / "ports").write_text("".join(p.for_verbs() for p in ports if p.driven == "yes"))


def _put(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in files.items():
        if isinstance(value, Path):
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to(value)
        else:
            (folder / name).write_text(f"{value}\n")


def _put_pcie(folder, lanes, best_lanes):
    speeds = dict.fromkeys(("current_link_speed", "max_link_speed"), "32.0 GT/s PCIe")
    _put(folder, current_link_width=lanes, max_link_width=best_lanes, **speeds)


def _put_card(root, port):
    above = root / "devices/pci0000:00"
    if port.uplink:
        above /= f"0000:{port.uplink}:00.0"
        _put_pcie(above, 8, 8)
    card = above / port.pci
    _put_pcie(card, port.lanes or port.best_lanes, port.best_lanes)
    if port.physfn:
        _put(card, physfn=above / port.physfn)
    if port.vpd != "denied":
        _put(card, vpd="MLX:" + ("SMDL=SW_MNG" if port.network.startswith("nvlink") else "MN=MLNX"))
    return card


def _put_interface(root, card, port):
    classes, lower = root / "class/net", card / "net" / port.own_interface
    _put(lower, device=card, dev_port=0, operstate=port.state, speed=int(port.link_gbps) * 1000)
    _put(classes, **{port.own_interface: lower})
    for name in dict.fromkeys((port.bond.partition(".")[0], port.bond)) if port.bond else ():
        _put(classes / name, operstate="up", **{f"lower_{lower.name}": lower})
        lower = classes / name


def write_sysfs(ports, root):
    """One node's tree."""
    for port in ports:
        card = _put_card(root, port)
        device = card / "infiniband" / port.device
        _put(device, device=card, fw_ver="28.40.1000")
        _put(root / "class/infiniband", **{port.device: device})
        _put(
            device / "ports/1",
            state="4: ACTIVE" if port.state == "up" else "1: DOWN",
            rate=f"{port.link_gbps} Gb/sec (4X NDR)",
            link_layer="InfiniBand" if port.link == "ib" else "Ethernet",
        )
        _put(device / "ports/1/counters", port_xmit_data=0, port_rcv_data=0)
        if port.link == "eth":
            _put_interface(root, card, port)
