"""A package that the site has installed, as its own tool describes it."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from hpcstack.host.compilers import FAMILIES, family_name
from hpcstack.spec.graph import dependencies_first
from hpcstack.spec.spec import package_name


class SitePackage(Struct):
    """`depends` has the keys of the packages that it needs at run time.

    `tag` tells it from other builds of its version. `more` has further keys of its declaration.
    """

    name: str
    version: str
    prefix: str
    tag: str = ""
    variants: Mapping[str, Any] = {}
    compiler: str = ""
    provides: set[str] = set()
    depends: list[str] = []
    more: dict[str, Any] = {}

    def __post_init__(self) -> None:
        self.name = package_name(as_word(self.name.replace("+", "p")))
        self.version, self.tag = as_word(self.version), as_word(self.tag)


def as_word(text: str) -> str:
    """Replaces the characters that a name or a version cannot have."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("_.-")[:100]


def closure(keys: list[str], packages: Mapping[str, SitePackage]) -> list[str]:
    """Returns these packages and their dependencies, with dependencies first."""
    return dependencies_first(keys, lambda key: [k for k in packages[key].depends if k in packages])


def infer_compilers(packages: Mapping[str, SitePackage]) -> None:
    """Takes the compiler that a package loads as the one that built it."""
    loaded: dict[str, SitePackage] = {}
    for key in closure(list(packages), packages):
        package = packages[key]
        below = [loaded[each] for each in package.depends if each in loaded]
        if family_name(package.name) in FAMILIES:
            loaded[key] = package
        elif below:
            # Other compilers load the first family for its libraries.
            order = list(FAMILIES)
            loaded[key] = max(below, key=lambda each: order.index(family_name(each.name)))
            package.compiler = f"{loaded[key].name}@{loaded[key].version}"
