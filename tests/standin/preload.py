"""Builds the preload libraries in this folder."""

from pathlib import Path

from conftest import run


def build_preload(name, folder, *flags):
    library = Path(folder) / f"{name}.so"
    source = Path(__file__).with_name(f"{name}.c")
    run("cc", "-shared", "-fPIC", "-O1", "-D_GNU_SOURCE", "-o", library, source, "-ldl", *flags)
    return library
