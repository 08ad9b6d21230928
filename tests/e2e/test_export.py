"""fabsweep export, and the example alert rules."""

import csv
import io
import json
import os
import subprocess

import pytest
from conftest import BUILD, ROOT, need, run
from imported import HOSTILE, SEEDS, add_run, hosts, query, read_json, set_port, simulate

FORMATS = ["csv", "matrix", "json", "prometheus", "hostfile", "slurm-exclude"]


def export(db, form, *options, expect=0):
    return run("fabsweep", "export", "--db", db, "--format", form, *options, expect=expect).stdout


@pytest.fixture
def db(tmp_path):
    """Twelve nodes on two rails. gpu03 sends slowly on rail 1."""
    path = tmp_path / "sweep.db"
    add_run(path, hosts(12), {("gpu03", 1, "tx"): 0.4}, rails=2)
    return path


@pytest.fixture
def hostile(tmp_path):
    path = tmp_path / "hostile.db"
    add_run(path, HOSTILE, {("=1+1", 0, "rx"): 0.4}, rails=2)
    return path


def test_csv_gives_a_failed_cell_a_status_and_no_rate(db):
    query(db, "UPDATE cells SET status = 4, nanoseconds = NULL WHERE (src, dst, rail) = (0, 1, 0)")
    text = export(db, "csv")
    assert text.startswith("src,dst,rail,gbps,status,")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert len(rows) == 12 * 11 * 2
    assert [(row["dst"], row["gbps"]) for row in rows if row["status"] != "ok"] == [("gpu02", "")]
    assert {row["source"] for row in rows} == {"import"}
    assert len(export(db, "csv", "--rail", 1).splitlines()) == 1 + 12 * 11


def test_every_column_survives_import_and_export(tmp_path):
    original = SEEDS / "import" / "export.csv"
    run("fabsweep", "import", "--db", tmp_path / "db", original)
    expected = list(csv.reader(io.StringIO(original.read_text())))
    assert list(csv.reader(io.StringIO(export(tmp_path / "db", "csv")))) == expected
    assert query(tmp_path / "db", "SELECT source FROM run_list") == [("import",)]
    assert "retest" not in export(tmp_path / "db", "csv", "--phase", "sweep")


@pytest.mark.parametrize("form", ["csv", "matrix"])
def test_hostile_names_are_guarded_and_come_back(hostile, form):
    text = export(hostile, form)
    fields = [field for row in csv.reader(io.StringIO(text)) for field in row]
    assert "'=1+1" in fields and not any(field.startswith(("=", "+", "-", "@")) for field in fields)
    run("fabsweep", "import", "--db", hostile, "-", input=text)
    sql = "SELECT src, dst, rail, round(gbps, 3) FROM matrix WHERE run = ? ORDER BY 1, 2, 3"
    first, second = query(hostile, sql, 1), query(hostile, sql, 2)
    assert [row[:3] for row in first] == [row[:3] for row in second]
    assert [row[3] for row in first] == pytest.approx([row[3] for row in second], abs=0.002)
    assert {row[0] for row in second} == set(HOSTILE)
    assert [found["node"] for found in read_json("verdict", hostile)["stragglers"]] == ["=1+1"]


@pytest.mark.parametrize("form", ["csv", "matrix"])
def test_a_busy_port_does_not_come_back_as_a_straggler(db, form):
    set_port(db, 1, "gpu03", 1, state="busy")
    run("fabsweep", "import", "--db", db, "-", input=export(db, form))
    assert read_json("verdict", db)["stragglers"] == []


@pytest.mark.parametrize(
    "sweep",
    [
        "--fault tx:3:1:0.3,transient:5:0,busy:7:0,down:9:1,hung:11,dead:2:0,corrupt:13:1,load:6:1",
        "--targets gpu3 --fault slow:3 --name-leaves --leaf-size 4",
    ],
)
def test_a_sweep_s_export_blames_the_same_ports(sweep, tmp_path):
    db = tmp_path / "sweep.db"
    run(BUILD / "tests" / "sim" / "fabsim", "--db", db, "--rails", 2, *sweep.split())
    run("fabsweep", "import", "--db", db, "-", input=export(db, "csv"))
    original, copy = (read_json("verdict", db, "--run", number) for number in (1, 2))
    assert original["stragglers"] and copy["coverage"] == original["coverage"]
    for name in ("stragglers", "suspects", "setup"):
        ports = [
            {(f["node"], f["rail"], f["direction"]) for f in v[name]} for v in (original, copy)
        ]
        assert ports[0] == ports[1]


