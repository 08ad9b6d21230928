"""Where to run: a hostfile, a host range or the Slurm allocation."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from dataclasses import dataclass

from .console import LaunchError

MAX_HOSTS = 4096
MAX_HOSTFILE_BYTES = 16 << 20
NAME = re.compile(r"(?:[\w.][\w.-]*@)?\w[\w.-]{0,254}", re.ASCII)
RANGE = re.compile(r"([^\[\]]*)\[([0-9,-]+)\](.*)")
USER_FIELDS = ("user", "username", "user-name", "user_name")
SLOT_COUNT = re.compile(r"[,;\s]\s*[0-9]+$")


@dataclass(eq=False)
class Host:
    """The place of one rank."""

    entry: str  # as the user wrote it
    port: int | None = None  # of its sshd
    ordinal: int | None = None  # among ranks that share the host
    is_local: bool = False
    node_name: str = ""  # known once a rank has started there
    slurm_name: str = ""

    @property
    def address(self) -> str:
        return self.entry.rpartition("@")[2]

    @property
    def login(self) -> str:
        """How to log in, as the fields of an Open MPI hostfile."""
        fields = {"username": self.entry.rpartition("@")[0], "port": self.port}
        return " ".join(f"{key}={value}" for key, value in fields.items() if value)

    @property
    def name(self) -> str:
        suffix = "" if self.ordinal is None else f":{self.ordinal}"
        return self.node_name or self.address + suffix

    def __str__(self) -> str:
        named_alike = self.name.partition(":")[0] == self.address
        return self.name if named_alike else f"{self.name} ({self.address})"


def _check_count(count: int) -> None:
    if count > MAX_HOSTS:
        raise LaunchError(f"that is more than {MAX_HOSTS} hosts, the most that fabsweep takes")


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for part in ranges.split(","):
        match = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise LaunchError(f"[{ranges}] is not a list of rising ranges, as in gpu[001-128,200]")
        values = range(int(match[1]), int(match[2] or match[1]) + 1)
        _check_count(len(numbers) + len(values))
        numbers += [str(value).zfill(len(match[1])) for value in values]
    return numbers


def _expand_pattern(pattern: str) -> list[str]:
    names, rest = [""], pattern
    while match := RANGE.fullmatch(rest):
        numbers = _numbers(match[2])
        _check_count(len(names) * len(numbers))
        names = [name + match[1] + number for name in names for number in numbers]
        rest = match[3]
    names = [name + rest for name in names]
    if not all(NAME.fullmatch(name) for name in names):
        raise LaunchError(f"{pattern[:80]!r} is not a host name, an IPv4 address or a host range")
    if names[0].isdecimal():
        raise LaunchError(f"{pattern[:80]!r} is a number, not a host; write ranges as gpu[01,08]")
    return names


def expand(text: str) -> list[str]:
    """The names that a Slurm host list stands for. A slot count, as in gpu1:8, is ignored."""
    names: list[str] = []
    for pattern in re.findall(r"(?:\[[^\[\]]*\]|[^,\s])+", text):
        names += _expand_pattern(re.sub(r":[0-9]+$", "", pattern))
        _check_count(len(names))
    return names


def from_range(text: str) -> list[Host]:
    """A host that is named several times gets several ranks."""
    hosts = [Host(name) for name in expand(text)]
    total = Counter(host.entry for host in hosts)
    seen: Counter[str] = Counter()
    for host in hosts:
        if total[host.entry] > 1:
            host.ordinal = seen[host.entry]
            seen[host.entry] += 1
    return hosts


def _read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_HOSTFILE_BYTES + 1)
    except OSError as error:
        raise LaunchError(f"cannot read hostfile {path}: {error.strerror}") from error
    if len(data) > MAX_HOSTFILE_BYTES:
        raise LaunchError(f"hostfile {path} is larger than {MAX_HOSTFILE_BYTES >> 20} MiB")
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")


def _port(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 0 < int(text) < 1 << 16:
        raise LaunchError(f"port={text[:80]} is not a port from 1 to 65535")
    return int(text)


def _parse_line(line: str) -> list[Host]:
    words = re.sub(r"\s*=\s*", "=", " ".join(line.partition("#")[0].split())).split()
    names = SLOT_COUNT.sub("", " ".join(word for word in words if "=" not in word)).split()
    if len(names) > 1 or (words and not names):
        raise LaunchError("expected one host a line, then fields such as slots=8")
    fields = {key.lower(): value for key, _, value in (word.partition("=") for word in words)}
    user = next((f"{fields[key]}@" for key in USER_FIELDS if key in fields), "")
    port = _port(fields["port"]) if "port" in fields else None
    entries = [name if "@" in name else user + name for name in expand("".join(names))]
    if not all(NAME.fullmatch(entry) for entry in entries):
        raise LaunchError(f"{user[:-1][:80]!r} is not a user name")
    return [Host(entry, port) for entry in entries]


def from_file(path: str) -> list[Host]:
    """One rank a host, whatever slots= says and however often it is listed."""
    hosts: dict[str, Host] = {}
    for number, line in enumerate(_read_text(path).splitlines(), 1):
        try:
            for host in _parse_line(line):
                hosts.setdefault(host.address.lower(), host)
            _check_count(len(hosts))
        except LaunchError as error:
            raise LaunchError(f"{path}, line {number}: {error}") from error
    return list(hosts.values())
