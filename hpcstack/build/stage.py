"""The stage: the temporary folder in which one build runs."""

import contextlib
import errno
import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from hpcstack.settings import Settings
from hpcstack.spec.node import RecipeFile
from hpcstack.store.permissions import open_to_owner, remove_or_set_aside
from hpcstack.support.errors import HpcstackError
from hpcstack.support.files import remove_tree, temporary_name

MIN_FREE_BYTES = 512 << 20
MIN_FREE_INODES = 20_000
_QUOTA_PROBE_BYTES = 32 << 20
# The folder among the stages that holds those of packages in development, which stay.
DEVELOP_STAGES = "develop"


class Stage(Struct, frozen=True):
    folder: Path

    @property
    def source(self) -> Path:
        return self.folder / "src"

    @property
    def tools(self) -> Path:
        """The compiler wrappers, and the host's tools that the build may use."""
        return self.folder / "bin"

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    def create(self) -> None:
        remove_or_set_aside(self.folder)
        for name in ("src", "bin", "home", "tmp"):
            (self / name).mkdir(parents=True)

    @property
    def check_tools(self) -> Path:
        """The tools of checks. The folder differs, so a compiled-in wrapper path fails a check."""
        return self.folder / "check-bin"

    @contextlib.contextmanager
    def hide_build_files(self) -> Iterator[None]:
        """Moves the sources and the build's files aside, since users will not have them."""
        built = [each for each in self.folder.iterdir() if each.name not in ("home", "tmp")]
        hidden = Path(tempfile.mkdtemp(prefix="hidden.", dir=self.folder))
        for each in built:
            # A folder cannot be moved while it is read-only.
            open_to_owner(each)
            each.rename(hidden / each.name)
        try:
            yield
        finally:
            for each in built:
                remove_or_set_aside(each)
                (hidden / each.name).rename(each)
            hidden.rmdir()

    def lay_out(self, name: str, files: Mapping[str, RecipeFile]) -> Path:
        """Makes a new folder in the stage, and writes these files of the recipe into it."""
        folder = self / name
        remove_tree(folder)
        folder.mkdir(parents=True)
        for relative, file in files.items():
            path = folder / relative
            if not Path(os.path.normpath(path)).is_relative_to(folder):
                raise HpcstackError(
                    f"the recipe's file {relative} lies outside its folder", code="invalid-file"
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.content)
            if file.text.startswith("#!"):
                path.chmod(0o755)
        return folder


def disk_shortage(folder: Path, least_bytes: int = MIN_FREE_BYTES) -> str:
    """Says what the folder's file system is short of, or returns an empty string."""
    usage = os.statvfs(folder)
    if usage.f_bavail * usage.f_frsize < least_bytes:
        return f"has only {usage.f_bavail * usage.f_frsize >> 20} MB free"
    # A file system with no fixed number of inodes reports none at all.
    if usage.f_files and usage.f_favail < MIN_FREE_INODES:
        return f"has room for only {usage.f_favail} more files"
    return "has reached your disk quota" if _exceeds_quota(folder) else ""


def _exceeds_quota(folder: Path) -> bool:
    """Tries a write, because file systems have no common way to report quotas."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            os.posix_fallocate(probe.fileno(), 0, _QUOTA_PROBE_BYTES)
    except OSError as error:
        return error.errno == errno.EDQUOT
    return False


def stage_candidates(settings: Settings) -> Iterator[Path]:
    # Leases hold within one root, so two roots must never share a folder of stages.
    own = f"hpcstack-{os.getuid()}-{hashlib.sha256(os.fsencode(settings.root)).hexdigest()[:8]}"
    if settings.stage:
        yield settings.stage / own
    yield settings.root / "stage"
    yield from (
        Path(each, own) for each in dict.fromkeys([tempfile.gettempdir(), "/tmp", "/var/tmp"])
    )


def choose_stage(settings: Settings) -> tuple[Path, list[str]]:
    """Returns the first folder that can hold stages, and why earlier ones were skipped."""
    skipped: list[str] = []
    for folder in stage_candidates(settings):
        # configure and make split a path at spaces, and interpret other special characters.
        plain = re.fullmatch(r"[\w./+@-]+", str(folder))
        problem = _problem_with(folder, settings) if plain else "has a space or symbol in its path"
        if not problem:
            return folder, skipped
        if plain or folder.parent == settings.stage:
            skipped.append(f"{folder} {problem}")
    raise HpcstackError(
        "there is no folder to build in",
        details=skipped,
        hint='free some space, or name another folder in the settings: stage = "FOLDER"',
        code="cannot-build-here",
    )


def _problem_with(folder: Path, settings: Settings) -> str:
    probe = temporary_name(folder / "probe")
    is_shared = not folder.is_relative_to(settings.root)
    try:
        folder.mkdir(0o700 if is_shared else 0o777, parents=True, exist_ok=True)
        if is_shared and folder.lstat().st_uid != os.getuid():
            return "belongs to another user"
        probe.write_text("#!/bin/sh\n")
    except OSError as error:
        return f"cannot be written: {error.strerror}"
    try:
        probe.chmod(0o700)
        subprocess.run([probe], check=True)
    except (OSError, subprocess.CalledProcessError):
        return "does not allow programs to run (noexec)"
    finally:
        probe.unlink()
    return disk_shortage(folder)
