"""The view of a generation: one prefix that holds links to the files of all its packages."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from hpcstack.installer.reporter import Reporter
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import RUNTIME_DEPS
from hpcstack.store.layout import is_system
from hpcstack.store.store import Store
from hpcstack.support.files import remove_tree, temporary_name

VIEW = "view"
# This ends the merge of folders that link to themselves.
_MAX_DEPTH = 32


def ensure_view(generation: Path, graph: Graph, store: Store, reporter: Reporter) -> None:
    """Makes the view. It is made again only if a package in development may have new files."""
    view = generation / VIEW
    if view.exists() and not graph.in_development():
        return
    nodes = [*graph.roots, *graph.closure(graph.roots, RUNTIME_DEPS)[::-1]]
    prefixes = dict.fromkeys(each for each in map(store.prefix, nodes) if not is_system(each))
    venv = generation / "venv"
    draft, old = temporary_name(view), temporary_name(view)
    try:
        clashes = list(_merge([each for each in (venv, *prefixes) if each.is_dir()], draft, 0))
        if view.exists():
            view.rename(old)
        draft.rename(view)
    finally:
        remove_tree(draft)
        remove_tree(old)
    # The venv is meant to replace the interpreter's programs.
    lost = [(won, each) for won, each in clashes if not won.is_relative_to(venv)]
    lost = [(won, each) for won, each in lost if {"bin", "include", "lib"} & {*each.parts[-3:]}]
    if lost:
        more = f", and {len(lost) - 1} more files are hidden likewise" if lost[1:] else ""
        reporter.note(f"in the view, {lost[0][0]} hides {lost[0][1]}{more}")


def _merge(sources: Sequence[Path], target: Path, depth: int) -> Iterator[tuple[Path, Path]]:
    """Links the entries of `sources` into `target`, and yields each winner with a hidden file.

    Below the top, a folder that only one package has becomes one link.
    """
    target.mkdir(parents=True)
    entries: dict[str, list[Path]] = {}
    for source in sources:
        for name in os.listdir(source):
            if depth or not name.startswith("."):
                entries.setdefault(name, []).append(source / name)
    for name, (first, *others) in entries.items():
        if (others or not depth) and first.is_dir() and depth < _MAX_DEPTH:
            folders = [each for each in (first, *others) if each.is_dir()]
            yield from _merge(folders, target / name, depth + 1)
        else:
            (target / name).symlink_to(first)
            yield from ((first, each) for each in others)
