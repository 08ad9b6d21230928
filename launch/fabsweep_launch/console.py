"""What the user sees. Standard output is left to the sweep and its verdict."""

import os
import re
import sys
from typing import TextIO

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
PROGRESS = re.compile(r"step [0-9]+.*, ETA |retesting |watching, ")
CLEAR_LINE = "\033[K"


class LaunchError(Exception):
    """A usage or set-up error: exit 2, with no retry."""


def relay(line: str, stream: TextIO) -> None:
    """On a terminal, a line of progress is written over by whatever comes next."""
    line = CONTROL_CHARACTERS.sub("?", line)
    redraws = stream.isatty() and os.environ.get("TERM") != "dumb"
    ending = "\r" if redraws and PROGRESS.match(line) else "\n"
    try:
        print(CLEAR_LINE * redraws + line, end=ending, file=stream, flush=True)
    except OSError:
        pass  # a closed pipe or terminal must not leave the sweep unsupervised


def say(message: str) -> None:
    relay(f"fabsweep-launch: {message}", sys.stderr)
