"""What --check --capture read on two nodes, with nothing left that tells whose they are."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, Dict

from .console import LaunchError

Json = Dict[str, Any]

FORMAT = 1
CAPTURED = "capture:"
# udev can name an interface or a device by its MAC address or GUID: enx..., ibx..., rocex...
MAC_IN_NAME = re.compile(r"(?:(?<=enx)|(?<=ibx)|(?<=iwx)|(?<=rocex))[0-9a-f]{12,}")
SERIAL_BYTES = 16


class _Aliases:
    """node1, node2... so that what was equal stays equal."""

    def __init__(self) -> None:
        self._given: dict[tuple[str, str], str] = {}
        self._count: Counter[str] = Counter()

    def __call__(self, kind: str, value: str | None) -> str | None:
        if value and (kind, value) not in self._given:
            self._count[kind] += 1
            self._given[kind, value] = f"{kind}{self._count[kind]}"
        return self._given[kind, value] if value else None


def _hide_serials(facts: Json, modules: Json, alias: _Aliases) -> None:
    for name in [name for name in facts if name.startswith("optic_serial")]:
        real, facts[name] = facts[name], alias("SN", facts[name])
        shown = re.escape(real.encode()).replace(rb"\?", b".")  # a ? stands for what is no text
        field = re.compile(shown + b"[ \0]{%d}" % (SERIAL_BYTES - len(real)), re.DOTALL)
        for place, digits in modules.items():
            image = field.sub(facts[name].ljust(SERIAL_BYTES).encode(), bytes.fromhex(digits))
            modules[place] = image.replace(real.encode(), b"0" * len(real)).hex()


def _port(port: Json, alias: _Aliases) -> Json:
    read: dict[str, Json] = {kind: {} for kind in ("folder", "link", "file", "kernel", "module")}
    facts = {}
    for name, value in port["facts"].items():
        kind, _, place = name[len(CAPTURED) :].partition(":")
        if not name.startswith(CAPTURED):
            facts[name] = alias("address", value) if name == "ip_address" else value
        elif kind in read:
            read[kind][place] = value or ""
    _hide_serials(facts, read["module"], alias)
    hidden = {key: alias(key, port[key]) for key in ("node", "guid", "address", "subnet")}
    return {**port, **hidden, "facts": facts, "read": read}


def make(check: Json, version: str) -> Json:
    """A finding's sentences hold names and addresses, so only its kind and cause are kept."""
    alias = _Aliases()
    ports = [_port(port, alias) for port in check["ports"] + check["not_swept"]]
    findings = [
        {"node": alias("node", found["node"]), **{k: found[k] for k in ("rail", "kind", "cause")}}
        for found in check["setup"] + check["notes"]
    ]
    bundle = {"format": FORMAT, "version": version, "source": check["source"]}
    text = json.dumps({**bundle, "ports": ports, "findings": findings})
    renamed: Json = json.loads(MAC_IN_NAME.sub(lambda mac: str(alias("mac", mac[0])), text))
    return renamed


def save(bundle: Json, path: Path) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(json.dumps(bundle, indent=1) + "\n")
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise LaunchError(f"cannot write {path}: {error.strerror}") from error
