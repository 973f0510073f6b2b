"""Reads text files, writes files atomically, and walks and removes folders."""

import codecs
import contextlib
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from hpcstack.support.errors import FileFormatError

MAX_TEXT_BYTES = 1 << 20
MAX_RECORD_BYTES = 64 << 20
# In seconds. After this long, a temporary file is abandoned and a remembered failure is stale.
DAY = 24 * 60 * 60


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Reads a user's file as text, without its BOM and with LF line ends."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise FileFormatError(
            f"cannot read {path}: {error.strerror}", hint="check its path and its permissions"
        ) from error
    if "\0" in text:
        raise FileFormatError(f"{path} is not UTF-8 text", hint="save it as UTF-8")
    if len(text) > limit:
        raise FileFormatError(
            f"{path} is larger than the limit of {limit >> 20} MiB",
            hint="check that this is the file you meant",
        )
    return text


def read_limited(path: Path | str, limit: int = MAX_RECORD_BYTES) -> bytes:
    """Reads one of hpcstack's own files. A file above the limit is refused without reading it."""
    with open(path, "rb") as file:
        if (size := os.fstat(file.fileno()).st_size) > limit:
            raise FileFormatError(f"{path} is damaged: it is larger than {limit >> 20} MiB")
        return file.read(size)


def has_content(path: Path, content: bytes) -> bool:
    with contextlib.suppress(OSError, FileFormatError):
        return read_limited(path, len(content)) == content
    return False


def temporary_name(path: Path) -> Path:
    """A hidden name beside `path` that no other process or host will choose."""
    return path.with_name(f".{path.name[:100]}.{os.urandom(6).hex()}.tmp")


def write_atomically(
    path: Path, content: str | bytes, *, executable: bool = False, durable: bool = False
) -> None:
    """Replaces `path` in one step. With `durable`, the content is first synced to the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = temporary_name(path)
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    try:
        mode = 0o777 if executable else 0o666
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_like(model: Path, path: Path, text: str) -> None:
    """Writes with the line endings and the BOM of `model`, and keeps the mode of `path`."""
    original = model.read_bytes() if model.exists() else b""
    text = text.replace("\n", "\r\n") if b"\r\n" in original else text
    encoding = "utf-8-sig" if original.startswith(codecs.BOM_UTF8) else "utf-8"
    mode = path.stat().st_mode if path.exists() else None
    write_atomically(path, text.encode(encoding), durable=True)
    if mode is not None:
        path.chmod(mode)


def link_atomically(path: Path, target: str | Path) -> None:
    """Points the symbolic link `path` at `target` in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = temporary_name(path)
    try:
        draft.symlink_to(target)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def remove_tree(path: Path) -> None:
    """Removes whatever is at `path`, even if a build left parts of it read-only."""
    if path.is_symlink() or path.is_file():
        path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if not path.exists():
        return
    path.chmod(stat.S_IRWXU)
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                with contextlib.suppress(OSError):
                    folder.chmod(stat.S_IRWXU)
    shutil.rmtree(path)


def walk_files(folder: Path, skip: frozenset[str] = frozenset()) -> Iterator[Path]:
    """Every file and link below `folder`, in a fixed order, outside folders named in `skip`."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(set(folders) - skip)
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        for name in sorted([*files, *links]):
            yield Path(parent, name)


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
