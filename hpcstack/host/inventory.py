"""The host as the resolver sees it. Each probe runs at most once, when it is first needed."""

import dataclasses
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Thread

from msgspec.structs import replace

from hpcstack.host.compilers import FAMILIES, family_name
from hpcstack.host.cpu_targets import default_target, family
from hpcstack.host.declared_externals import (
    external_node,
    libraries_of,
    loads_modules_later,
    unprobed_node,
    variables_of,
)
from hpcstack.host.detect_compilers import find_compilers
from hpcstack.host.detect_externals import find_copies
from hpcstack.host.platform import this_platform
from hpcstack.host.profile import Profile, this_profile
from hpcstack.host.programs import is_system_path, search_path, which
from hpcstack.recipes.model import ProvidedVirtual, Recipe
from hpcstack.recipes.repository import Repository
from hpcstack.settings import DeclaredExternal, Settings
from hpcstack.spec.build_steps import EnvChange
from hpcstack.spec.node import Edge, Node
from hpcstack.spec.spec import Spec
from hpcstack.support.errors import HpcstackError, did_you_mean


def _platform_of(profile: Profile) -> str:
    """A profile that names no platform is taken to have this node's operating system."""
    return f"{(profile.platform or this_platform()).rpartition('-')[0]}-{family(profile.cpu)}"


