"""Facts about runs, from the database's public views, opened read-only."""

import re
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from .errors import BadInput

LOCK_PATIENCE = 60
CELLS_A_QUERY = 200_000  # a longer read would hold up a running sweep's commits
LINK_ERRORS = ("crc_errors", "symbol_errors", "fec_uncorrectable", "link_flaps")


@dataclass(frozen=True)
class Run:
    id: int
    source: str
    finished: bool
    started_at: float
    measured_at: float
    port_count: int
    origin: str  # for an import of an export, what first measured it; else the source


@dataclass(frozen=True)
class Host:
    """A node as the sweep knew it."""

    name: str
    kubernetes_name: Optional[str]
    addresses: Tuple[str, ...]
    state: str

    @property
    def machine(self) -> str:
        """The name without the suffix of ranks that share a host: gpu1 for gpu1:0."""
        match = re.fullmatch(r"([^:]+):[0-9]+", self.name)
        return match[1] if match else self.name


class Port(NamedTuple):
    host: str
    rail: int
    state: str
    guid: Optional[str]
    link_gbps: Optional[float]


class Cell(NamedTuple):
    src: str
    dst: str
    rail: int
    status: str
    gbps: Optional[float]  # only of a full-duplex, unpaced reading, so that all compare
    verified: bool
    started_at: float
    seconds: float


class LinkError(NamedTuple):
    rail: int
    signal: str
    state: str
    delta: Optional[int]


def placeholders(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


class Database:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            uri = Path(path).resolve().as_uri() + "?mode=ro"
            self.connection = sqlite3.connect(uri, uri=True, timeout=LOCK_PATIENCE)
        except sqlite3.Error as error:
            raise BadInput(f"cannot read database {path}: {error}") from None
        self.connection.text_factory = lambda data: data.decode(errors="replace")

    def rows(self, query: str, *values: object) -> List[Any]:
        try:
            return self.connection.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise BadInput(f"cannot read database {self.path}: {error}") from None

    def runs(self) -> Dict[int, Run]:
        rows = self.rows(
            "SELECT r.run, source, finished, started_at, measured_at, nodes * rails, "
            "coalesce(s.value, source) FROM run_list r LEFT JOIN run_settings s "
            "ON s.run = r.run AND s.name = 'import-source' ORDER BY r.run"
        )
        return {row[0]: Run(*row) for row in rows}

    def soak_seconds(self, run: Run) -> float:
        """What --soak asked for; 0 for a run that was no soak."""
        query = "SELECT CAST(value AS REAL) FROM run_settings WHERE run = ? AND name = 'soak'"
        return float(sum(value for value, in self.rows(query, run.id)))

    def hosts(self, run: Run) -> List[Host]:
        query = "SELECT node, kubernetes_name, addresses, state FROM node_list WHERE run = ?"
        return [
            Host(name, kubernetes_name, tuple((addresses or "").split()), state)
            for name, kubernetes_name, addresses, state in self.rows(query, run.id)
        ]

    def ports(self, run: Run) -> List[Port]:
        query = "SELECT node, rail, state, guid, link_gbps FROM port_list WHERE run = ?"
        return [Port(*row) for row in self.rows(f"{query} AND state != 'absent'", run.id)]

    def counts_link_errors(self, run: Run, port: Port) -> bool:
        query = "SELECT signal FROM port_signals WHERE run = ? AND node = ? AND rail = ?"
        rows = self.rows(query, run.id, port.host, port.rail)
        return any(signal in LINK_ERRORS for signal, in rows)

    def cells_of(self, run: Run, hosts: Sequence[str]) -> Iterator[Cell]:
        """What these hosts exchanged with others."""
        names = placeholders(hosts)
        return self.cells(run, f"(src IN ({names})) != (dst IN ({names}))", [*hosts, *hosts])

    def cells_on(self, run: Run, rail: int) -> Iterator[Cell]:
        return self.cells(run, "rail = ? AND phase = 'sweep'", [rail])

    def cells(self, run: Run, condition: str, values: Sequence[object]) -> Iterator[Cell]:
        query = f"""
            SELECT src, dst, rail, status, CASE WHEN NOT one_way AND NOT paced THEN gbps END,
                   verified, started_at, coalesce(seconds, 0)
            FROM measurements WHERE run = ? AND step BETWEEN ? AND ? AND {condition}"""
        for first, last in self.step_ranges(run):
            yield from (Cell(*row) for row in self.rows(query, run.id, first, last, *values))

    def last_measured(self, run: Run, host: str) -> Optional[float]:
        query = """
            SELECT max(started_at + coalesce(seconds, 0)) FROM measurements
            WHERE run = ? AND step BETWEEN ? AND ? AND ? IN (src, dst)"""
        for first, last in reversed(self.step_ranges(run)):
            ((end,),) = self.rows(query, run.id, first, last, host)
            if end is not None:
                return float(end)
        return None

    def link_errors(self, run: Run, hosts: Sequence[str]) -> Iterator[LinkError]:
        """Link error counters that moved, or that cannot show that they did not."""
        query = f"""
            SELECT rail, signal, state, delta FROM port_counters
            WHERE run = ? AND last_step BETWEEN ? AND ? AND (state != 'counted' OR delta != 0)
              AND node IN ({placeholders(hosts)}) AND signal IN ({placeholders(LINK_ERRORS)})"""
        for first, last in self.step_ranges(run):
            rows = self.rows(query, run.id, first, last, *hosts, *LINK_ERRORS)
            yield from (LinkError(*row) for row in rows)

    def step_ranges(self, run: Run) -> List[Tuple[int, int]]:
        """Every step, in pieces that are quick to read. The last piece has no end."""
        query = "SELECT step FROM measurements WHERE run = ? ORDER BY step DESC LIMIT 1"
        newest = sum(step for step, in self.rows(query, run.id))
        starts = range(0, newest + 1, max(1, CELLS_A_QUERY // max(1, run.port_count)))
        return [(first, end - 1) for first, end in zip(starts, [*starts[1:], 2**32])]
