"""Keeps the stage of a package in development, so that the next build compiles only the changes.

The sources are staged and patched anew each time. Only the files that differ from the last time
then enter the kept tree, so that all others keep their times.
"""

import os
import shutil
import time
from pathlib import Path

from hpcstack.build.environment import BuildContext
from hpcstack.store.changed_dependencies import changeable_dependencies
from hpcstack.support.files import remove_tree, sha256_of, walk_files
from hpcstack.support.json_records import UNREADABLE_RECORD, Value, read_record, write_record

FORMAT = 1
SETUP_PHASES = ("prepare", "configure")


class StagedFiles(Value, frozen=True):
    """The digest of each source file before the build's scripts ran, and of each dependency."""

    format: int
    files: dict[str, str]
    built_on: dict[str, str] = {}


class IncrementalBuild:
    def __init__(self, context: BuildContext) -> None:
        self._stage, self._checkout = context.stage, Path(context.node.developed_in)
        self._kept, self._record = context.stage / "kept", context.stage / "staged.json"
        self._built_on = changeable_dependencies(context.store, context.graph, context.node)
        self._earlier: dict[str, str] | None = None
        self._files: dict[str, str] = {}

    def start(self) -> None:
        """Makes room for fresh sources."""
        stage = self._stage
        try:
            record = read_record(self._record, StagedFiles, FORMAT)
        except UNREADABLE_RECORD:
            record = None
        # The kept tree is still aside if the last attempt failed in a patch.
        has_tree = self._kept.is_dir() or stage.source.is_dir()
        # Many makefiles do not know which headers of a dependency they use.
        if not (record and has_tree and record.built_on == self._built_on):
            stage.create()
            return
        self._earlier = record.files
        if not self._kept.is_dir():
            stage.source.rename(self._kept)
        for name in ("src", "pip", "wheels", "unchecked"):
            remove_tree(stage / name)
        stage.source.mkdir()

    def merge(self) -> tuple[str, ...]:
        """Moves the changes into the kept tree, and returns the setup phases that must run."""
        source, kept, earlier = self._stage.source, self._kept, self._earlier
        self._files = {str(path.relative_to(source)): _digest(path) for path in walk_files(source)}
        if earlier is None:
            return SETUP_PHASES
        changed = [name for name, digest in self._files.items() if earlier.get(name) != digest]
        self._record.unlink()
        # What was built from a removed file would stay. A rewritten one needs its script again.
        is_rewritten = any(_digest(kept / name) != earlier.get(name, "") for name in changed)
        if is_rewritten or earlier.keys() - self._files.keys():
            remove_tree(kept)
            remove_tree(self._stage / "build")
            return SETUP_PHASES
        # The checkout may hold its own object files, which must stay older than their sources.
        changed.sort(key=self._time_in_checkout)
        for rank, name in enumerate(changed, time.time_ns() // 1000 - len(changed)):
            (kept / name).parent.mkdir(parents=True, exist_ok=True)
            remove_tree(kept / name)
            shutil.move(source / name, kept / name)
            os.utime(kept / name, ns=(rank * 1000, rank * 1000), follow_symlinks=False)
        remove_tree(source)
        kept.rename(source)
        # A project may find its source files by a pattern.
        return ("configure",) if self._files.keys() - earlier.keys() else ()

    def _time_in_checkout(self, name: str) -> int:
        path = self._checkout / name
        return path.lstat().st_mtime_ns if os.path.lexists(path) else 0

    def configured(self) -> None:
        write_record(self._record, StagedFiles(FORMAT, self._files, self._built_on))


def _digest(path: Path) -> str:
    if path.is_symlink():
        return f"link {os.readlink(path)}"
    return f"{sha256_of(path)} {os.access(path, os.X_OK)}" if path.is_file() else ""
