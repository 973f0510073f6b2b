"""A resolved dependency graph."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from hpcstack.spec.node import ALL_DEPS, HASHED_DEPS, EdgeType, Node

if TYPE_CHECKING:
    import networkx

T = TypeVar("T")


def dependencies_first(starts: Iterable[T], children: Callable[[T], Iterable[T]]) -> list[T]:
    """Sorts all reachable items topologically. It does not recurse, as chains can be long."""
    order: list[T] = []
    seen: set[T] = set()
    stack: list[tuple[list[T], Iterator[T]]] = [([], iter(starts))]
    while stack:
        parent, pending = stack[-1]
        for child in pending:
            if child not in seen:
                seen.add(child)
                stack.append(([child], iter(children(child))))
                break
        else:
            order += parent
            stack.pop()
    return order


class Graph:
    """A set of nodes, indexed by hash and ordered with dependencies first.

    A graph that is read from the store may lack a build tool that an edge names.
    """

    def __init__(self, roots: Iterable[Node], nodes: Iterable[Node] = ()) -> None:
        self.roots = tuple({root.hash: root for root in roots}.values())
        self._nodes: Mapping[str, Node] = {node.hash: node for node in (*nodes, *self.roots)}
        self._nodes = {node.hash: node for node in self.closure(self.roots)}

    @classmethod
    def union(cls, graphs: Sequence["Graph"]) -> "Graph":
        """Merges graphs. The roots keep their order, and a shared node appears once."""
        return cls([r for each in graphs for r in each.roots], [n for each in graphs for n in each])

    @classmethod
    def over(cls, nodes: Mapping[str, Node]) -> "Graph":
        """Returns a view of `nodes` without roots. It also sees nodes that are added later."""
        view = cls(())
        view._nodes = nodes
        return view

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes.values())

    def __len__(self) -> int:
        return len(self._nodes)

    def __contains__(self, node_hash: str) -> bool:
        return node_hash in self._nodes

    def __getitem__(self, node_hash: str) -> Node:
        return self._nodes[node_hash]

    def children(self, node: Node, types: frozenset[EdgeType] = ALL_DEPS) -> list[Node]:
        return [self._nodes[edge.hash] for edge in node.edges(types) if edge.hash in self._nodes]

    def closure(self, starts: Iterable[Node], types: frozenset[EdgeType] = ALL_DEPS) -> list[Node]:
        """Returns `starts` and their transitive dependencies of these types, dependencies first."""
        given = {node.hash: node for node in starts}

        def node_of(key: str) -> Node:
            return given.get(key) or self._nodes[key]

        order = dependencies_first(
            given, lambda key: [child.hash for child in self.children(node_of(key), types)]
        )
        return [node_of(key) for key in order]

    def below(self, node: Node) -> list[Node]:
        """Returns the nodes that `^` can name: all dependencies but compilers, nearest first."""
        return self.closure([node], ALL_DEPS - {"compiler"})[-2::-1]

    def to_networkx(self) -> "networkx.DiGraph[str]":
        """Returns a graph of hashes. Each has the attribute `node`, and each edge has `types`."""
        import networkx  # noqa: PLC0415

        graph: networkx.DiGraph[str] = networkx.DiGraph()
        graph.add_nodes_from((node.hash, {"node": node}) for node in self)
        for node in self:
            present = (edge for edge in node.dependencies if edge.hash in self)
            graph.add_edges_from((node.hash, edge.hash, {"types": edge.types}) for edge in present)
        return graph

    def compiler(self, node: Node) -> Node | None:
        return next(iter(self.children(node, frozenset({"compiler"}))), None)

    def compiler_label(self, node: Node) -> str:
        """Returns the compiler of a node as NAME@VERSION, or "" if that is unknown."""
        compiler = self.compiler(node)
        return compiler.label if compiler else node.external.compiler if node.external else ""

    def in_development(self) -> set[str]:
        """Returns the hashes of the packages in development, and of their dependents."""
        found: set[str] = set()
        for node in self:
            if node.developed_in or any(edge.hash in found for edge in node.edges(HASHED_DEPS)):
                found.add(node.hash)
        return found

    def build_tools(self, node: Node) -> list[Node]:
        """Returns the direct dependencies that are not part of the node's hash."""
        return [
            each for each in self.children(node) if each not in self.children(node, HASHED_DEPS)
        ]

    def dependency(self, node: Node, name: str) -> Node | None:
        """Finds the dependency that has this name, or that provides this virtual."""
        for edge in node.edges(ALL_DEPS - {"compiler"}):
            if name in (edge.name, *edge.virtuals) and edge.hash in self._nodes:
                return self._nodes[edge.hash]
        return next((n for n in self.below(node) if name in (n.name, *n.facts.provides)), None)
