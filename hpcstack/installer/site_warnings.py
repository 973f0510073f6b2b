"""Warnings about how a graph uses the site's software: what it passes over, and what it mixes."""

from collections.abc import Iterator, Sequence

from hpcstack.activation.site_layout import COMPILER
from hpcstack.resolver.explain.passed_over import (
    passed_over_providers,
    unknown_in_package_settings,
    useless_externals,
)
from hpcstack.resolver.request import Request, ResolverInputs
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import RUNTIME_DEPS, Node

_MAX_NAMED = 3


def site_warnings(graph: Graph, requests: Sequence[Request], inputs: ResolverInputs) -> list[str]:
    texts, levels = list(inputs.settings.ignored), inputs.settings.modules.get("hierarchy", ())
    for level in (n for n in levels if n != COMPILER and not inputs.repository.is_virtual(n)):
        texts.append(
            f"the level '{level}' of the modules' hierarchy is not {COMPILER} or a virtual"
        )
    for request in requests[:1]:
        texts += [*useless_externals(graph, inputs), *unknown_in_package_settings(graph, inputs)]
        texts += passed_over_providers(graph, request, inputs)
    groups = [[root] for root in graph.roots] if requests[1:] else [list(graph.roots)]
    texts += [text for roots in groups for text in mixed_externals(graph, roots)]
    return list(dict.fromkeys(texts))


def unfit_externals(nodes: Sequence[Node], inputs: ResolverInputs) -> Iterator[str]:
    """Yields a note for each package that is built although it has a `buildable` external."""
    host = inputs.host
    for node in (each for each in nodes if host.is_declared(each.name) and not each.developed_in):
        declared = host.declared(inputs.repository.get(node.name))
        if optional := list(filter(host.is_optional, declared)):
            first = optional[0]
            error = host.broken.get(first.hash)
            why = error.message if error else f"to see why, ask for ^{first.name}/{first.hash}"
            yield f"{node.label} is built, because the external {first.label} does not fit; {why}"


def mixed_externals(graph: Graph, roots: Sequence[Node]) -> Iterator[str]:
    """Describes the externals that are loaded with another compiler's code, or another provider."""
    nodes = graph.closure(roots, RUNTIME_DEPS)
    # What an external depends on was the site's choice.
    inner = {edge.hash for node in nodes if node.external for edge in node.dependencies}
    outer = [node for node in nodes if node.hash not in inner and not node.is_compiler]
    by_compiler: dict[str, list[Node]] = {}
    for node in outer:
        if (label := graph.compiler_label(node)) and not (node.source and node.source.binary):
            by_compiler.setdefault(label, []).append(node)
    if len(by_compiler) > 1 and any(n.external for each in by_compiler.values() for n in each):
        parts = "; ".join(f"{label} built {_names(each)}" for label, each in by_compiler.items())
        yield (
            f"different compilers may not suit each other's C++ or Fortran code: {parts}. "
            "To avoid this, declare the site's compiler under [externals], and choose it with %"
        )
    for virtual in dict.fromkeys(v for node in nodes for v in node.facts.provides):
        providers = [node for node in nodes if virtual in node.facts.provides]
        wrapped = {edge.hash for node in providers for edge in node.dependencies}
        providers = [node for node in providers if node.hash not in wrapped]
        if providers[1:] and any(node.hash in inner for node in providers):
            yield (
                f"these packages use different providers of {virtual}, and do not work in one "
                f"program: {_names(providers)}. To choose, add ^{providers[0].name} to each spec"
            )


def _names(nodes: Sequence[Node]) -> str:
    more = f" and {len(nodes) - _MAX_NAMED} more" if len(nodes) > _MAX_NAMED else ""
    return ", ".join(node.label for node in nodes[-_MAX_NAMED:]) + more
