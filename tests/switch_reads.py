"""What the tests of fabsweep-switches share."""

import json
import os
import subprocess
import time

from e2e.imported import query
from standin.snmp_agent import COMMUNITY


def snmp_environment(folder, *lines, environment=os.environ):
    """Net-SNMP then reads no configuration but this."""
    lines = lines or ("defVersion 2c", f"defCommunity {COMMUNITY}", "retries 1")
    (folder / "snmp.conf").write_text("".join(f"{line}\n" for line in lines))
    return dict(environment, SNMPCONFPATH=str(folder), SNMP_PERSISTENT_DIR=str(folder / "state"))


def watch(db, *options, until, expect=0, prefix=(), env=None):
    """Watches until the function is true. Returns the verdict, and what was said on the way."""
    command = [*prefix, "fabsweep-switches", "watch", "--for", "90", "--interval", "0.2", "--json"]
    command = [str(word) for word in (*command, "--db", db, *options)]
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=env)
    with subprocess.Popen(command, **pipes) as watching:
        try:
            said = ""
            while "watching" not in said and (line := watching.stderr.readline()):
                said += line
            while watching.poll() is None and not until():
                time.sleep(0.05)
        finally:
            watching.terminate()
        said += watching.stderr.read()
        printed = watching.stdout.read()
    assert watching.returncode == expect, said + printed
    return json.loads(printed), said


def were_read(times, *switches):
    """Discovery is the first time."""
    return lambda: all(switch.reads >= times for switch in switches)


def samples(db, switch, port, signal):
    """Number, state and value, in the order of time."""
    where = "switch = ? AND port IS ? AND signal = ?"
    sql = f"SELECT number, state, value FROM switch_samples WHERE {where} ORDER BY read_at"
    return query(db, sql, switch, port, signal)


def cables_of(document):
    ends = [
        [(cable[side]["name"], cable[side]["port"]) for side in "ab"]
        for cable in document["cables"]
    ]
    return sorted(sorted(pair) for pair in ends)


def unread(verdict):
    findings = verdict["setup"] + verdict["notes"]
    return {each["switch"]: each["summary"] for each in findings if each["kind"] == "switch-unread"}
