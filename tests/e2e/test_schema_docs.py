"""docs/schema.md against the views, and the example queries against known data."""

import re

import pytest
from conftest import ROOT
from imported import add_counters, add_run, hosts, query

# What each example's first row must start with.
FIRST_ROWS = {
    "between-leaves": ("odd", "even"),
    "failed-pairs": ("gpu01", "gpu02", 0, "sweep", "stalled"),
    "firmware": ("28.1", 1, "gpu01"),
    "pause-senders": ("gpu04", 0, 900),
    "slowest-senders": ("gpu03", 0),
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("schema") / "sweep.db"
    add_run(path, hosts(6), {("gpu05", 0, "tx"): 0.1})
    add_run(path, hosts(6), {("gpu03", 0, "tx"): 0.4})
    add_counters(path, 2, "pause_tx_frames", {"gpu02": 5, "gpu04": 900})
    query(path, "UPDATE nodes SET leaf = iif(name = 'gpu03', 'odd', 'even')")
    query(path, "UPDATE cells SET status = 4, nanoseconds = NULL WHERE (src, dst) = (0, 1)")
    query(
        path,
        "INSERT INTO facts SELECT run, node, 0, 'firmware', iif(node, '28.2', '28.1') FROM nodes",
    )
    return path


def test_every_view_and_column_is_documented(db):
    text = (ROOT / "docs" / "schema.md").read_text()
    documented = {}
    for section in text.split("\n### ")[1:]:
        cells = re.findall(r"^\| (`.*?) \|", section.split("\n## ")[0], re.MULTILINE)
        documented[section.split()[0]] = re.findall(r"`(\w+)`", " ".join(cells))
    views = [name for (name,) in query(db, "SELECT name FROM sqlite_master WHERE type = 'view'")]
    columns = "SELECT name FROM pragma_table_info(?)"
    assert documented == {view: [name for (name,) in query(db, columns, view)] for view in views}
    for (name,) in query(db, "SELECT name FROM statuses UNION SELECT name FROM signals"):
        assert f"`{name}`" in text


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples" / "sql").glob("*.sql")), ids=lambda p: p.stem
)
def test_example_query(db, path):
    expected = FIRST_ROWS[path.stem]
    assert query(db, path.read_text())[0][: len(expected)] == expected
