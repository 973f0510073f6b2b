"""Turns the solver's choices into hashed nodes, using the current recipes."""

from collections.abc import Callable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from hpcstack.host.compilers import expected_programs
from hpcstack.recipes.evaluate import files_for_checks, with_interface, with_steps
from hpcstack.recipes.model import Dependency, PatchRule, Recipe, SourceOption
from hpcstack.resolver.request import ResolverInputs
from hpcstack.spec.graph import Graph
from hpcstack.spec.hash import with_hash
from hpcstack.spec.matching import satisfies
from hpcstack.spec.node import HASHED_DEPS, Edge, Node
from hpcstack.spec.source import Artifact
from hpcstack.spec.spec import ALWAYS, Spec
from hpcstack.support.errors import HpcstackError


class Evaluator(Struct, frozen=True):
    """Evaluates recipes for nodes whose dependencies are in `graph` already."""

    inputs: ResolverInputs
    graph: Graph

    def holds(self, node: Node) -> Callable[[Spec], bool]:
        def holds(when: Spec) -> bool:
            if when == ALWAYS:
                return True
            try:
                when = self.inputs.repository.canonical(when) if when.dependencies else when
            except HpcstackError:
                return False
            return satisfies(self.graph, node, when) and all(
                any(self.is_as_named(each, part) for each in self.graph.below(node))
                for part in when.dependencies
                if part.versions and self.inputs.repository.find(part.name) is None
            )

        return holds

    def is_as_named(self, node: Node, spec: Spec) -> bool:
        """Like `satisfies`, but it also knows which version of a virtual a node provides."""
        if not satisfies(self.graph, node, spec):
            return False
        if spec.name == node.name or not spec.versions:
            return True
        provisions = self.inputs.host.with_provides(self.inputs.repository.get(node.name)).provides
        return any(each.serves(spec) and self.holds(node)(each.when) for each in provisions)

    def external(self, node: Node, recipe: Recipe) -> Node:
        node = self.inputs.host.with_modules(node)
        return with_interface(node, recipe, self.holds(node))

    def built(self, bare: Node, recipe: Recipe, option: SourceOption) -> Node:
        """Adds the build steps and the hash to `bare`, which has only the choices and edges."""
        holds = self.holds(bare)
        node = with_interface(bare, recipe, holds)
        virtuals = self.inputs.repository.virtuals(node.facts.provides)
        node = with_steps(node, recipe, option, virtuals, holds, self._donor)
        needed = (name for edge in node.dependencies for name in edge.virtuals)
        files = files_for_checks(node, self.inputs.repository.virtuals(needed))
        node = replace(node, files=files | node.files)
        node = replace(node, programs=expected_programs(node.name, node.variants))
        return with_hash(node, self.graph.children(node))

    def _donor(self, patch: PatchRule) -> Artifact:
        assert patch.from_package
        try:
            recipe = self.inputs.repository.get(patch.from_package.name)
        except HpcstackError as error:
            raise patch.place.error(error.message, error.hint) from error
        versions = patch.from_package.versions
        release = next((r for r in recipe.ranked(binary=False) if r.version in versions), None)
        if release is None:
            raise patch.place.error(
                f"{recipe.name} has no source that matches '{patch.from_package}'"
            )
        allowed = self.inputs.settings.stand_ins
        sources = [s.main for s in release.sources if not s.binary and (allowed or not s.stand_in)]
        return next(filter(self.inputs.availability.is_reachable, sources), sources[0])


def merged_edges(wanted: Iterable[tuple[Node, Dependency]]) -> tuple[Edge, ...]:
    """Merges all dependencies on one node, also those through virtuals, into one edge."""
    edges: dict[str, Edge] = {}
    for node, dependency in wanted:
        earlier = edges.get(node.hash, Edge(node.name, node.hash, ()))
        virtuals = {*earlier.virtuals, dependency.spec.name} - {node.name}
        every = tuple(sorted({*earlier.types, *dependency.types}))
        edges[node.hash] = Edge(node.name, node.hash, every, tuple(sorted(virtuals)))
    return tuple(sorted(edges.values(), key=lambda edge: (edge.name, edge.hash)))


def matching_locked_node(node: Node, locked: Iterable[Node]) -> Node | None:
    """The locked node with the same choices as `node`, even if its recipe has changed since."""

    def choices(of: Node) -> tuple[object, ...]:
        source = of.source.artifacts[0].identity if of.source else ""
        edges = [edge.hash for edge in of.edges(HASHED_DEPS)]
        return of.version, of.variants, of.platform, of.target, of.flags, source, edges

    same = (each for each in locked if each.name == node.name and choices(each) == choices(node))
    return next((replace(each, dependencies=node.dependencies) for each in same), None)
