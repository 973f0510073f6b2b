"""The examples in the manual and in each --help."""

import re
import shlex
import subprocess

import click
import pytest

from hpcstack.cli.app import hpcstack as program
from scripts.generate_docs import DOCS, README
from tests.helpers.programs import missing, require
from tests.helpers.toys import PROGRAM

# These only look, or do so with --dry-run, unless the example names a file of the reader's.
LOOKING = {"list", "info", "spec", "graph", "why", "schema", "install"}
READERS_FILES = {"--profile", "--mirror", "--cache"}
# These guides are run from top to bottom, and must print these texts.
GUIDES = {
    "tour.md": ["1 from a cache", "missing-header"],
    "from-spack.md": ["ompi@4.1+ucx", "paraview"],
    "writing-a-recipe.md": ["with zlib 1.", "1.1"],
}


def blocks(page):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for language, text in fenced if language in ("", "sh")]


def examples():
    pages = {README, *DOCS.rglob("*.md")} - {DOCS / "guides" / name for name in GUIDES}
    text = "\n".join(block for page in pages for block in blocks(page))
    found = re.findall(r"(?:^ *|[(`|&/] ?|\d )hpcstack ([a-z][^|>&)`#\n]*)", text, re.MULTILINE)
    return sorted({each.strip() for each in found})


def command_of(words):
    context, command = click.Context(program), program
    while isinstance(command, click.Group):
        command, words = command.get_command(context, words[0]), words[1:]
        assert command
    return command, words


def leaves(group=program):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield from leaves(command) if isinstance(command, click.Group) else [command]


@pytest.mark.parametrize("group", ["", "env", "export", "module", "cache", "mirror", "external"])
def test_no_summary_is_cut_short(toys, group):
    lines = toys.run(*group.split(), "--help").out.splitlines()[1:]
    assert [line for line in lines if line.endswith("...")] == []


def test_every_command_has_an_example():
    shown = [command for command in leaves() if not command.hidden]
    assert len(shown) > 40
    assert [command.name for command in shown if "Example:" not in command.help] == []


@pytest.mark.parametrize("example", examples())
def test_an_example_is_a_command_and_one_that_only_looks_works(example, toys, capsys):
    words = shlex.split(example)
    command, arguments = command_of(words)
    command.make_parser(click.Context(command)).parse_args(arguments)
    if words[0] in LOOKING and READERS_FILES.isdisjoint(words):
        program.main(words + ["--dry-run"] * (words[0] == "install"), standalone_mode=False)
        assert capsys.readouterr().out


@pytest.mark.parametrize("name", GUIDES)
def test_a_guide_runs_from_top_to_bottom(toys, name):
    require("ssh-keygen")
    script = f'hpcstack() {{ {shlex.join(PROGRAM)} "$@"; }}\n'
    script += "".join(blocks(DOCS / "guides" / name))
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=toys.folder,
        capture_output=True,
        text=True,
    )
    if "[source-unreachable]" in done.stderr and done.returncode:
        missing("a way to zlib's source")
    assert done.returncode == 0, done.stderr
    assert [text for text in GUIDES[name] if text not in done.stdout + done.stderr] == []
