"""The sources of an install's graph: specs, a lockfile, or a graph that is already resolved."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from hpcstack.resolver.explain.resolve_or_explain import resolve_or_explain
from hpcstack.resolver.request import Request, ResolverInputs
from hpcstack.resolver.resolver import Unsatisfiable, solve
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import Node


class GraphSource:
    """The base class of graph sources. `requests` are the user's requests, for use in messages."""

    requests: Sequence[Request] = ()
    # The hashes of the packages to build again, although they may be installed.
    rebuild: frozenset[str] = frozenset()

    def graph(self) -> Graph:
        raise NotImplementedError

    def without_unreachable(self) -> Graph:
        """Returns the graph to try next, after a download has failed as unreachable."""
        return self.graph()

    def is_outdated(self, graph: Graph, node: Node) -> bool:
        """Whether the recipe has changed since the node was locked. Then it updates no receipt."""
        return False


class SpecSource(GraphSource):
    """Resolves specs together, or separately if they conflict, as zlib@1.2 and zlib@1.3 do."""

    def __init__(self, request: Request, inputs: ResolverInputs) -> None:
        self.requests, self._inputs = [request], inputs

    def graph(self) -> Graph:
        [request] = self.requests
        if len(request.specs) > 1:
            with contextlib.suppress(Unsatisfiable):
                return solve(request, self._inputs)
        alone = (replace(request, specs=(spec,)) for spec in request.specs)
        return Graph.union([resolve_or_explain(each, self._inputs) for each in alone])


class FixedGraph(GraphSource):
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def graph(self) -> Graph:
        return self._graph
