"""An index of a folder of recipes, so that a search does not have to read every recipe.

It is cached in the user's cache folder. An entry is made again when its recipe has changed.
"""

import contextlib
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from hpcstack.recipes.reader import read_recipe
from hpcstack.support.errors import FileFormatError
from hpcstack.support.json_records import Value, read_record, write_record
from hpcstack.support.paths import cache_folder

# Raise this when an entry changes its meaning.
FORMAT = 3


class IndexEntry(Value, frozen=True, array_like=True):
    """`file_state` holds the numbers that change when the recipe's file is edited."""

    file_state: tuple[int, ...]
    description: str
    aliases: tuple[str, ...]
    provides: tuple[str, ...]
    default_version: str
    is_default_proven: bool
    has_defects: bool
    depends: tuple[str, ...]


class _IndexFile(Value, frozen=True):
    format: int
    entries: dict[str, IndexEntry]


def index_of(
    folder: Path, paths: Mapping[str, str], unreadable: dict[str, FileFormatError]
) -> dict[str, IndexEntry]:
    """Indexes each recipe in `paths`. A broken recipe's error is added to `unreadable`."""
    file = cache_folder() / f"recipes-{hashlib.sha256(bytes(folder)).hexdigest()[:16]}.json"
    cached: dict[str, IndexEntry] = {}
    with contextlib.suppress(OSError, FileFormatError):
        found = read_record(file, _IndexFile, FORMAT)
        cached = found.entries if found.format == FORMAT else {}
    entries = {}
    for name, path in paths.items():
        stat = os.stat(path)
        state = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        try:
            is_current = name in cached and cached[name].file_state == state
            entries[name] = cached[name] if is_current else _entry(name, path, state)
        except FileFormatError as error:
            unreadable[name] = error
    if entries != cached:
        # Without the cache everything still works, only more slowly.
        with contextlib.suppress(OSError):
            write_record(file, _IndexFile(FORMAT, entries))
    return entries


def _entry(name: str, path: str, state: tuple[int, ...]) -> IndexEntry:
    recipe = read_recipe(name, Path(path))
    provides = tuple(dict.fromkeys(each.virtual for each in recipe.provides))
    version = str(recipe.default_release.version) if recipe.releases else ""
    default = version, recipe.is_default_proven
    described = recipe.facts.description, recipe.aliases, provides
    depends = tuple(dict.fromkeys(each.spec.name for each in recipe.depends))
    return IndexEntry(state, *described, *default, bool(recipe.defects), depends)
