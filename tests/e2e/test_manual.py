"""Man pages and bash completion against the option tables, as --help prints them."""

import re
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, need, run
from imported import add_run, hosts

PROGRAMS = ["fabsweep", "fabsweep-run", "fabsweep-launch", "fabsweep-cordon"]
SWITCH_COMMANDS = ["discover", "watch", "attach"]
SUBCOMMANDS = ["verdict", "report", "export", "import", "runs", "history", "diff", "prune"]
SUBCOMMANDS += ["ticket"]
SUBCOMMANDS += ["fabric"]
SUBCOMMANDS += ["status", "ack", "assess"]
COMMANDS = [f"fabsweep {name}" for name in SUBCOMMANDS] + PROGRAMS[1:]
COMMANDS += [f"fabsweep-switches {name}" for name in SWITCH_COMMANDS]
EVERYWHERE = {"--help", "--version"}
COMPLETE = (
    'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _fabsweep "$1"; echo "${COMPREPLY[@]}"'
)


def options_of(command):
    text = run(*command.split(), "--help").stdout
    assert re.search(r"^examples:\n  ", text, re.MULTILINE | re.IGNORECASE)
    return set(re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)) - EVERYWHERE


def documented(page):
    """The options that have a paragraph of their own."""
    heads = re.findall(r"^\.TP\n(.*)", page.replace("\\-", "-"), re.MULTILINE)
    return set(re.findall(r"--[\w-]+", " ".join(heads))) - EVERYWHERE


def complete(*words, cwd=None):
    share = Path(shutil.which(words[0])).parent.parent / "share"
    script = share / "bash-completion" / "completions" / words[0]
    return set(run("bash", "-uc", COMPLETE, script, *words, cwd=cwd).stdout.split())


@pytest.mark.parametrize("program", PROGRAMS[1:])
def test_man_page_has_exactly_the_options(program):
    assert documented((ROOT / "man" / f"{program}.1").read_text()) == options_of(program)


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_man_page_has_each_subcommand_s_options(name):
    sections = re.split(r"^\.S[HS] ", (ROOT / "man" / "fabsweep.1").read_text(), flags=re.MULTILINE)
    by_title = {section.split("\n")[0]: section for section in sections}
    own = by_title[name]
    listed = documented(own)
    if "reads no database" not in own:
        listed |= documented(by_title["COMMON OPTIONS"])
    if "judging options" in own:
        listed |= documented(by_title["JUDGING OPTIONS"])
    assert listed == options_of(f"fabsweep {name}")


def test_the_switch_reader_s_man_page_has_exactly_its_options():
    options = [options_of(f"fabsweep-switches {name}") for name in SWITCH_COMMANDS]
    assert documented((ROOT / "man" / "fabsweep-switches.1").read_text()) == set.union(*options)


@pytest.mark.parametrize("program", [*PROGRAMS, "fabsweep-switches"])
def test_man_page_formats_cleanly(program):
    need("groff")
    assert run("groff", "-man", "-ww", "-z", ROOT / "man" / f"{program}.1").stderr == ""


@pytest.mark.parametrize("program", [*PROGRAMS, "fabsweep-switches"])
def test_version(program):
    version = re.search(r"AC_INIT\(\[fabsweep\], \[(.*?)\]", (ROOT / "configure.ac").read_text())[1]
    assert run(program, "--version").stdout == f"{program} {version}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_completion_offers_every_option(command):
    assert complete(*command.split(), "--") == options_of(command) | EVERYWHERE


def test_completion_of_commands_and_values(tmp_path):
    assert complete("fabsweep", "") == set(SUBCOMMANDS) | EVERYWHERE
    assert complete("fabsweep", "export", "--format", "=", "pro") == {"prometheus"}
    assert complete("fabsweep-launch", "--", "--transport", "") == {"rdma", "tcp"}
    assert complete("fabsweep-launch", "--management", "") == set()
    add_run(tmp_path / "my.db", hosts(2))
    assert complete("fabsweep-cordon", "--db", "my.d", cwd=tmp_path) == {"my.db"}
    assert complete("fabsweep", "diff", "--db", "my.db", "", cwd=tmp_path) == {"1"}


@pytest.mark.parametrize(
    "words, cause",
    [
        ([], "Usage"),
        (["judge"], "'judge' is not a command"),
        (["verdict", "--fast"], "unknown option --fast"),
        (["verdict", "--db", "absent.db"], "absent.db"),
        (["diff", "1"], "two runs"),
        (["import"], "needs a file"),
    ],
)
def test_wrong_usage_exits_2_and_leaves_nothing(words, cause, tmp_path):
    done = run("fabsweep", *words, expect=2, cwd=tmp_path)
    assert cause in done.stderr and not done.stdout and not list(tmp_path.iterdir())
