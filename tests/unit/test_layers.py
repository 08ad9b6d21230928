"""No folder includes one above it."""

import re

from conftest import ROOT

# From the top. A folder may include those in later rows, and none beside it.
LAYERS = [
    "mpi src/cli src/switches",
    "render src/formats verbs src/tcp",
    "src/standing src/engine",
    "src/history src/present src/gpu",
    "src/plan src/rails src/probe",
    "src/verdict",
    "src/evidence",
    "src/topology",
    "src/store",
    "src/text",
    "src/model",
    "src/base",
]
DEPTH = {folder: depth for depth, row in enumerate(LAYERS) for folder in row.split()}
PART_OF = {"src/diagnose": "src/verdict"}  # blame and cause are decided together


def folder_of(path):
    parts = path.resolve().relative_to(ROOT).parts
    folder = "/".join(parts[: 2 if parts[0] == "src" else 1])
    return PART_OF.get(folder, folder)


def includes():
    for top in ("src", "mpi", "render", "verbs"):
        for source in (ROOT / top).rglob("*.[ch]"):
            for name in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', source.read_text(), re.M):
                places = (base / name for base in (source.parent, ROOT / "src", ROOT))
                yield from ((source, header) for header in places if header.is_file())


def test_no_folder_includes_one_above_it():
    edges = {(folder_of(source), folder_of(header)): source for source, header in includes()}
    assert ("src/cli", "src/store") in edges
    assert {folder for edge in edges for folder in edge} <= set(DEPTH), "give it a row in LAYERS"
    upward = {
        f"{source} includes {used}"
        for (user, used), source in edges.items()
        if used != user and DEPTH[used] <= DEPTH[user]
    }
    assert not upward
