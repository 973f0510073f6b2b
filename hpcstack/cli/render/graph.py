"""Formats a dependency graph as a tree, as Graphviz DOT or as Mermaid."""

from collections.abc import Iterator

from hpcstack.cli.render.output import bold, dim
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import RUNTIME_DEPS, Edge, Node
from hpcstack.spec.variants import show_variants


def _edges(graph: Graph, node: Node) -> list[Edge]:
    """Returns a node's edges, without the edge to the host's compiler that every node has."""
    present = (edge for edge in node.dependencies if edge.hash in graph)
    return [e for e in present if e.types != ("compiler",) or not graph[e.hash].external]


def source_notes(node: Node) -> list[str]:
    """Returns short notes on where a package comes from, if that is unusual."""
    if node.external:
        return [f"{'on the host' if node.external.found else 'external'}: {node.external.prefix}"]
    source = node.source
    if source is None:
        return []
    if node.developed_in:
        return [f"in development: {node.developed_in}"]
    origin = source.artifacts[0].address.kind
    notes = []
    if source.binary:
        notes.append("prebuilt binary" if origin == "url" else f"prebuilt binary from {origin}")
    elif source.stand_in:
        notes.append(f"fallback source from {origin}")
    notes += ["unpinned"] if any(each.unpinned for each in source.artifacts) else []
    return notes + ([] if source.proven else ["unproven"])


def variants_and_flags(node: Node) -> list[str]:
    flags = (f'{name}="{value}"' for name, value in node.flags.items())
    return list(filter(None, [show_variants(node.variants).strip(), *flags]))


def shown_nodes(graph: Graph) -> list[Node]:
    shown = {edge.hash for node in graph for edge in _edges(graph, node)}
    shown.update(root.hash for root in graph.roots)
    return [node for node in graph if node.hash in shown]


def tree(graph: Graph) -> Iterator[str]:
    seen = set()
    pending: list[tuple[Node, str, str, str]] = [(root, "", "", "") for root in graph.roots[::-1]]
    while pending:
        node, lead, indent, kind = pending.pop()
        edges = _edges(graph, node)
        is_repeat = bool(edges) and node.hash in seen
        marks = [kind, "external" * bool(node.external), "see above" * is_repeat]
        notes = ", ".join(filter(None, marks))
        yield lead + bold(node.label) + show_variants(node.variants) + dim(notes and f" ({notes})")
        for edge in edges[::-1] if node.hash not in seen else ():
            branch, below = ("└─ ", "   ") if edge is edges[-1] else ("├─ ", "│  ")
            kind = "" if edge.types == ("link",) else ", ".join(edge.types)
            pending.append((graph[edge.hash], indent + branch, indent + below, kind))
        seen.add(node.hash)


def dot(graph: Graph) -> Iterator[str]:
    yield "digraph hpcstack {"
    yield "  node [shape=box];"
    for node in shown_nodes(graph):
        yield f'  "{node.hash}" [label="{node.label}"{", style=dashed" * bool(node.external)}];'
        for edge in _edges(graph, node):
            style = "" if edge.is_any(RUNTIME_DEPS) else " [style=dashed]"
            yield f'  "{node.hash}" -> "{edge.hash}"{style};'
    yield "}"


def mermaid(graph: Graph) -> Iterator[str]:
    yield "graph TD"
    for node in shown_nodes(graph):
        yield f'  n{node.hash}["{node.name} {node.version}"]'
        for edge in _edges(graph, node):
            yield f"  n{node.hash} {'-->' if edge.is_any(RUNTIME_DEPS) else '-.->'} n{edge.hash}"


GRAPH_FORMATS = {"tree": tree, "dot": dot, "mermaid": mermaid}
