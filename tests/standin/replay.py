"""Reads a port of a `fabsweep-launch --prove` bundle again, with the real probes."""

import os

from conftest import SANITIZED, run

# These come from libibverbs, the host or the other nodes, and not from a probe.
OTHER_FACTS = set(
    """gid_index gid_type ip_address software_rdma numa_pinned memlock_limit connect traffic_class
    service_level pkey_index ece named carries neighbour_limit ping left_out switchless
    virtual_functions""".split()
)


def _inside(folder, path):
    place = folder / os.path.normpath("/" + path).lstrip("/")
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def _unpack(port, tree, kernel):
    read = port["read"]
    for path in read["folder"]:
        _inside(tree, path).mkdir(exist_ok=True)
    for path, text in read["file"].items():
        _inside(tree, path).write_text(text)
    for path, target in read["link"].items():
        _inside(tree, path).symlink_to(_inside(tree, target))
    for name, text in read["kernel"].items():
        _inside(kernel, name).write_text(text)
        if port["facts"].get("optics") == "denied":
            _inside(kernel, name).with_name("denied").touch()
    for place, digits in read["module"].items():
        interface, offset = place.split("/")
        image = os.open(_inside(kernel, f"{interface}/eeprom"), os.O_WRONLY | os.O_CREAT)
        os.pwrite(image, bytes.fromhex(digits), int(offset))
        os.close(image)


def recorded(port):
    facts = {name: value for name, value in port["facts"].items() if name not in OTHER_FACTS}
    basics = {"pci": port["pci"] or "", "link_gbps": f"{port['link_gbps'] or 0:g}"}
    return {**facts, **basics, "signals": " ".join(port["signals"])}


def replayed(port, folder):
    """The inventory that the probes take now, in the form of recorded()."""
    _unpack(port, folder / "tree", folder / "kernel")
    root = next(path for path in port["read"]["folder"] if path.endswith("/class"))[: -len("class")]
    done = run(
        *(SANITIZED / "tests/unit/test_probe", _inside(folder / "tree", root)),
        *(port["device"], port["port"], port["interface"] or ""),
        env={**os.environ, "FAKE_KERNEL": str(folder / "kernel")},
    )
    found = dict(line.strip().split("=", 1) for line in done.stdout.splitlines())
    del found["sample"]
    return found
