"""Finds out what the site's modules provide, by loading each in a clean shell."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import compress

from hpcstack.host.declared_externals import prefix_from
from hpcstack.host.resource_limits import usable_cpus
from hpcstack.host.site_modules import (
    available_modules,
    is_shell_state,
    variables_after,
    without_modules,
)
from hpcstack.importers.site_package import SitePackage, infer_compilers
from hpcstack.recipes.model import Recipe
from hpcstack.recipes.repository import Repository
from hpcstack.spec.build_steps import EnvChange
from hpcstack.support.errors import HpcstackError

_NAME = re.compile(r"(?:[^/]*/)*?([^/]+?)[/-]v?([0-9]+(?:\.[0-9]+)*[a-z]?[0-9]*)(.*)")
_ANY_VERSION = re.compile(r"(?:.*/)?([^/]+)/([^/]*[0-9][^/]*)()")
_MOST_THREADS = 8
# Modules in the order in which they are loaded.
Chain = tuple[str, ...]


class _ModuleReader:
    """In a hierarchy two modules may share a name, so the packages are known by their files."""

    def __init__(self, repository: Repository, note: Callable[[str], None]) -> None:
        self._repository, self._note = repository, note
        self.packages: dict[str, SitePackage] = {}
        # The files and the folders of modules that have been read.
        self._seen: set[str] = set()
        self._environ = without_modules(os.environ)
        self.variables = cache(lambda chain: variables_after(chain, self._environ))

    def _list(self, chain: Chain, variable: str) -> list[str]:
        return list(filter(None, self.variables(chain).get(variable, "").split(":")))

    def _loaded(self, chain: Chain) -> dict[str, str]:
        """Maps the file of each loaded module to its name."""
        names = self._list(chain, "LOADEDMODULES")
        return dict(zip(self._list(chain, "_LMFILES_") or names, names, strict=False))

    def can_load(self, chain: Chain) -> bool:
        try:
            return bool(self.variables(chain))
        except HpcstackError:
            return False

    def revealed(self, chain: Chain) -> list[str]:
        """The folders of modules that the last module of the chain makes visible."""
        before = self._list(chain[:-1], "MODULEPATH") if chain else []
        return [each for each in self._list(chain, "MODULEPATH") if each not in before]

    def add_all(self, chain: Chain = ()) -> None:
        folders = ":".join(new := [each for each in self.revealed(chain) if each not in self._seen])
        self._seen.update(new)
        names = available_modules(self._environ | {"MODULEPATH": folders}) if folders else []
        with ThreadPoolExecutor(min(usable_cpus(), _MOST_THREADS)) as pool:
            loads = list(pool.map(self.can_load, ((*chain, name) for name in names)))
        for name in (each for each, can_load in zip(names, loads, strict=True) if not can_load):
            self._note(f"left out the module {name}, which cannot be loaded")
        # A folder belongs to the module that reveals it, and not to one that loads that module.
        for name in sorted(compress(names, loads), key=lambda n: len(self._loaded((*chain, n)))):
            self.add_all((*chain, self.add(name, chain)))

    def add(self, name: str, first: Chain) -> str:
        """Adds a module that is loaded after `first`, and what it loads. Returns its full name."""
        earlier, loaded = self._loaded(first), self._loaded((*first, name))
        new = {file: each for file, each in loaded.items() if file not in earlier}
        named = (file for file, each in new.items() if f"{each}/".startswith(f"{name}/"))
        if (file := next(named, None) or next(reversed(new), None)) is None:
            return name
        own = new.pop(file)
        if file in self._seen:
            return own
        self._seen.add(file)
        others = tuple(new.values())
        for index, other in enumerate(others):
            self.add(other, first if self.can_load((*first, other)) else (*first, *others[:index]))
        before = self.variables((*first, *others)) if self.can_load((*first, *others)) else {}
        added = [
            EnvChange(variable, entry)
            for variable, value in self.variables((*first, name)).items()
            for entry in value.split(":")
            if not is_shell_state(variable) and entry not in before.get(variable, "").split(":")
        ]
        self._declare(file, (*first, own), added, [each for each in loaded if each != file])
        return own

    def _declare(self, file: str, chain: Chain, added: list[EnvChange], depends: list[str]) -> None:
        parts = _NAME.fullmatch(own := chain[-1]) or _ANY_VERSION.fullmatch(own)
        if parts is None:
            self._note(f"left out the module {own}, whose name has no version")
            return
        package = SitePackage(parts[1], parts[2], "", parts[3], depends=depends)
        if prefix := prefix_from(
            added, self._repository.find(package.name) or Recipe(package.name)
        ):
            package.prefix, package.more = str(prefix), {"modules": list(chain)}
            self.packages[file] = package
        else:
            self._note(f"left out the module {own}, which adds no folder to a search path")


def read_modules(
    names: Sequence[str], repository: Repository, note: Callable[[str], None]
) -> dict[str, SitePackage]:
    """Returns the packages of these modules, or of all modules, also those of a hierarchy.

    A module that cannot be loaded alone is loaded after the latest compiler or MPI that reveals
    it: of those that are named before it, or else of those that the user has loaded.
    """
    reader, chains = _ModuleReader(repository, note), list[Chain]()

    def first_for(name: str) -> Chain:
        usable = (each for each in [(), *chains[::-1]] if reader.can_load((*each, name)))
        chain = next(usable, ())
        starts = (chain[:count] for count in range(len(chain)))
        return next((each for each in starts if reader.can_load((*each, name))), chain)

    def remember(chain: Chain) -> None:
        if reader.can_load(chain) and reader.revealed(chain):
            chains.append(chain)

    if not names:
        reader.add_all()
    for name in filter(None, os.environ.get("LOADEDMODULES", "").split(":") if names else ()):
        remember((*first_for(name), name))
    for name in names:
        first = first_for(name)
        for count in range(len(first)):
            reader.add(first[count], first[:count])
        remember((*first, reader.add(name, first)))
    infer_compilers(reader.packages)
    return reader.packages
