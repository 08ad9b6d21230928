"""Reads the file of --node-map."""

import codecs
import re
from typing import Dict

from .errors import BadInput

MAX_BYTES = 4 << 20


def read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read node map {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise BadInput(f"node map {path} is over the limit of {MAX_BYTES >> 20} MiB")
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise BadInput(f"node map {path} is not text; save it as UTF-8")
    return text


def read_node_map(path: str) -> Dict[str, str]:
    """Node names by lower-case host name. A title row is a host that no run has."""
    nodes: Dict[str, str] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = re.sub(r"(^|\s)#.*", "", line)
        fields = re.split(r"[,;=\t]" if re.search(r"[,;=]|\S\t+\S", line) else r"\s", line)
        names = [name for name in (field.strip().strip('"') for field in fields) if name]
        if not names:
            continue
        if len(names) != 2:
            raise BadInput(f"{path}, line {number}: expected a host name and a node name")
        if nodes.setdefault(names[0].lower(), names[1]) != names[1]:
            raise BadInput(f"{path}, line {number}: {names[0]} is already mapped to another node")
    return nodes
