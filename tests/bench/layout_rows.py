"""Real ranks on each node layout in $FABSWEEP_FIELD_DATA/cases/layouts: healthy, then with a fault."""

import contextlib
import io
import shutil
import tempfile
from pathlib import Path

from bench.figures import show
from conftest import FIELD_DATA
from gpu_nodes import GpuNodes
from lab.rig import query
from standin import layouts
from standin.preload import build_preload

SOURCE = "verbs stand-in"
FOLDER = FIELD_DATA / "cases" / "layouts"
LISTS = ("stragglers", "suspects", "fabric", "setup")


def trains(port):
    return port.state == "up" and not port.network.startswith(("front", "nvlink"))


def sweep(ports, library, with_conf):
    """The swept ports, and each finding as (list, node, device). No flag is given."""
    with tempfile.TemporaryDirectory() as name, contextlib.redirect_stdout(io.StringIO()):
        with contextlib.closing(GpuNodes(Path(name, "n"), ports, library)) as cluster:
            if with_conf:
                shutil.copy(FOLDER / "nccl.conf", cluster.folder / "nccl.conf")
                cluster.variables["NCCL_CONF_FILE"] = cluster.folder / "nccl.conf"
            verdict, _ = cluster.launch()
        rows = query(
            cluster.database, "SELECT node, rail, device FROM port_list WHERE state = 'ok'"
        )
    devices = {(node, rail): device for node, rail, device in rows}
    findings = {
        (kind, found["node"], devices.get((found["node"], found["rail"])))
        for kind in LISTS
        for found in verdict[kind]
    }
    return {(node, device) for node, _, device in rows}, findings


def layout_rows(path, library):
    ports = layouts.parse(path.read_text())
    training = [port for port in ports if trains(port)]
    with_conf = "nccl.conf" in path.read_text()
    swept, findings = sweep(ports, library, with_conf)
    right = swept == {(port.node, port.device) for port in training} and not findings
    figure = f"{len(swept)} of {len(ports)} ports swept, findings {sorted(findings, key=str)}"
    show(SOURCE, path.stem, figure, f"the {len(training)} that train, and no finding", right)

    victim = training[len(training) // 2]
    slowed = layouts.changed(ports, victim.node, victim.device, tx=float(victim.real_gbps) / 2)
    ends = [port for port in training if port.network == victim.network]
    expected = {("suspects", port.node, port.device) for port in ends}
    expected = expected if len(ends) == 2 else {("stragglers", victim.node, victim.device)}
    _, findings = sweep(slowed, library, with_conf)
    what = f"{path.stem}, with {victim.device} of {victim.node} sending at half rate"
    show(SOURCE, what, sorted(findings, key=str), sorted(expected), findings == expected)


if __name__ == "__main__":
    assert FOLDER.is_dir(), f"{FOLDER} is missing; set FABSWEEP_FIELD_DATA"
    with tempfile.TemporaryDirectory() as scratch:
        stand_in = build_preload("cluster_verbs", scratch)
        for layout in sorted(FOLDER.glob("*.txt")):
            layout_rows(layout, stand_in)
