"""`env history`, `env rollback` and `env view`."""

import shlex
from typing import TYPE_CHECKING

import click

from hpcstack.cli.options import environment_argument
from hpcstack.cli.render.output import bold, echo, echo_err, echo_table

if TYPE_CHECKING:
    from hpcstack.api.generations import HistoryEntry

_MAX_SHOWN = 6


@click.command()
@environment_argument
def history(env: str) -> None:
    """List the generations of an environment.

    Each install that changes packages or wheels makes a generation. 'hpcstack gc' removes all but
    the current one.

    \b
    Example:
      hpcstack env history dgx
    """
    from hpcstack.api.generations import environment_history

    entries = environment_history(env)
    echo_table(
        [
            bold(str(each.number)),
            each.installed_at[:16].replace("T", " "),
            "current" if each.is_current else "",
            _changes(before, each),
        ]
        for before, each in zip([None, *entries], entries, strict=False)
    )


def _changes(before: "HistoryEntry | None", entry: "HistoryEntry") -> str:
    if before is None:
        texts = list(entry.roots)
    else:
        old, new = (
            {spec.partition("@")[0]: (key, spec) for key, spec in each.packages.items()}
            for each in (before, entry)
        )
        changed = [name for name in new if old.get(name) != new[name]]
        rebuilt = [name for name in changed if name in old and old[name][1] == new[name][1]]
        texts = [
            f"{'now' if name in old else 'added'} {new[name][1]}"
            for name in changed
            if name not in rebuilt
        ]
        texts += [f"removed {name}" for name in old if name not in new]
        texts += [f"rebuilt {name}" for name in rebuilt]
    more = [f"and {len(texts) - _MAX_SHOWN} more"] if len(texts) > _MAX_SHOWN else []
    return ", ".join([*texts[:_MAX_SHOWN], *more]) or "other wheels or roots"


@click.command()
@environment_argument
@click.argument("number", required=False, type=int, metavar="[N]")
def rollback(env: str, number: int | None) -> None:
    """Switch to the previous generation, or to generation N.

    This builds nothing, and changes neither the manifest nor the lockfile.

    \b
    Example:
      hpcstack env rollback dgx
    """
    from hpcstack.api.generations import roll_back_environment

    entry = roll_back_environment(env, number)
    echo_err(f"{env} is now at generation {entry.number}. New shells and jobs use it.")
    echo_err(f"To return to what the manifest says: hpcstack env install {shlex.quote(env)}")


@click.command()
@environment_argument
def view(env: str) -> None:
    """Print one prefix that merges all packages of an environment.

    Its path stays the same from one install to the next.

    \b
    Example:
      cmake -B build -DCMAKE_PREFIX_PATH="$(hpcstack env view dgx)"
    """
    from hpcstack.api.generations import environment_view
    from hpcstack.cli.render.notes import NoteReporter

    echo(str(environment_view(env, reporter=NoteReporter())))
