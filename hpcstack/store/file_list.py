"""The list of a prefix's files and their checksums, which is written at install time."""

import hashlib
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from hpcstack.store.receipt import FILE_LIST, METADATA_FOLDER
from hpcstack.support.errors import FileFormatError, NewerFormatError
from hpcstack.support.files import sha256_of, walk_files
from hpcstack.support.json_records import Value, read_record, write_record

FORMAT = 1
_THREADS = 8
# This is enough for two million files.
_MAX_BYTES = 256 << 20
_EMPTY = hashlib.sha256().hexdigest()
_BYTECODE = "__pycache__"


class FileList(Value, frozen=True):
    """Describes each path in `files` as `link TARGET`, `file SHA256` or `program SHA256`.

    `outside` holds the size of each library that the package links from an external.
    `bytecode` is like `files`, but for the files that Python may rewrite at any time.
    """

    format: int
    files: dict[str, str]
    outside: dict[str, int] = {}
    bytecode: dict[str, str] = {}


class FileChange(NamedTuple):
    name: str
    verdict: Literal["was added", "has changed", "is missing"]

    def __str__(self) -> str:
        return f"{self.name} {self.verdict}"


def has_file_list(prefix: Path) -> bool:
    try:
        _read(prefix)
    except NewerFormatError:
        raise
    except (OSError, FileFormatError):
        return False
    return True


def _read(prefix: Path) -> FileList:
    return read_record(prefix / FILE_LIST, FileList, FORMAT, _MAX_BYTES)


def listed_files(prefix: Path) -> dict[str, str]:
    return _read(prefix).files


def _describe(path: Path, fsync: bool) -> str:
    if path.is_symlink():
        return f"link {os.readlink(path)}"
    if not path.is_file():
        return "special"
    if fsync:
        with path.open("rb") as file:
            os.fsync(file.fileno())
    return f"{'program' if path.stat().st_mode & 0o100 else 'file'} {sha256_of(path)}"


def _printable(text: Path | str) -> str:
    return os.fsencode(text).decode(errors="backslashreplace")


def _entry(prefix: Path, path: Path, fsync: bool = False) -> tuple[str, str]:
    return _printable(path.relative_to(prefix)), _printable(_describe(path, fsync))


def _listing(prefix: Path, *, bytecode: bool = False, fsync: bool = False) -> dict[str, str]:
    from concurrent.futures import ThreadPoolExecutor  # noqa: PLC0415

    entry = partial(_entry, prefix, fsync=fsync)
    paths = walk_files(prefix, frozenset({METADATA_FOLDER}))
    # Files are read in parallel, because each one is a round trip to a disk or a file server.
    with ThreadPoolExecutor(_THREADS) as pool:
        return dict(pool.map(entry, (p for p in paths if (p.parent.name == _BYTECODE) == bytecode)))


def write_file_list(prefix: Path, external_libraries: Iterable[Path] = ()) -> None:
    """Writes the list and syncs the files, so that no power loss leaves a receipt without them."""
    sizes = {str(path): path.stat().st_size for path in external_libraries}
    files, bytecode = _listing(prefix, fsync=True), _listing(prefix, bytecode=True)
    write_record(prefix / FILE_LIST, FileList(FORMAT, files, sizes, bytecode), durable=True)


def file_states(prefix: Path) -> dict[str, tuple[int, ...]]:
    """Returns each file's `stat` values that change when the file is written or replaced."""
    paths = walk_files(prefix, frozenset({METADATA_FOLDER, _BYTECODE}))
    stats = {str(path.relative_to(prefix)): path.lstat() for path in paths}
    return {name: (s.st_ino, s.st_mode, s.st_size, s.st_mtime_ns) for name, s in stats.items()}


def bytecode_added_later(prefix: Path) -> set[str]:
    """Returns the bytecode files that were written after the install."""
    recorded = _read(prefix).bytecode
    return {name for name, _ in _listing(prefix, bytecode=True).items() - recorded.items()}


def lost_files(prefix: Path) -> list[str]:
    """Returns a message for each file that is missing or empty. It is quick, as it reads none."""
    try:
        files = _read(prefix).files
    except NewerFormatError:
        raise
    except (OSError, FileFormatError):
        return [f"{FILE_LIST} is {'damaged' if os.path.exists(prefix / FILE_LIST) else 'missing'}"]
    found = []
    # A name that is not UTF-8 is listed with escapes, so only `changed_files` can compare it.
    for name in (each for each in files if "\\x" not in each):
        try:
            if not os.lstat(f"{prefix}/{name}").st_size and not files[name].endswith(
                (_EMPTY, "special")
            ):
                found.append(f"{name} is empty")
        except OSError:
            found.append(f"{name} is missing")
    return found


def differing_files(prefix: Path, listed_in: Path) -> list[Path]:
    """Returns the files that are not as the list of the prefix `listed_in` describes them."""
    contents = _read(listed_in)
    paths = walk_files(prefix, frozenset({METADATA_FOLDER}))
    return [
        path
        for path in paths
        if not (path.parent.name == _BYTECODE and path.suffix == ".pyc")
        and (entry := _entry(prefix, path)) not in contents.files.items()
        and entry not in contents.bytecode.items()
    ]


def added_files(prefix: Path, listed_in: Path) -> list[Path]:
    """Returns the files that the list of the prefix `listed_in` lacks. It reads none of them."""
    listed = _read(listed_in).files
    paths = (
        p for p in walk_files(prefix, frozenset({METADATA_FOLDER})) if p.parent.name != _BYTECODE
    )
    return [path for path in paths if _printable(path.relative_to(prefix)) not in listed]


def changed_files(prefix: Path) -> list[FileChange]:
    """Returns the files that were changed, added or removed after the install."""
    contents = _read(prefix)
    then, now = contents.files, _listing(prefix)
    changes = [FileChange(name, "was added") for name in now.keys() - then.keys()]
    changes += [
        FileChange(name, "has changed" if name in now else "is missing")
        for name in then
        if then[name] != now.get(name)
    ]
    return sorted(changes) + [
        FileChange(f"the external's {path}", "has changed")
        for path, size in contents.outside.items()
        if os.path.exists(path) and os.path.getsize(path) != size
    ]
