"""Runs other programs, with no shell and with a deadline."""

import contextlib
import os
import signal
import subprocess
from typing import Collection, Mapping, Optional, Sequence


class CommandFailed(Exception):
    pass


def output_of(
    command: Sequence[str],
    timeout: float,
    stdin: str = "",
    good_codes: Collection[int] = (0,),
    environment: Optional[Mapping[str, str]] = None,
) -> str:
    program = os.path.basename(command[0])
    try:
        child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **(environment or {})},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except FileNotFoundError:
        raise CommandFailed(f"{program} is not installed, or not on PATH") from None
    except OSError as error:
        raise CommandFailed(f"cannot run {program}: {error.strerror}") from None
    try:
        output, complaints = child.communicate(stdin, timeout)
    except subprocess.TimeoutExpired:
        raise CommandFailed(f"{program} gave no answer in {timeout:g} s") from None
    finally:
        if child.returncode is None:
            # The whole group: a credential plugin or a wrapper's child must not act later.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
    if child.returncode not in good_codes:
        lines = (complaints.strip() or output.strip()).splitlines()
        last_words = lines[-1].strip() if lines else f"exit status {child.returncode}"
        raise CommandFailed(f"{program} failed: {last_words}")
    return output