class Host:
    def __init__(
        self, settings: Settings, repository: Repository, profile: Profile | None = None
    ) -> None:
        self._settings, self._repository, self._profile = settings, repository, profile
        self.is_foreign = bool(profile and profile.is_foreign)
        self.platform = _platform_of(profile) if profile and self.is_foreign else this_platform()
        self._declared: dict[str, list[Node]] = {}
        self._nodes: dict[str, Node] = {}
        self._variables: dict[str, tuple[EnvChange, ...]] = {}
        self._found: dict[str, list[Node]] = {}
        self._searches: dict[str, Thread] = {}
        # Keyed by node hash. A broken declaration is an error only in a graph that uses it.
        self.declarations: dict[str, DeclaredExternal] = {}
        self.broken: dict[str, HpcstackError] = {}
        # The reasons for not using a detected program, by package. The key of compilers is "".
        self.passed_over: dict[str, list[str]] = {}

    @property
    def profile(self) -> Profile:
        return self._profile or this_profile()

    @cached_property
    def target(self) -> str:
        wanted, cpu = self._settings.target, self.profile.cpu
        is_for_this_node = wanted and self.is_foreign and family(wanted) != family(cpu)
        return wanted if wanted and not is_for_this_node else default_target(cpu)

    @cached_property
    def path(self) -> list[Path]:
        path = search_path(self._settings.root)
        # The system's programs are the likeliest to be on a node of another CPU family too.
        return list(filter(is_system_path, path)) or path if self.is_foreign else path

    def which(self, program: str) -> Path | None:
        return which(program, self.path)

    @cached_property
    def _labels(self) -> dict[str, list[str]]:
        """The labels of the declared externals, by the name of their package."""
        named: dict[str, list[str]] = {}
        for label, declared in self._settings.externals.items():
            if self._repository.is_virtual(declared.name):
                unknown = self._repository.unknown(declared.name)
                advice = f'name the product in spec, and add provides = ["{declared.name}"]'
                raise declared.place.error(unknown.message, advice)
            named.setdefault(self._repository.own_name(declared.name), []).append(label)
        return named

    @property
    def declared_names(self) -> list[str]:
        return list(self._labels)

    def is_declared(self, name: str) -> bool:
        return name in self._labels

    def is_bound(self, name: str) -> bool:
        """Whether the package has a declared external that is not `buildable`."""
        declarations = (self._settings.externals[each] for each in self._labels.get(name, ()))
        return any(not each.buildable for each in declarations)

    def declared(self, recipe: Recipe) -> list[Node]:
        """The externals of a package: the binding ones in their order, then the newest releases."""
        if recipe.name not in self._declared:
            externals, labels = self._settings.externals, self._labels.get(recipe.name, [])
            binding = [each for each in labels if not externals[each].buildable]
            others = [each for each in labels if externals[each].buildable]
            others.sort(key=lambda label: externals[label].version, reverse=True)
            others.sort(key=lambda label: not externals[label].version.is_release)
            self._declared[recipe.name] = list(map(self._with_edges, (*binding, *others)))
        return self._declared[recipe.name]

    def usable(self, recipe: Recipe) -> list[Node]:
        """The declared externals, without the `buildable` ones that are broken."""
        nodes = {node.hash: node for node in reversed(self.declared(recipe))}
        return [
            node
            for node in self.declared(recipe)
            if nodes[node.hash] is node
            and not (node.hash in self.broken and self.is_optional(node))
        ]

    def with_provides(self, recipe: Recipe) -> Recipe:
        """Adds to a recipe the virtuals that its package's declared externals provide."""
        if not self.is_declared(recipe.name):
            return recipe
        known = [Spec(name) for name in self._repository.known_virtuals_of(recipe.name)]
        added = []
        for node in self.declared(recipe):
            for spec in self.declarations[node.hash].provides or known:
                version = next((each.high or each.low for each in spec.versions.ranges), None)
                libraries = libraries_of(node, self._repository.virtuals([spec.name]))
                when = Spec(hash=node.hash)
                added.append(ProvidedVirtual(spec.name, version, when, libraries=libraries))
        return dataclasses.replace(recipe, provides=(*recipe.provides, *added))

    def is_optional(self, node: Node) -> bool:
        """Whether the node is a declared external that is `buildable`."""
        return node.hash in self.declarations and self.declarations[node.hash].buildable

    def can_load(self, node: Node) -> bool:
        try:
            return bool(self.with_modules(node))
        except HpcstackError:
            return False

    def unusable(self, name: str) -> list[str]:
        """Says why each broken `buildable` external of a package is ignored."""
        nodes = self.declared(self._repository.get(name)) if self.is_declared(name) else []
        errors = (self.broken.get(node.hash) for node in nodes if self.is_optional(node))
        return [error.message for error in errors if error]

    def with_modules(self, node: Node) -> Node:
        """Adds the variables of an external's modules. That is slow, so it waits for the choice."""
        if error := self.broken.get(node.hash):
            raise error
        declared = self.declarations.get(node.hash)
        if not (node.external and declared and loads_modules_later(declared, node.name)):
            return node
        if node.hash not in self._variables:
            try:
                self._variables[node.hash] = variables_of(declared)
            except HpcstackError as error:
                self.broken[node.hash] = error
                raise
        return replace(node, external=replace(node.external, env=self._variables[node.hash]))

    def _with_edges(self, label: str) -> Node:
        declared, externals = self._settings.externals[label], self._settings.externals
        for unknown in (each for each in declared.depends if each not in externals):
            hint = did_you_mean(unknown, externals) or f"declare it as [externals.{unknown}]"
            error = declared.place.error(f"{label} depends on '{unknown}', which is no label", hint)
            self.broken[(node := self._labelled(label)).hash] = error
            return node
        below = sorted({(node.name, node.hash) for node in map(self._labelled, declared.depends)})
        edges = tuple(Edge(name, key, ("link", "run")) for name, key in below)
        node = self._labelled(label)
        return replace(node, dependencies=edges) if edges else node

    def _labelled(self, label: str) -> Node:
        if label not in self._nodes:
            declared = self._settings.externals[label]
            recipe = self._repository.get(declared.name)
            try:
                node = self._node(declared, recipe)
            except HpcstackError as error:
                node = unprobed_node(declared, recipe)
                self.broken[node.hash] = error
            self._nodes[label] = node
            self.declarations.setdefault(node.hash, declared)
        return self._nodes[label]

    def _node(self, declared: DeclaredExternal, recipe: Recipe) -> Node:
        return external_node(declared, recipe)

    def start_search(self, recipe: Recipe) -> None:
        """Starts the search for `found` in a thread, because version probes can be slow."""

        def search() -> None:
            # After an error, `found` repeats the search and raises the error to the caller.
            with suppress(Exception):
                self._found[recipe.name] = self._find(recipe, path)

        runs_a_program = recipe.detect and not recipe.detect.version_file
        if runs_a_program and recipe.name not in self._searches:
            path = self.path
            self._searches[recipe.name] = Thread(target=search, daemon=True)
            self._searches[recipe.name].start()

    def _find(self, recipe: Recipe, path: list[Path]) -> list[Node]:
        notes = self.passed_over[recipe.name] = []
        if self.is_foreign and recipe.detect and recipe.detect.link:
            return []
        return find_copies(recipe, path, self._settings.root, notes)

    def found(self, recipe: Recipe) -> list[Node]:
        if recipe.name in self._searches:
            self._searches[recipe.name].join()
        if recipe.name not in self._found:
            self._found[recipe.name] = self._find(recipe, self.path)
        return self._found[recipe.name]

    @cached_property
    def compilers(self) -> list[Node]:
        """The binding compilers, then the compilers on the PATH, then the `buildable` ones."""
        names = [name for name in self._labels if family_name(name) in FAMILIES]
        declared = [node for name in names for node in self.usable(self._repository.get(name))]
        # As a compiler, an external is not linked, and so does not bring its dependencies.
        declared = [replace(node, dependencies=()) for node in declared]
        binding = [node for node in declared if not self.is_optional(node)]
        found = find_compilers(self.path, self._settings.root, self.passed_over.setdefault("", []))
        compilers = binding + [n for n in found if all(n.label != each.label for each in binding)]
        others = (node for node in declared if node not in binding)
        return compilers + [n for n in others if all(n.label != each.label for each in compilers)]
