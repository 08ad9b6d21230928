"""What the user sees. Standard output is left to the sweep and its verdict."""

import re
import sys
from typing import TextIO

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class LaunchError(Exception):
    """A usage or set-up error: exit 2, with no retry."""


def relay(line: str, stream: TextIO) -> None:
    try:
        print(CONTROL_CHARACTERS.sub("?", line), file=stream, flush=True)
    except OSError:
        pass  # a closed pipe or terminal must not leave the sweep unsupervised


def say(message: str) -> None:
    relay(f"fabsweep-launch: {message}", sys.stderr)
