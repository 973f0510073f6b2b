"""Finds the most similar graph that has none of the given known defects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from hpcstack.context import Context
from hpcstack.installer.defects import defects_in
from hpcstack.installer.fetch_sources import reachability_test
from hpcstack.resolver.defects import KnownDefect
from hpcstack.resolver.explain.resolve_or_explain import resolve_or_explain
from hpcstack.resolver.request import Request
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import Node
from hpcstack.spec.variants import BINARY
from hpcstack.spec.version import Version
from hpcstack.support.errors import HpcstackError


def resolve_without_defects(
    defects: Sequence[KnownDefect], request: Request, context: Context
) -> tuple[Graph | None, list[KnownDefect]]:
    """Relaxes the request's locked choices for each defective package until it has no defects.

    Returns the new graph, or None if nothing could be replaced, and the defects that remain.
    """
    graph, remaining, inputs = None, [], context.inputs
    is_reachable = reachability_test(context.store, context.availability, context.caches)
    known = {(each.node.name, each.name) for each in defects}
    for node in {each.node.hash: each.node for each in defects}.values():
        options = []
        for relaxed in _relaxed_requests(request, node):
            candidate = resolve_or_explain(relaxed, inputs)
            left = [each for each in defects_in(candidate, inputs) if each.node.name == node.name]
            is_rejected = any((node.name, d.name) in known or d.harms_results for d in left)
            if not is_rejected and is_reachable(candidate):
                options.append((len(left), candidate, relaxed))
                if not left:
                    break
        if options:
            _, graph, request = min(options, key=lambda option: option[0])
        else:
            remaining += [each for each in defects if each.node.hash == node.hash]
    return graph, remaining


def _relaxed_requests(request: Request, node: Node) -> Iterator[Request]:
    """Yields requests that prefer the same version, minor version, major version, and then any."""
    held = {
        name: structs.replace(each, compiler="") if each.compiler == node.hash else each
        for name, each in request.preferences.items()
    }
    kept = tuple(each for each in request.locked_nodes if each.hash != node.hash)
    version, not_reused = Version(node.version), request.not_reused | {node.hash}
    for text in dict.fromkeys([node.version, version.up_to(2), version.up_to(1), ":"]):
        if earlier := held.get(node.name):
            wanted = structs.replace(node, source=None, version=text)
            variants = earlier.variants - {BINARY}
            held[node.name] = structs.replace(earlier, node=wanted, variants=variants)
        yield replace(request, preferences=dict(held), locked_nodes=kept, not_reused=not_reused)


class NoReplacement(HpcstackError):
    """No build avoids the defects. `user` is the recipe or manifest that needs those builds."""

    code = "no-replacement"

    def __init__(self, defects: Sequence[KnownDefect], user: str) -> None:
        names = ", ".join(dict.fromkeys(each.node.label for each in defects))
        super().__init__(
            f"hpcstack found no replacement for {names}",
            details=[f"{each.node.label}, {each}" for each in defects],
            hint=f"either {user} allows no version without the defect, or no source of such a "
            "version is reachable. 'hpcstack info NAME' lists the versions. Allow more versions, "
            "provide a source with --mirror, or try the network again with --refresh",
        )
