"""Keeps the stage of a package in development, so that the next build compiles only the changes.

The sources are staged and patched anew each time. Only the files that differ from the last time
then enter the kept tree, so that all others keep their times.
"""

import os
import shutil
from pathlib import Path

from hpcstack.build.stage import Stage
from hpcstack.support.files import remove_tree, sha256_of, walk_files
from hpcstack.support.json_records import UNREADABLE_RECORD, Value, read_record, write_record

FORMAT = 1


class StagedFiles(Value, frozen=True):
    """The digest of each source file, before the build's own scripts have run."""

    format: int
    files: dict[str, str]


class IncrementalBuild:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._kept, self._record = stage, stage / "kept", stage / "staged.json"
        self._earlier: dict[str, str] | None = None
        self._files: dict[str, str] = {}

    def start(self) -> None:
        """Makes room for fresh sources. A stage that was never configured starts empty."""
        stage = self._stage
        try:
            self._earlier = read_record(self._record, StagedFiles, FORMAT).files
        except UNREADABLE_RECORD:
            self._earlier = None
        # The kept tree is still aside if the last attempt failed in a patch.
        if self._earlier is None or not (self._kept.is_dir() or stage.source.is_dir()):
            self._earlier = None
            stage.create()
            return
        if not self._kept.is_dir():
            stage.source.rename(self._kept)
        for name in ("src", "pip", "wheels", "unchecked"):
            remove_tree(stage / name)
        stage.source.mkdir()

    def merge(self) -> bool:
        """Moves the changes into the kept tree. Returns whether that tree is configured."""
        source, kept, earlier = self._stage.source, self._kept, self._earlier
        self._files = {str(path.relative_to(source)): _digest(path) for path in walk_files(source)}
        if earlier is None:
            return False
        changed = [
            name for name in earlier | self._files if earlier.get(name) != self._files.get(name)
        ]
        self._record.unlink()
        # A script of the build has rewritten such a file, and so must run again.
        if any(name in earlier and _digest(kept / name) != earlier[name] for name in changed):
            remove_tree(kept)
            remove_tree(self._stage / "build")
            return False
        for name in changed:
            remove_tree(kept / name)
        for name in filter(self._files.__contains__, changed):
            (kept / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source / name, kept / name)
            os.utime(kept / name, follow_symlinks=False)
        remove_tree(source)
        kept.rename(source)
        return True

    def configured(self) -> None:
        write_record(self._record, StagedFiles(FORMAT, self._files))


def _digest(path: Path) -> str:
    if path.is_symlink():
        return f"link {os.readlink(path)}"
    return f"{sha256_of(path)} {os.access(path, os.X_OK)}" if path.is_file() else ""
