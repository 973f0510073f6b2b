"""Finds out what the site's modules provide, by loading each in a clean shell."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from hpcstack.host.declared_externals import prefix_from
from hpcstack.host.resource_limits import usable_cpus
from hpcstack.host.site_modules import available_modules, is_shell_state, variables_after
from hpcstack.importers.site_package import SitePackage, infer_compilers
from hpcstack.recipes.model import Recipe
from hpcstack.recipes.repository import Repository
from hpcstack.spec.build_steps import EnvChange
from hpcstack.support.errors import HpcstackError

_NAME = re.compile(r"(?:[^/]*/)*?([^/]+?)[/-]v?([0-9]+(?:\.[0-9]+)*[a-z]?[0-9]*)(.*)")
_MOST_THREADS = 8


class _ModuleReader:
    def __init__(self, repository: Repository, note: Callable[[str], None]) -> None:
        self._repository, self._note = repository, note
        self.packages: dict[str, SitePackage] = {}
        self._seen: set[str] = set()
        self.variables = cache(lambda names: variables_after(names, os.environ))

    def loaded(self, names: tuple[str, ...]) -> list[str]:
        return list(filter(None, self.variables(names).get("LOADEDMODULES", "").split(":")))

    def can_load(self, names: tuple[str, ...]) -> bool:
        try:
            return bool(self.variables(names))
        except HpcstackError:
            return False

    def add(self, name: str, first: tuple[str, ...]) -> str:
        """Adds a module, and those that it loads. It can be loaded after the modules `first`."""
        new = [each for each in self.loaded((*first, name)) if each not in self.loaded(first)]
        own = next((each for each in new if f"{each}/".startswith(f"{name}/")), [name, *new][-1])
        if own in self._seen:
            return own
        self._seen.add(own)
        others = tuple(each for each in new if each != own)
        for index, other in enumerate(others):
            self.add(other, first if self.can_load((*first, other)) else (*first, *others[:index]))
        before = self.variables((*first, *others)) if self.can_load((*first, *others)) else {}
        after = self.variables((*first, name))
        added = [
            EnvChange(variable, entry)
            for variable, value in after.items()
            for entry in value.split(":")
            if not is_shell_state(variable) and entry not in before.get(variable, "").split(":")
        ]
        if (parts := _NAME.fullmatch(own)) is None:
            self._note(f"left out the module {own}, whose name has no version")
            return own
        package = SitePackage(
            parts[1], parts[2], "", parts[3], depends=[*self.loaded(first), *others]
        )
        if prefix := prefix_from(
            added, self._repository.find(package.name) or Recipe(package.name)
        ):
            package.prefix, package.more = str(prefix), {"modules": [*first, own]}
            self.packages[own] = package
        else:
            self._note(f"left out the module {own}, which adds no folder to a search path")
        return own


def read_modules(
    names: Sequence[str], repository: Repository, note: Callable[[str], None]
) -> dict[str, SitePackage]:
    """Returns the packages of these modules, or of all that `module avail` shows.

    A module that cannot be loaded alone is loaded after those that are named before it.
    """
    reader, wanted = _ModuleReader(repository, note), names or available_modules(os.environ)
    with ThreadPoolExecutor(min(usable_cpus(), _MOST_THREADS)) as pool:
        alone = list(pool.map(lambda name: reader.can_load((name,)), wanted))
    earlier: list[str] = []
    for name, is_alone in zip(wanted, alone, strict=True):
        if not (is_alone or names):
            note(f"left out the module {name}, which cannot be loaded alone")
            continue
        counts = range(len(earlier) + 1)
        options = (tuple(earlier[:count]) for count in counts)
        first = next((each for each in options if reader.can_load((*each, name))), ())
        earlier.append(reader.add(name, first))
    infer_compilers(reader.packages)
    return reader.packages
