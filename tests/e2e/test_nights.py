"""Sixty nights on random thirds of a cluster, with faults that come and are repaired."""

import random

from clusters import hook_without_cluster
from conftest import run
from nights import ack, excluded, export, sweep
from webhook import listening

NODES, NIGHTS = 30, 60
FAULTS = ["tx:0:0.5", "rx:1:0.6", "slow:1:0.4", "dead:0", "corrupt:1", "down:0"]


def numbers(hosts):
    ranges = [part.split("-") for part in hosts.strip("n[]").split(",") if part]
    return {n for ends in ranges for n in range(int(ends[0]), int(ends[-1]) + 1)}


def test_a_fault_is_excluded_until_cleared_and_pages_once(tmp_path):
    db, chance = tmp_path / "sweep.db", random.Random(18)
    faults, found, acknowledged, told = {}, set(), set(), set()
    pages = quiet = clearings = 0
    with listening() as server:
        for night in range(NIGHTS):
            faults = {node: fault for node, fault in faults.items() if chance.random() > 0.12}
            node = chance.randrange(NODES)
            if len(faults) < 3 and node not in found:
                faults.setdefault(node, chance.choice(FAULTS))
            idle = sorted(chance.sample(range(NODES), NODES // 3))
            sweep(db, idle, faults, days_ago=NIGHTS - night)

            before, found = found, (found - set(idle)) | (set(faults) & set(idle))
            acknowledged &= found
            for node in sorted(found - before):
                if chance.random() < 0.3:
                    ack(db, f"n{node}", "--reason", "known", "--for", "30d")
                    acknowledged.add(node)
                    quiet += 1
            if night % 10 == 9:
                run("fabsweep", "prune", "--db", db, "--keep", 3)
            assert numbers(excluded(db)) == found, night
            assert export(db, "hostfile").split() == [f"n{n}" for n in idle if n not in found]

            server.posts.clear()
            hook_without_cluster(tmp_path, "--db", db, "--max-age", "99d", "--notify", server.url)
            new, cleared = found - acknowledged - told, told - found
            assert len(server.posts) == bool(new or cleared), night
            for post in server.posts:
                for name, nodes in (("new", new), ("cleared", cleared)):
                    named = [line.split()[1].strip("n:") for line in post["changes"][name]]
                    assert sorted(map(int, named)) == sorted(nodes), night
                assert ("healthy" in post["text"]) == (found == acknowledged)
            told = found - acknowledged
            pages, clearings = pages + len(new), clearings + len(cleared)
    assert min(pages, clearings) >= 5 and quiet >= 3
