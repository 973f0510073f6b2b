"""The externals that the settings declare, as nodes with edges between them."""

from functools import cached_property

from msgspec.structs import replace

from hpcstack.host.declared_externals import (
    external_node,
    libraries_of,
    loads_modules_later,
    unprobed_node,
    variables_of,
)
from hpcstack.recipes.model import ProvidedVirtual, Recipe
from hpcstack.recipes.repository import Repository
from hpcstack.settings import DeclaredExternal, Settings
from hpcstack.spec.build_steps import EnvChange
from hpcstack.spec.node import Edge, Node
from hpcstack.spec.spec import Spec
from hpcstack.support.errors import HpcstackError, did_you_mean


class Declarations:
    def __init__(self, settings: Settings, repository: Repository) -> None:
        self._settings, self._repository = settings, repository
        self._declared: dict[str, list[Node]] = {}
        self._nodes: dict[str, Node] = {}
        self._variables: dict[str, tuple[EnvChange, ...]] = {}
        # Keyed by node hash. A broken declaration is an error only in a graph that uses it.
        self.declarations: dict[str, DeclaredExternal] = {}
        self.broken: dict[str, HpcstackError] = {}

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
        return replace(recipe, provides=(*recipe.provides, *added))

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
