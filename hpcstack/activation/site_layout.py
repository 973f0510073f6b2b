"""Decides the name and the folder of each module in the site's own tree."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct

from hpcstack.settings.modules import DEFAULT_NAME
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import RUNTIME_DEPS, Node
from hpcstack.spec.placeholders import Placeholder, spell_version, substitute
from hpcstack.spec.spec import package_name

COMPILER = "compiler"
CORE = "Core"
_SHORT_HASH = 7


class Placement(Struct, frozen=True):
    """A module in a folder. `above` are the modules that reveal it, and it reveals `reveals`."""

    node: Node
    folder: str
    name: str
    above: tuple[Node, ...]
    reveals: str
    families: tuple[str, ...]

    @property
    def short_name(self) -> str:
        """The name up to the version: the first part with a leading digit, or the last."""
        first, *rest = self.name.split("/")
        words = list(takewhile(lambda part: not part[0].isdigit(), rest[:-1]))
        return "/".join([first, *words])


class SiteLayout:
    def __init__(self, table: Mapping[str, Any], graph: Graph) -> None:
        self._table, self._graph = table, graph
        self._levels: Sequence[str] = table.get("hierarchy", ())

    def placements(self, listed: Sequence[Node]) -> Iterator[Placement]:
        """Places these packages, their compilers and providers. The first gets a shared name."""
        chains: dict[tuple[str, ...], None] = {}
        for node in listed:
            chain = tuple(each.hash for each in (*self._providers(node), node))
            chains |= dict.fromkeys(chain[:count] for count in range(1, len(chain) + 1))
        names: dict[tuple[str, ...], str] = {}
        plain = {chain[-1]: self._name(self._graph[chain[-1]]) for chain in chains}
        folders = {str(parent) for name in plain.values() for parent in PurePosixPath(name).parents}
        taken = set()
        for chain in sorted(chains, key=len):
            node, folder = self._graph[chain[-1]], self._folder(chain[:-1], names)
            # A Tcl file cannot have the name of a folder.
            name = plain[node.hash] + f"/{node.version}" * (plain[node.hash] in folders)
            names[chain] = f"{name}-{node.hash[:_SHORT_HASH]}" if (folder, name) in taken else name
            taken.add((folder, name))
            levels = self._levels_of(node)
            above = tuple(self._graph[key] for key in chain[:-1])
            reveals = self._folder(chain, names) if levels else ""
            yield Placement(node, folder, names[chain], above, reveals, levels)

    def _levels_of(self, node: Node) -> tuple[str, ...]:
        provided = (*node.facts.provides, *[COMPILER] * node.is_compiler)
        return tuple(level for level in self._levels if level in provided)

    def _providers(self, node: Node) -> list[Node]:
        """The packages of the hierarchy's levels that the node was built with."""
        # A prebuilt package owes nothing to the compiler that checked it.
        is_core = node.is_compiler or (node.source and node.source.binary)
        loaded = self._graph.closure([node], RUNTIME_DEPS)[-2::-1]
        found = []
        for level in self._levels:
            if level in self._levels_of(node):
                break
            if level == COMPILER:
                found.append(None if is_core else self._graph.compiler(node))
            else:
                found.append(next((each for each in loaded if level in each.facts.provides), None))
        return list({each.hash: each for each in found if each}.values())

    def _folder(self, chain: tuple[str, ...], names: Mapping[tuple[str, ...], str]) -> str:
        if not chain:
            return CORE if self._levels else ""
        level = self._levels_of(self._graph[chain[-1]])[-1]
        parts = (names[chain[:count]] for count in range(1, len(chain) + 1))
        return "/".join(["Compiler" if level == COMPILER else level.upper(), *parts])

    def _name(self, node: Node) -> str:
        def value_of(placeholder: Placeholder) -> str:
            package, field, spelling = placeholder
            subject: Node | None = node
            if package == COMPILER:
                subject = self._graph.compiler(node)
            elif package:
                subject = self._graph.dependency(node, package_name(package))
            if subject is None:
                return ""
            if field == "version":
                return spell_version(subject.version, spelling)
            return subject.name if field == "name" else subject.hash[:_SHORT_HASH]

        usual = self._table.get("name", DEFAULT_NAME)
        name = substitute(self._table.get("names", {}).get(node.name, usual), value_of)
        # A dependency that the package lacks leaves its separators behind.
        parts = (re.sub(r"([-_.])[-_.]+", r"\1", part).strip("-_.") for part in name.split("/"))
        return "/".join(filter(None, parts)) or node.name
