"""Decides which locked choices the resolver prefers when it resolves a matrix entry again."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from hpcstack.environments.lock.inputs import changed_keys
from hpcstack.environments.lock.lockfile import LockInputs
from hpcstack.fetch.availability import Availability
from hpcstack.recipes.repository import Repository
from hpcstack.resolver.request import LockedPreference, Request
from hpcstack.settings.packages import ALL
from hpcstack.spec.accelerators import ARCH_VARIANTS, INHERITED_SWITCHES
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import ALL_DEPS
from hpcstack.spec.parser import parse_condition, parse_spec
from hpcstack.spec.spec import Spec
from hpcstack.spec.variants import BINARY
from hpcstack.spec.version import Version
from hpcstack.support.errors import HpcstackError


class Unlocked(NamedTuple):
    """The locked choices that the resolver must make again."""

    packages: Collection[str] = ()
    # Pairs of a package and a variant. The package "" stands for all packages.
    variants: Collection[tuple[str, str]] = ()
    compilers: bool = False
    unreachable_sources: bool = False


def unlocked_by(
    old: LockInputs, new: LockInputs, updated: Collection[str], repository: Repository
) -> Unlocked:
    """Returns the choices that a change of the manifest, or an update of packages, affects."""
    changed = _requested_variants(old, repository) ^ _requested_variants(new, repository)
    # Dependencies inherit these variants, so a change on one package affects all packages.
    inherited = (*ARCH_VARIANTS, *INHERITED_SWITCHES)
    keys = changed_keys(old.settings, new.settings)
    tables = [key.removeprefix("packages.") for key in keys if key.startswith("packages.")]
    return Unlocked(
        packages={
            *updated,
            *changed_keys(old.overrides, new.overrides),
            *map(repository.own_name, tables),
        },
        variants={("" if name in inherited else package, name) for package, name, _ in changed},
        compilers=_requested_compilers(old) != _requested_compilers(new),
    )


def prefer_locked(
    request: Request,
    locked: Graph,
    unlocked: Unlocked,
    repository: Repository,
    availability: Availability,
) -> Request:
    """Returns the request with a preference for each choice in `locked` that is not unlocked."""
    preferred = {}
    # A package of the environment comes last, so it wins over a compiler's dependency of that name.
    for node in [*locked, *locked.closure(locked.roots, ALL_DEPS - {"compiler"})]:
        if not {node.name, ALL, *node.facts.provides}.isdisjoint(unlocked.packages):
            continue
        changed = {name for package, name in unlocked.variants if package in ("", node.name)}
        variants = frozenset(() if node.external else node.variants.keys() - changed)
        compiler = None if unlocked.compilers else locked.compiler(node)
        choice = LockedPreference(node, variants, compiler.hash if compiler else "")
        if unlocked.unreachable_sources and not availability.has_sources_of(node):
            choice = _without_source(choice, repository, availability)
        preferred[node.name] = choice
    built = (node for node in locked if node.name in preferred and not node.external)
    kept = tuple(node for node in built if preferred[node.name].node.source == node.source)
    return replace(request, preferences=preferred, locked_nodes=kept)


def _without_source(
    preferred: LockedPreference, repository: Repository, availability: Availability
) -> LockedPreference:
    """Prefers a reachable source of the same version. If there is none, keeps only the variants."""
    node, recipe = preferred.node, repository.find(preferred.node.name)
    releases = [r for r in recipe.releases if r.version == Version(node.version)] if recipe else []
    for option in (source for release in releases for source in release.sources):
        is_alike = node.source and option.binary == node.source.binary
        if (
            node.source
            and is_alike
            and all(map(availability.is_reachable, option.required_artifacts))
        ):
            source = structs.replace(node.source, artifacts=(option.main,))
            return structs.replace(preferred, node=structs.replace(node, source=source))
    return structs.replace(
        preferred, node=structs.replace(node, source=None), variants=preferred.variants - {BINARY}
    )


def _requested_compilers(asked: LockInputs) -> tuple[object, ...]:
    named = sorted(f"{spec.name} {spec.compiler}" for spec in _all_specs(asked) if spec.compiler)
    rules = {key: text for key, text in asked.settings.items() if "%" in text}
    return asked.compiler, asked.settings.get("compiler"), named, rules


def _requested_variants(asked: LockInputs, repository: Repository) -> set[tuple[str, str, str]]:
    """Returns the package, the name and the text of each variant that the manifest sets."""
    specs = [Spec(variants=parse_condition(text).variants) for text in asked.variants]
    for spec in _all_specs(asked):
        with contextlib.suppress(HpcstackError):
            specs.append(repository.canonical(replace(spec, dependencies=())))
    return {(spec.name, each.name, str(each)) for spec in specs for each in spec.variants}


def _all_specs(asked: LockInputs) -> Iterator[Spec]:
    """Yields the specs and their `^` dependencies, and skips a spec that cannot be parsed."""
    for text in asked.specs:
        with contextlib.suppress(HpcstackError):
            yield from parse_spec(text).walk()
