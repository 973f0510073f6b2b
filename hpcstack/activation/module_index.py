"""The index of one package's modules and their aliases.

Each entry is a separate symbolic link, so writers on several hosts need no lock:

    VERSION-HASH.module -> explicit, hidden, or develop, which is hidden and gets no alias
    VERSION.alias       -> VERSION-HASH
    chosen.default      -> VERSION-HASH
"""

import contextlib
import os
from pathlib import Path
from typing import Literal

from hpcstack.activation.modulefiles import Modulerc
from hpcstack.spec.version import Version
from hpcstack.support.files import link_atomically

Kind = Literal["explicit", "hidden", "develop"]


def version_of(build: str) -> str:
    return build.rpartition("-")[0]


class ModuleIndex:
    """The index in one folder. Each `build` argument has the form VERSION-HASH."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, build: str, kind: Kind) -> None:
        link_atomically(self.folder / f"{build}.module", kind)
        if kind != "develop":
            with contextlib.suppress(FileExistsError):
                (self.folder / f"{version_of(build)}.alias").symlink_to(build)

    def has(self, build: str) -> bool:
        has_alias = bool(self._target(f"{version_of(build)}.alias"))
        return self.kind(build) == "develop" or (bool(self.kind(build)) and has_alias)

    def kind(self, build: str) -> str:
        return self._target(f"{build}.module")

    def has_alias(self, build: str) -> bool:
        return self._target(f"{version_of(build)}.alias") == build

    def is_chosen(self, build: str) -> bool:
        return self._target("chosen.default") == build

    def _target(self, name: str) -> str:
        link = self.folder / name
        return os.readlink(link) if os.path.islink(link) else ""

    def set_default(self, build: str) -> None:
        for link in (f"{version_of(build)}.alias", "chosen.default"):
            link_atomically(self.folder / link, build)

    def remove(self, build: str, successor: str | None) -> None:
        for link, target in self._links().items():
            if target == build and successor and self.kind(successor) != "develop":
                link_atomically(self.folder / link, successor)
            elif target == build:
                (self.folder / link).unlink(missing_ok=True)
        (self.folder / f"{build}.module").unlink(missing_ok=True)

    def modulerc(self) -> Modulerc:
        name, builds, chosen = self.folder.name, self._links(".module"), self._links(".default")
        aliases = {alias: each for alias, each in self._links(".alias").items() if each in builds}

        def rank(build: str) -> tuple[bool, bool, Version, bool]:
            is_explicit, has_alias = builds[build] == "explicit", build in aliases.values()
            return build == chosen.get("chosen"), is_explicit, Version(version_of(build)), has_alias

        if stable := [build for build, kind in builds.items() if kind != "develop"]:
            aliases["default"] = max(stable, key=rank)
        return Modulerc(
            aliases=[(f"{name}/{build}", alias) for alias, build in aliases.items()],
            hidden=[f"{name}/{build}" for build, kind in builds.items() if kind != "explicit"],
        )

    def _links(self, suffix: str = "") -> dict[str, str]:
        """Returns the target of each link with this suffix, by the link's name without it."""
        links = {}
        for path in sorted(self.folder.glob(f"[!.]*{suffix}")):
            with contextlib.suppress(OSError):
                links[path.name.removesuffix(suffix)] = os.readlink(path)
        return links
