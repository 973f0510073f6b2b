"""Writes the further module tree that the `[modules]` settings describe."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from hpcstack.activation.module_tree import ModuleTree, suffix_of, whatis_of, write_if_changed
from hpcstack.activation.modulefiles import MODULE_WRITERS, MODULERC_WRITERS, Module, Modulerc
from hpcstack.activation.package_changes import package_changes
from hpcstack.activation.site_layout import CORE, Placement, SiteLayout
from hpcstack.spec.build_steps import EnvChange
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import RUNTIME_DEPS, Node
from hpcstack.spec.version import Version
from hpcstack.store.layout import is_system, lib_dirs
from hpcstack.store.lease import Leases
from hpcstack.support.errors import HpcstackError
from hpcstack.support.json_records import UNREADABLE_RECORD, Value, read_record, write_record

FORMAT = 1


class TreeRecord(Value, frozen=True):
    """The `[modules]` table that the tree follows, and the prefix of each module by its path."""

    format: int
    table: dict[str, Any] = {}
    modules: dict[str, str] = {}


class SiteModuleTree:
    def __init__(self, modules: ModuleTree, leases: Leases) -> None:
        self._modules, self._leases, self._store = modules, leases, modules.store
        self.base = modules.base / "site"
        self._record = self.base / "tree.json"

    def folder(self, format: str) -> Path:
        """The folder for `module use`."""
        self._modules.folder(format)
        if not (table := self._table()):
            raise HpcstackError(
                "the settings have no [modules] table, so there is no tree with the site's names",
                hint='add [modules] with name = "{name}/{version}" to the root\'s config.toml',
                code="invalid-setting",
            )
        return self.base / format / (CORE if table.get("hierarchy") else "")

    @property
    def is_current(self) -> bool:
        return self._recorded().table == self._table()

    def _recorded(self) -> TreeRecord:
        with contextlib.suppress(*UNREADABLE_RECORD):
            return read_record(self._record, TreeRecord, FORMAT)
        return TreeRecord(FORMAT)

    def _table(self) -> dict[str, Any]:
        """A command that lacks the manifest with these settings keeps to the recorded ones."""
        given = msgspec.json.decode(msgspec.json.encode(self._modules.settings.modules))
        return dict(given) or self._recorded().table

    def update(self, *, rewrite: bool = False) -> None:
        """Adds and removes modules. Only with `rewrite` does it write the others again."""
        if not (table := self._table()):
            return
        with self._leases.hold(f"site-modules-{self.base.parent.name}"):
            earlier, listed = self._recorded(), self._listed()
            graph = self._store.graph(listed)
            placements = list(SiteLayout(table, graph).placements(listed))
            paths = {str(Path(each.folder, each.name)): each for each in placements}
            owners = {path: str(self._store.prefix(each.node)) for path, each in paths.items()}
            defaults = dict(self._defaults(placements))
            written = {*earlier.modules, *(self._written() if rewrite else ())}
            for path in written - paths.keys() - defaults.keys():
                self._remove(path)
            for path, placement in paths.items():
                is_same = earlier.table == table and earlier.modules.get(path) == owners[path]
                for format, render in MODULE_WRITERS.items():
                    if rewrite or not (is_same and self._file(path, format).exists()):
                        module = self._module(placement, graph, format, table)
                        write_if_changed(self._file(path, format), render(module))
            for path, modulerc in defaults.items():
                for format, render_rc in MODULERC_WRITERS.items():
                    write_if_changed(self._file(path, format), render_rc(modulerc))
                owners[path] = ""
            if (record := TreeRecord(FORMAT, table, owners)) != earlier:
                write_record(self._record, record)

    def _written(self) -> Iterator[str]:
        """Yields the modules on the disk. An update that was killed has not recorded its own."""
        for format in MODULE_WRITERS:
            for path in filter(Path.is_file, (self.base / format).rglob("*")):
                yield str(path.relative_to(self.base / format)).removesuffix(suffix_of(format))

    def _listed(self) -> list[Node]:
        """The packages that `module avail` shows. Of those with one name, the default is first."""
        modules, platform = self._modules, self.base.parent.name
        receipts = sorted(self._store.receipts(), key=lambda each: each.installed_at)
        nodes = [each.node for each in receipts if each.node.platform == platform]
        listed = [n for n in nodes if modules.is_listed(n) or modules.is_listed_upstream(n)]
        return sorted(listed, key=modules.precedence, reverse=True)

    def _file(self, path: str, format: str) -> Path:
        return self.base / format / (path + suffix_of(format))

    def _remove(self, path: str) -> None:
        for file in (self._file(path, format) for format in MODULE_WRITERS):
            if file.is_file():
                file.unlink()
            with contextlib.suppress(OSError):
                for folder in file.parents[: path.count("/")]:
                    folder.rmdir()

    def _module(
        self, placement: Placement, graph: Graph, format: str, table: Mapping[str, Any]
    ) -> Module:
        """It loads no other module, so that `module list` shows only what the user asked for."""
        node, settings = placement.node, self._modules.settings
        loaded = {each.hash for each in graph.closure(placement.above, RUNTIME_DEPS)}
        changes = []
        for each in (
            n for n in graph.closure([node], RUNTIME_DEPS) if n.hash not in loaded or n is node
        ):
            changes += package_changes(self._store, graph, each, settings)
            changes += _build_paths(self._store.prefix(each)) if table.get("build_paths") else ()
        if placement.reveals:
            folder = self.base / format / placement.reveals
            folder.mkdir(parents=True, exist_ok=True)
            changes.append(EnvChange("MODULEPATH", str(folder), "prepend"))
        return Module(placement.short_name, whatis_of(node), changes, families=placement.families)

    def _defaults(self, placements: Sequence[Placement]) -> Iterator[tuple[str, Modulerc]]:
        """Names the default where a module system may miss it: among hashes, or in a folder."""
        groups: dict[str, list[Placement]] = {}
        for each in (each for each in placements if "/" in each.name):
            groups.setdefault(str(Path(each.folder, each.short_name)), []).append(each)

        def rank(placement: Placement) -> tuple[bool, Version]:
            return self._modules.precedence(placement.node)[0], Version(placement.node.version)

        for folder, group in groups.items():
            if group[1:] or group[0].name.count("/") > group[0].short_name.count("/") + 1:
                yield f"{folder}/.modulerc", Modulerc([(max(group, key=rank).name, "default")], ())


def _build_paths(prefix: Path) -> Iterator[EnvChange]:
    if not is_system(prefix):
        if (prefix / "include").is_dir():
            yield EnvChange("CPATH", str(prefix / "include"), "prepend")
        yield from (EnvChange("LIBRARY_PATH", str(each), "prepend") for each in lib_dirs(prefix))
