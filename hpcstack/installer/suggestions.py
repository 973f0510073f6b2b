"""Suggests another request when a source is unreachable, or when an unproven source fails."""

from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from hpcstack.build.failures import NodeFailure
from hpcstack.context import Context
from hpcstack.installer.fetch_sources import SourcesUnreachable, reachability_test
from hpcstack.resolver.constraints import Constraint, constraints_of
from hpcstack.resolver.explain.resolve_or_explain import CommandFor, install_command
from hpcstack.resolver.explain.suggestions import Specs, Suggester
from hpcstack.resolver.hash_and_git_specs import canonical_request
from hpcstack.resolver.request import Request, ResolverInputs
from hpcstack.resolver.resolver import Unsatisfiable, solve
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import Node
from hpcstack.spec.spec import Spec
from hpcstack.spec.version import VersionSet
from hpcstack.support.errors import HpcstackError, SeveralFailures


def suggest_install(error: HpcstackError, request: Request, context: Context) -> None:
    """Adds a working `install` command to `error`, if such a command exists."""
    if isinstance(error, SourcesUnreachable):
        suggest_reachable(error, request, context, install_command)
    failed = unproven(failed_nodes(error))
    if failed and (near := nearest_proven(failed, request, context)):
        flag = "" if near.pinned else " --prefer-proven"
        suggest_proven(error, failed, [install_command(near.pinned or near.specs) + flag])


def suggest_reachable(
    error: SourcesUnreachable, request: Request, context: Context, command_for: CommandFor
) -> None:
    """Adds to `error` the most similar requests whose sources are not known to be unreachable."""
    request = canonical_request(request, context.inputs)
    is_reachable = reachability_test(context.store, context.availability, context.caches)
    suggester = Suggester(request, context.inputs, accept=is_reachable)
    if found := suggester.requests(_relaxable(request, error.nodes)):
        error.hint = f"{error.hint}; or use a source that is reachable:"
        error.commands = [command_for(specs) for specs in found]


def _relaxable(request: Request, nodes: list[Node]) -> list[Constraint]:
    """Returns the request's version and variant constraints. Those on `nodes` come first."""
    names = {node.name for node in nodes}
    found = (each for each in constraints_of(request.specs) if each.kind in ("version", "variant"))
    return sorted(found, key=lambda constraint: constraint.spec.name not in names)


def failed_nodes(error: HpcstackError) -> list[Node]:
    failures = error.failures if isinstance(error, SeveralFailures) else [error]
    return [each.node for each in failures if isinstance(each, NodeFailure)]


def unproven(nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if node.source and not node.source.proven]


class ProvenRequest(NamedTuple):
    """Specs that resolve to proven sources. `specs` need `prefer_proven`, and `pinned` do not."""

    specs: Specs
    is_changed: bool
    pinned: Specs | None


def nearest_proven(failed: list[Node], request: Request, context: Context) -> ProvenRequest | None:
    """Returns the most similar request that avoids unproven sources of the failed packages."""
    request, names = canonical_request(request, context.inputs), {node.name for node in failed}
    proven = structs.replace(context.inputs, settings=replace(context.settings, prefer_proven=True))
    is_reachable = reachability_test(context.store, context.availability, context.caches)

    def works(graph: Graph) -> bool:
        sources = (node.source for node in graph if node.name in names)
        return all(each.proven for each in sources if each) and is_reachable(graph)

    def solved(specs: Specs, inputs: ResolverInputs) -> Graph | None:
        try:
            graph = solve(replace(request, specs=specs, places=()), inputs)
        except (Unsatisfiable, HpcstackError):
            return None
        return graph if works(graph) else None

    specs = request.specs
    if not (graph := solved(specs, proven)):
        similar = Suggester(request, proven, accept=works).requests(_relaxable(request, failed))
        if not similar or not (graph := solved(specs := similar[0], proven)):
            return None
    pinned = tuple(_pinned(spec, graph, names) for spec in specs)
    pinned_works = solved(pinned, context.inputs)
    return ProvenRequest(specs, specs != request.specs, pinned if pinned_works else None)


def _pinned(spec: Spec, graph: Graph, names: set[str]) -> Spec:
    """Returns `spec` with these packages pinned to their versions in `graph`."""
    parts = {part.name: replace(part, dependencies=()) for part in spec.walk()}
    root = next((n for n in graph.roots if spec.name in (n.name, *n.facts.provides)), None)
    for node in (root, *graph.below(root)) if root else ():
        if node.name in names and not node.external:
            part = parts.get(node.name, Spec(node.name))
            parts[node.name] = replace(part, versions=VersionSet.parse(node.version))
    own, *others = parts.values()
    return replace(own, dependencies=tuple(others))


def suggest_proven(error: HpcstackError, failed: list[Node], commands: list[str]) -> None:
    labels = ", ".join(node.label for node in failed)
    error.add_hint(f"This source of {labels} is unproven. To use a proven source:")
    error.commands = commands
