"""The user's options for fabsweep-run, and how they change from one attempt to the next."""

from __future__ import annotations

import os

from .console import LaunchError, say
from .hosts import Host, expand

DEFAULT_DATABASE = "sweep.db"
LISTS = ("--exclude", "--lost")


class Request:
    def __init__(self, words: list[str]) -> None:
        self._words = list(words)
        # Absolute, because mpirun falls back on $HOME where the working folder is missing.
        self.database = os.path.abspath(self._take("--db") or DEFAULT_DATABASE)
        self._run = self._take("--run")
        self._lost = self._take("--lost")
        self._resumes = self._take_flag("--resume")
        self._take_flag("--supervised")
        self.wants_json = self._has("--json")
        self.wants_help = self._has("--help", "-h", "--version")
        self.is_sweep = not self._has("--check", "--watch", "--dry-run")
        self.fewest_hosts = 1 if self._has("--check", "--watch") else 2

    def _has(self, *names: str) -> bool:
        return any(word.partition("=")[0] in names for word in self._words)

    def _take_flag(self, name: str) -> bool:
        found = name in self._words
        self._words = [word for word in self._words if word != name]
        return found

    def _take(self, name: str) -> str | None:
        value = None
        kept = []
        words = iter(self._words)
        for word in words:
            key, equals, attached = word.partition("=")
            if key != name:
                kept.append(word)
                continue
            if value and name in LISTS:
                raise LaunchError(f"{name} is given twice; put all its names in one list")
            value = attached if equals else next(words, "")
            if not value or value.startswith("--"):
                raise LaunchError(f"{name} needs a value")
        self._words = kept
        return value

    def offer_cabling(self, path: str) -> None:
        """The user's own files come first."""
        if not self._has("--fabric"):
            self._words += ["--fabric", path]

    def without_excluded(self, hosts: list[Host]) -> list[Host]:
        """
        A host is often excluded because it is dead, so start nothing there. A resumed run must
        meet its nodes to tell excluded from gone, and so must names that are not in the list.
        """
        if self._resumes or any(host.ordinal is not None for host in hosts):
            return hosts
        excluded = {name.lower(): name for name in expand(self._take("--exclude") or "")}
        kept = []
        for host in hosts:
            names = {name.lower() for name in (host.address, host.slurm_name, host.name)}
            if names.isdisjoint(excluded):
                kept.append(host)
            for name in names:
                excluded.pop(name, None)
        if len(kept) < len(hosts):
            say(f"--exclude leaves out {len(hosts) - len(kept)} of {len(hosts)} hosts")
        if excluded:
            self._words += ["--exclude", ",".join(excluded.values())]
        return kept

    def words(self, run_id: int | None, dropped: list[str]) -> list[str]:
        """A resumed run knows its nodes. A new one must be told which are missing."""
        words = ["--supervised", "--db", self.database, *self._words]
        if run_id is not None:
            return [*words, "--resume", "--run", str(run_id)]
        if self._resumes:
            words.append("--resume")
        if self._run:
            words += ["--run", self._run]
        lost = ([self._lost] if self._lost else []) + ([] if self._resumes else dropped)
        return [*words, "--lost", ",".join(lost)] if lost else words