def test_json(hostile):
    document = json.loads(export(hostile, "json"))
    assert (document["format"], document["run"]["source"]) == (1, "import")
    assert {node["node"] for node in document["nodes"]} == set(HOSTILE)
    slow = {(cell["dst"], cell["rail"]) for cell in document["cells"] if cell["gbps"] < 200}
    assert slow == {("=1+1", 0)} and len(document["cells"]) == 8 * 7 * 2


def test_metrics(hostile):
    need("promtool")
    query(hostile, "UPDATE steps SET started_at = 1700000000")
    text = export(hostile, "prometheus")
    run("promtool", "check", "metrics", input=text)
    samples = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    port = '{source="import",node="=1+1",rail="0",device="",guid=""}'
    assert samples["fabsweep_port_last_tested_timestamp_seconds" + port] == "1700000000"
    rate = float(samples["fabsweep_port_receive_bytes_per_second" + port])
    assert rate == pytest.approx(0.4 * 390e9 / 8, rel=0.02)
    blamed = [name for name, value in samples.items() if "_straggler{" in name and value == "1"]
    assert blamed == ["fabsweep_port_straggler" + port]


def test_alert_rules_fire_on_metrics_that_exist(db):
    need("promtool")
    folder = ROOT / "examples" / "prometheus"
    run("promtool", "check", "rules", folder / "rules.yml")
    run("promtool", "test", "rules", "rules-test.yml", cwd=folder)
    words = (folder / "rules.yml").read_text().translate({ord(mark): " " for mark in "(){"}).split()
    metrics = export(db, "prometheus")
    assert all(f"# TYPE {word} " in metrics for word in words if word.startswith("fabsweep_"))


def test_host_lists(db):
    set_port(db, 1, "gpu04", 0, state="down")
    set_port(db, 1, "gpu05", 0, state="busy")
    query(db, "UPDATE nodes SET state = 'unresponsive' WHERE name = 'gpu10'")
    query(db, "UPDATE nodes SET state = 'excluded' WHERE name = 'gpu12'")
    query(db, "UPDATE nodes SET name = 'gpu03:' || node WHERE name IN ('gpu02', 'gpu03')")
    assert export(db, "slurm-exclude") == "gpu[03-04,10]\n"
    assert export(db, "hostfile").split() == [f"gpu{n:02}" for n in (1, 5, 6, 7, 8, 9, 11)]


@pytest.mark.parametrize("share", [0, 0.3])
def test_hosts_behind_a_bad_switch_are_unfit(tmp_path, share):
    db = simulate(tmp_path / "s.db", f"--leaf-size 4 --name-leaves --fault switch:4:1:{share}")
    assert read_json("verdict", db)["stragglers"] == []
    assert export(db, "slurm-exclude", "--keep-suspects") == "gpu[4-7]\n"
    lines = export(db, "prometheus").splitlines()
    hit = [line for line in lines if line.startswith("fabsweep_port_fabric") and line[-1] == "1"]
    assert len(hit) == 4 and all('rail="1"' in line for line in hit)


def test_a_recheck_clears_no_other_host(tmp_path):
    db = simulate(tmp_path / "s.db", "--fault tx:5:0:0.3")
    simulate(db, "--fault tx:5:0:0.3 --targets gpu2 --partners gpu3,gpu4")
    assert export(db, "slurm-exclude") == "gpu5\n"
    assert 'fabsweep_run_id{source="simulation"} 1\n' in export(db, "prometheus")
    assert export(db, "hostfile", "--run", 2).split() == ["gpu2", "gpu3", "gpu4"]


