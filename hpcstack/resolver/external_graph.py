"""Looks up declared externals without solving, for the commands that load or list them."""

from collections.abc import Iterable

from hpcstack.recipes.evaluate import with_interface
from hpcstack.resolver.finalize_nodes import Evaluator
from hpcstack.resolver.request import ResolverInputs
from hpcstack.spec.graph import Graph, dependencies_first
from hpcstack.spec.matching import satisfies
from hpcstack.spec.node import Node
from hpcstack.spec.spec import Spec


def matching_externals(spec: Spec, inputs: ResolverInputs) -> list[Node]:
    """The usable externals that match `spec`. They lack the variables of their modules."""
    host, repository = inputs.host, inputs.repository
    if not inputs.settings.externals:
        return []
    names = (
        [spec.name, *(r.name for r in repository.providers(spec.name))]
        if spec.name
        else host.declared_names
    )
    nodes = (
        n for name in filter(host.is_declared, names) for n in host.usable(repository.get(name))
    )
    graph = external_graph(nodes, inputs, with_modules=False)
    return [node for node in graph.roots if satisfies(graph, node, spec, request=True)]


def external_graph(
    roots: Iterable[Node], inputs: ResolverInputs, *, with_modules: bool = True
) -> Graph:
    """The graph of these externals and of the externals that they depend on."""
    host, repository = inputs.host, inputs.repository
    starts = [(node.name, node.hash) for node in roots]
    nodes: dict[str, Node] = {}

    def children(key: tuple[str, str]) -> list[tuple[str, str]]:
        node = next(n for n in host.declared(repository.get(key[0])) if n.hash == key[1])
        nodes[node.hash] = node
        return [(edge.name, edge.hash) for edge in node.dependencies]

    evaluator = Evaluator(inputs, Graph.over(nodes))
    for name, key in dependencies_first(starts, children):
        node = host.with_modules(nodes[key]) if with_modules else nodes[key]
        recipe = host.with_provides(repository.get(name))
        nodes[key] = with_interface(node, recipe, evaluator.holds(node))
    return Graph([nodes[key] for _, key in starts], nodes.values())
