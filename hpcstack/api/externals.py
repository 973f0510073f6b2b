"""Imports a site's software as externals."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from hpcstack.api.arguments import as_specs
from hpcstack.context import create_context
from hpcstack.importers.declarations import Declarations, Tables
from hpcstack.importers.easybuild import read_easybuild
from hpcstack.importers.modules import read_modules
from hpcstack.importers.spack_tree import read_spack_tree
from hpcstack.installer.reporter import Reporter
from hpcstack.recipes.repository import Repository
from hpcstack.settings import Settings
from hpcstack.settings.schema import MAX_CONFIG_BYTES, read_config
from hpcstack.store.permissions import writing_to_root
from hpcstack.support.errors import HpcstackError, UsageError
from hpcstack.support.files import read_text, write_like
from hpcstack.support.paths import absolute


@dataclass(frozen=True, slots=True)
class ImportResult:
    """The `[externals]` tables as TOML, their labels, and the file that they were added to."""

    text: str
    labels: tuple[str, ...]
    saved_in: Path | None = None


def import_externals(
    names: str | Sequence[str] = (),
    *,
    spack: Path | str | None = None,
    easybuild: Path | str | None = None,
    modules: bool = False,
    save: bool = False,
    settings: Settings | None = None,
    reporter: Reporter | None = None,
) -> ImportResult:
    """Declares the packages of a Spack tree, of an EasyBuild prefix, or of the site's modules.

    `names` limits this to some packages or modules, with their dependencies. `save` adds those
    that are not yet declared to the root's config.toml.
    """
    if [spack is not None, easybuild is not None, modules].count(True) != 1:
        raise UsageError(
            "expected one source", hint="give --spack DIR, --easybuild DIR or --modules"
        )
    settings, note = settings or Settings.load(), (reporter or Reporter()).note
    names, repository = [names] if isinstance(names, str) else names, Repository(settings.repos)
    if modules:
        packages = read_modules(names, repository, note)
    else:
        if not (folder := absolute(spack or easybuild or ".")).is_dir():
            raise HpcstackError(
                f"there is no folder {folder}", hint="check the path", code="not-found"
            )
        packages = (read_easybuild if spack is None else read_spack_tree)(folder, note)
    if not packages:
        problem = "none of the site's packages can be used here"
        raise HpcstackError(problem, hint="declare one by hand under [externals]", code="not-found")
    declarations = Declarations(packages, repository)
    keys = declarations.select(as_specs(names) if names and not modules else ())
    if not save:
        tables = declarations.tables(keys, {})
        return ImportResult(_as_toml(tables), tuple(tables))
    path = settings.root / "config.toml"
    with writing_to_root(settings), create_context(settings).leases.hold("config"):
        earlier = read_text(path, MAX_CONFIG_BYTES) if path.exists() else ""
        # The user's own settings do not count, because all users of the root read this file.
        own = Settings(settings.root).with_table(read_config(path, earlier))
        text = _as_toml(tables := declarations.tables(keys, own.externals))
        gone = (
            k
            for k, d in own.externals.items()
            if d.buildable and d.prefix and not d.prefix.exists()
        )
        if labels := ", ".join(gone):
            note(f"these externals are gone and ignored, so you may delete their tables: {labels}")
        if tables:
            content = f"{earlier.rstrip()}\n\n{text}".lstrip("\n")
            Settings(settings.root).with_table(read_config(path, content))
            write_like(path, path.resolve(), content)
    return ImportResult(text, tuple(tables), path)


def _as_toml(tables: Tables) -> str:
    """Writes one table at a time, because tomlkit takes quadratic time over a document."""
    texts = []
    for label, table in tables.items():
        for key in table.keys() & {"env", "programs"}:
            inline = tomlkit.inline_table()
            inline.update(table[key])
            table[key] = inline
        texts.append(tomlkit.dumps({"externals": {label: table}}))
    return "\n".join(texts)