@pytest.mark.parametrize("lost_rails, kind", [({1}, "missing-port"), ({0, 1}, "not-measured")])
def test_a_host_without_readings_is_not_fit(tmp_path, lost_rails, kind):
    db, names = tmp_path / "s.db", hosts(6)
    cells = [(a, b, rail) for a in names for b in names for rail in (0, 1) if a != b]
    lost = [cell for cell in cells if "gpu03" in cell and cell[2] in lost_rails]
    lines = [f"{a},{b},{rail},390" for a, b, rail in cells if (a, b, rail) not in lost]
    lines += [f"{a},{b},{rail},NaN" for a, b, rail in lost if kind == "not-measured"]
    run("fabsweep", "import", "--db", db, "-", input="\n".join(["src,dst,rail,gbps", *lines]))
    options = ("--expect-rails", 2) if kind == "missing-port" else ()
    setup = read_json("verdict", db, *options)["setup"]
    assert {(found["node"], found["kind"]) for found in setup} == {("gpu03", kind)}
    assert export(db, "hostfile", *options).split() == [name for name in names if name != "gpu03"]


@pytest.mark.parametrize("fault", ["dead", "stalled", "corrupt"])
def test_a_matrix_keeps_failures(tmp_path, fault):
    db = simulate(tmp_path / "s.db", f"--fault {fault}:3:1")
    run("fabsweep", "import", "--db", db, "-", input=export(db, "matrix"))
    verdict = read_json("verdict", db)
    assert [(f["node"], f["rail"]) for f in verdict["stragglers"] + verdict["suspects"]] == [
        ("gpu3", 1)
    ]


@pytest.mark.parametrize(
    "corner, direction",
    [
        ("Gb/s rail1 dst\\src", "rx"),
        ("Gb/s rail=1 To/From", "rx"),
        ("receiver/sender Gb/s rail 1", "rx"),
        ("from/to Gb/s rail_1", "tx"),
    ],
)
def test_a_matrix_s_corner_says_what_its_rows_are(db, corner, direction):
    rows = export(db, "matrix", "--rail", 1).partition(",")[2]
    run("fabsweep", "import", "--db", db, "-", input=f"{corner},{rows}")
    (found,) = read_json("verdict", db)["stragglers"]
    assert (found["node"], found["rail"], found["direction"]) == ("gpu03", 1, direction)


def test_host_lists_refuse_a_name_that_a_shell_would_misread(hostile):
    assert export(hostile, "hostfile", expect=2) == export(hostile, "slurm-exclude", expect=2) == ""


@pytest.mark.parametrize("form", FORMATS)
def test_a_failed_write_is_an_error(db, form):
    command = ["fabsweep", "export", "--db", db, "--format", form]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, timeout=60)
    assert done.returncode == 2 and "No space left" in done.stderr


def test_out_replaces_the_file_whole_or_not_at_all(db, hostile, tmp_path):
    out = tmp_path / "out" / "hosts"
    out.parent.mkdir()
    out.write_text("old\n")
    out.chmod(0o640)
    export(hostile, "hostfile", "--out", out, expect=2)
    assert (os.listdir(out.parent), out.read_text()) == (["hosts"], "old\n")
    (tmp_path / "link").symlink_to(out)
    with out.open() as reader:
        export(db, "slurm-exclude", "--out", tmp_path / "link")
        assert reader.read() == "old\n"
    assert (out.read_text(), out.stat().st_mode & 0o777) == ("gpu03\n", 0o640)


def test_out_writes_through_a_pipe_and_spares_the_database(db, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    export(db, "slurm-exclude", "--out", tmp_path / "pipe")
    assert os.read(reader, 100) == b"gpu03\n"
    os.close(reader)
    export(db, "csv", "--out", db, expect=2)
    assert query(db, "SELECT run FROM run_list") == [(1,)]


def test_an_export_says_which_memory_was_used_and_its_import_keeps_that(tmp_path):
    db, copy, file = tmp_path / "sweep.db", tmp_path / "copy.db", tmp_path / "run.csv"
    add_run(db, hosts(4))
    query(db, "INSERT INTO settings VALUES (1, 'memory', 'gpu')")
    file.write_text(run("fabsweep", "export", "--db", db).stdout)
    run("fabsweep", "import", "--db", copy, file)
    assert json.loads(run("fabsweep", "verdict", "--json", "--db", copy).stdout)["memory"] == "gpu"
    file.write_text(file.read_text().replace(",full,", ",self-test,"))
    assert (
        "'self-test' is unknown" in run("fabsweep", "import", "--db", copy, file, expect=2).stderr
    )
