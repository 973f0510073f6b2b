"""Explains the settings that had no effect on a graph: providers, externals and `[packages]`."""

from collections.abc import Iterator
from dataclasses import replace

from hpcstack.host.compilers import FAMILIES, family_name
from hpcstack.recipes.read_variants import canonical_variants
from hpcstack.resolver.request import Request, ResolverInputs
from hpcstack.resolver.resolver import Unsatisfiable, solve
from hpcstack.settings.packages import ALL
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import Node
from hpcstack.spec.spec import Spec
from hpcstack.support.errors import HpcstackError, did_you_mean

# Each explanation costs one more solve.
_MAX_TRIALS = 3


def passed_over_providers(graph: Graph, request: Request, inputs: ResolverInputs) -> Iterator[str]:
    """Warns of each provider that ranks before the chosen one, unless the request names that."""
    repository = inputs.repository
    asked = {repository.own_name(part.name) for spec in request.specs for part in spec.walk()}
    chosen = {v: edge.name for node in graph for edge in node.dependencies for v in edge.virtuals}
    chosen |= {v: root.name for root in graph.roots for v in root.facts.provides if v in asked}
    for virtual, provider in chosen.items():
        named = list(map(repository.own_name, inputs.settings.providers.get(virtual, ())))
        if inputs.settings.externals:
            named += [r.name for r in repository.providers(virtual) if inputs.host.is_bound(r.name)]
        before = named[: named.index(provider)] if provider in named else named
        for name in list(dict.fromkeys(before))[: _MAX_TRIALS * (provider not in asked)]:
            lines = _why_not(name, virtual, provider, graph, request, inputs)
            if lines:
                yield "\n  ".join(
                    [f"{provider} provides {virtual}, because {name} cannot:", *lines]
                )
            else:
                yield (
                    f"{provider} provides {virtual} in place of {name}, to keep what is installed "
                    f"or locked; to use {name}, add ^{name} to the spec"
                )


def _why_not(
    name: str, virtual: str, provider: str, graph: Graph, request: Request, inputs: ResolverInputs
) -> list[str]:
    repository, host = inputs.repository, inputs.host
    providers = [each.name for each in repository.providers(virtual)]
    if (recipe := repository.find(name)) is None:
        advice = did_you_mean(name, providers) or "declare it under [externals]"
        return [f"it has no recipe, and is not a declared external; {advice}"]
    if name not in providers:
        advice = f'; add provides = ["{virtual}"] to its declaration' * host.is_declared(name)
        return [f"it does not provide {virtual}{advice}"]
    if not recipe.releases and not host.usable(recipe):
        return [host.broken[node.hash].message for node in host.declared(recipe)[:_MAX_TRIALS]]

    def uses_provider(spec: Spec) -> bool:
        roots = (r for r in graph.roots if repository.own_name(spec.name) in ("", r.name))
        return any(each.name == provider for root in roots for each in graph.below(root))

    specs = tuple(
        replace(spec, dependencies=(*spec.dependencies, Spec(name)))
        if uses_provider(spec)
        else spec
        for spec in request.specs
    )
    try:
        trial = solve(
            replace(request, specs=specs if specs != request.specs else (*specs, Spec(name))),
            inputs,
        )
    except Unsatisfiable as unsat:
        from hpcstack.resolver.explain.unsat_core import reasons  # noqa: PLC0415

        return [
            line
            for line in reasons(unsat)
            if " asks for " not in line and not line.startswith("you asked")
        ]
    except HpcstackError as error:
        return [error.message]
    return [
        f"no source of {n.label} is reachable"
        for n in trial
        if n.name == name and not _is_available(n, inputs)
    ]


def _is_available(node: Node, inputs: ResolverInputs) -> bool:
    return bool(node.external or inputs.store.receipt(node)) or all(
        map(inputs.availability.is_reachable, node.artifacts())
    )


def useless_externals(graph: Graph, inputs: ResolverInputs) -> Iterator[str]:
    """Warns of each binding external that no recipe and no other external can ever use."""
    repository, externals = inputs.repository, inputs.settings.externals
    # A manifest's externals are compared with its own packages, and an upstream's are the site's.
    files = {
        label: each.place.document.path for label, each in externals.items() if not each.buildable
    }
    own = (
        k
        for k, path in files.items()
        if path.name == "config.toml" and path.parent not in inputs.settings.upstreams
    )
    binding = {label: externals[label] for label in own}
    if not binding:
        return
    used = {name for each in repository.index.values() for name in each.depends}
    used |= {node.name for node in graph}
    labels = {label for each in externals.values() for label in each.depends}
    for label, declared in binding.items():
        name = declared.name
        virtuals = [each.name for each in declared.provides] or repository.known_virtuals_of(name)
        is_known = repository.own_name(name) in repository.index or family_name(name) in FAMILIES
        if not (is_known or label in labels or used.intersection([name, *virtuals])):
            advice = (
                did_you_mean(name, repository.index)
                or 'if it is an MPI or the like, add provides = ["VIRTUAL"]'
            )
            if declared.provides:
                virtual = declared.provides[0].name
                advice = f"no recipe depends on {virtual}. {did_you_mean(virtual, used)}".strip(
                    ". "
                )
            yield f"{declared.place.short}: no package uses the external {name}; {advice}"


def unknown_in_package_settings(graph: Graph, inputs: ResolverInputs) -> Iterator[str]:
    """Warns of the names in `[packages]` that no recipe knows, because they are likely typos."""
    repository = inputs.repository
    for name, table in inputs.settings.packages.items():
        specs = [(spec, rule.place) for rule in table.rules for spec in (*rule.any_of, rule.when)]
        names = [(part.name, place) for spec, place in specs for part in spec.walk()]
        for each, place in [(name, table.place), *names]:
            if each not in ("", ALL) and not (repository.find(each) or repository.is_virtual(each)):
                error = repository.unknown(each)
                yield f"{place.short}: {error.message}; {error.hint}"
        for variant, place in (
            (v, place) for spec, place in specs for v in spec.variants if name == ALL
        ):
            is_used = any(variant.name in node.variants for node in graph)
            spec = Spec(variants=(variant,))
            known = (
                canonical_variants(spec, r, lenient=True).variants for r in repository.readable()
            )
            if not (is_used or any(known)):
                yield f"{place.short}: no package has the variant {variant}"
