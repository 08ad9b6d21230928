"""Real ECMP, real traces and shaped cables: 3 leaves and 2 spines in network namespaces."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import BUILD, ROOT, need, run
from lab.clos import Clos, faults
from lab.rig import Lab, verdict

MBIT = 20
UP, DOWN = ("leaf1", "swp4"), ("spine1", "swp2")
CABLE = "leaf1:swp4 {} spine1:swp2"
CASES = {}
REPORTED = "10% one way"


def case(name, expected, *options, hosts=2, sweeps=1):
    def register(spoil):
        CASES[name] = (spoil, expected, options, hosts, sweeps)

    return register


def slowing(percent, *ends):
    return lambda lab: [lab.slow(*end, percent) for end in ends]


case("healthy 2:1", [], "--cables", hosts=4, sweeps=10)(slowing(100))
case("healthy 1:1", [], "--cables", sweeps=10)(slowing(100))
for percent, end, direction in [(10, UP, "a-to-b"), (25, DOWN, "b-to-a"), (70, UP, "a-to-b")]:
    one_way, both = (["slow-cable " + CABLE.format(way)] for way in (direction, "both"))
    case(f"{percent}% one way", one_way, "--cables")(slowing(percent, end))
    case(f"{percent}% both ways", both)(slowing(percent, UP, DOWN))
case("slow spine", ["slow-cable spine1"], "--cables", hosts=3)(
    slowing(20, *[("spine1", f"swp{port}") for port in (1, 2, 3)])
)
# With one sound host left on a leaf, one run in fifty traces no flow that tells two cables apart.
case(
    "port and cable",
    ["slow node6", "slow-cable leaf1:swp5 a-to-b spine1:swp2"],
    "--cables",
    hosts=3,
)(slowing(40, ("leaf1", "swp5"), ("node6", "eth1")))
case("5% loss", ["lossy-cable " + CABLE.format("a-to-b")], "--cables")(
    lambda lab: lab.drop(*DOWN, 5)
)
case("100% loss", ["dead-cable " + CABLE.format("both")], "--cables", "--pair-timeout", 1)(
    lambda lab: [lab.drop(*end, 100) for end in (UP, DOWN)]
)
case("default ICMP limits", ["slow-cable " + CABLE.format("a-to-b")], "--cables")(
    lambda lab: (lab.answer_as_linux_does(), lab.slow(*UP, 25))
)
case("no cabling file", ["slow-cable 10.2.1.3: a-to-b 10.2.1.2:"], "--cables")(slowing(25, UP))


def sweep_case(name, reports):
    spoil, _, options, hosts, sweeps = CASES[name]
    with Clos(3, 2, hosts, MBIT) as lab:
        spoil(lab)
        cabling = () if name == "no cabling file" else ("--fabric", lab.cabling)
        verdicts = [lab.sweep(*options, *cabling) for _ in range(sweeps)]
        if name == REPORTED:
            run("fabsweep", "report", "--db", lab.folder / "sweep.db", "--out", reports)
        return verdicts


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def swept(request, report):
    """A sweep mostly waits for its shaped links, so a few labs run at once."""
    need("tc", "nft", "mpirun", root=True)
    items = [item for item in request.session.items if "swept" in item.fixturenames]
    with ThreadPoolExecutor(3) as pool:
        names = dict.fromkeys(item.callspec.params["name"] for item in items)
        results = {name: pool.submit(sweep_case, name, report) for name in names}
    return results


@pytest.mark.parametrize("name", CASES)
def test_over_tcp(swept, name):
    expected = CASES[name][1]
    for found in swept[name].result():
        assert faults(found) == expected, json.dumps(found, indent=1)
        assert (found["status"] == "healthy") == (not expected)
        assert found["coverage"]["cables_known"] == 6
        # A slow port leaves its leaf fewer sound hosts, whose traced flows may miss a cable.
        assert found["coverage"]["cables_tested"] >= 6 - len(found["stragglers"])


@pytest.mark.parametrize("name", [REPORTED])
def test_the_report_names_the_cable_on_its_first_screen(swept, name, report, page):
    swept[name].result()
    page.resize(390, 720)
    page.open(report)
    assert page.in_view("#work .part") == ["leaf1 port swp4 -> spine1 port swp2"]
    assert "source: TCP" in page.find("header").text
    page.resize(1280, 800)
    page.click_in_fabric("cables.find(({ look }) => look > Look.SUSPECT)")
    assert page.find("#details h2").text == "leaf1 port swp4 ↔ spine1 port swp2"
    _, rate, *_, across = page.texts("#details .readings tbody tr:first-child td")
    assert float(rate.split()[0]) < MBIT / 4 and across == "leaf1 port swp4 → spine1 port swp2"


def test_the_example_prints_what_the_readme_shows():
    need("tc", "mpirun", root=True)
    environment = dict(os.environ, FABSWEEP_PREFIX=str(BUILD / "prefix"))
    printed = run(ROOT / "examples" / "bad-cable", env=environment).stdout
    line = "cable leaf1 port swp4 -> spine1 port swp2 runs at 2"
    assert line in printed and line in (ROOT / "README.md").read_text()


@pytest.mark.flaky(reruns=1)  # if the lab itself broke
def test_over_soft_roce():
    need("qemu-system-x86_64", "socat", "cpio", "tc", root=True)
    with Lab(nodes=4, rails=1, own=True) as guests, Clos(4, 2, 1, 5, guests.environment) as lab:
        lab("guests", "5mbit")
        lab.slow("leaf1", "swp3", 25)
        cabling = shutil.copy(lab.cabling, guests.rw)
        found = verdict(guests.sweep("--cables", "--fabric", cabling))
    assert found["source"] == "soft-roce"
    assert faults(found) == ["slow-cable leaf1:swp3 a-to-b spine1:swp2"]
