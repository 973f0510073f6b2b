"""Relocates a prefix from the store in which it was built to another store.

Run paths, links and text may grow. Any other string in a binary keeps its length, because code may
depend on that length or point into the string. A shorter path is padded with slashes.
"""

import contextlib
import mmap
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hpcstack.build.prefix.elf import read_elf, set_run_paths
from hpcstack.build.prefix.fixup import read_if_text, rewrite_file, shorten_shebang
from hpcstack.spec.hash import HASH_LENGTH
from hpcstack.store.receipt import METADATA_FOLDER
from hpcstack.support.files import link_atomically, walk_files

# Python puts the right path into bytecode as it loads it.
_SKIPPED = frozenset({METADATA_FOLDER, "__pycache__"})


def store_pattern(stores: Iterable[str]) -> "re.Pattern[bytes]":
    """Matches a store's path before a prefix's name, with the padding of an earlier move."""
    paths = b"|".join(re.escape(os.fsencode(each)) for each in sorted(stores, key=len)[::-1])
    return re.compile(rb"(?:%s)/+(?=[\w.+-]{1,200}-[a-z2-7]{%d})" % (paths, HASH_LENGTH))


@contextlib.contextmanager
def mapped(path: Path, *, write: bool = False) -> Iterator[mmap.mmap]:
    access = mmap.ACCESS_WRITE if write else mmap.ACCESS_READ
    with path.open("r+b" if write else "rb") as f, mmap.mmap(f.fileno(), 0, access=access) as data:
        yield data


def files_with(prefix: Path, texts: Sequence[bytes]) -> Iterator[Path]:
    """Yields the regular files that contain any of these texts."""
    for path in walk_files(prefix, _SKIPPED) if texts else ():
        if not path.is_symlink() and path.is_file() and path.stat().st_size:
            with mapped(path) as data:
                is_named = any(data.find(each, 0) >= 0 for each in texts)
            if is_named:
                yield path


def relocate(
    prefix: Path, stores: Sequence[str], interpreters: list[Path], upstream: Sequence[Path] = ()
) -> None:
    """Replaces the paths in `stores` with the prefix's parent, which is known to fit.

    `upstream` has the prefixes of the dependencies that lie in another store.
    """
    targets = {str(each.parent) for each in (prefix, *upstream)}
    if len({*stores, *targets}) == 1:
        return
    # A new store matches too, or one that ends in an old one's path would be replaced twice.
    pattern = store_pattern({*stores, *targets})

    def new_path(found: "re.Match[bytes]") -> bytes:
        following = os.fsdecode(found.string[found.end() : found.end() + 256])
        owner = next((each for each in upstream if following.startswith(each.name)), prefix)
        return os.fsencode(owner.parent) + b"/"

    def moved(text: bytes) -> bytes:
        return pattern.sub(new_path, text)

    for link in filter(Path.is_symlink, list(walk_files(prefix, _SKIPPED))):
        if pattern.match(target := os.readlink(os.fsencode(link))):
            link_atomically(link, os.fsdecode(moved(target)))
    for path in list(files_with(prefix, [os.fsencode(each) for each in stores])):
        if text := read_if_text(path):
            rewrite_file(path, moved(text))
            shorten_shebang(path, moved(text), interpreters)
            continue
        elf = read_elf(path)
        with mapped(path, write=True) as data:
            for start, end, new in [(*f.span(), new_path(f)) for f in pattern.finditer(data)]:
                if len(new) <= end - start:
                    data[start:end] = new.ljust(end - start, b"/")
        if elf:
            run_paths = tuple(os.fsdecode(moved(os.fsencode(each))) for each in elf.run_paths)
            if run_paths != elf.run_paths:
                set_run_paths(path, run_paths)
