"""Lists installed packages."""

import warnings
from pathlib import Path

from hpcstack.api.arguments import Specs, as_specs, require_either
from hpcstack.api.store_queries import Lookup, everything
from hpcstack.context import Context, create_context
from hpcstack.environments.state.generations import installed_folder
from hpcstack.settings import Settings
from hpcstack.spec.node import Node
from hpcstack.spec.spec import Spec
from hpcstack.spec.version import Version
from hpcstack.store.damage import closure_of
from hpcstack.store.receipt import Receipt


class DamageWarning(UserWarning):
    """`find` has left out a package, because its receipt or its prefix is lost."""


def find(
    specs: Specs | None = None,
    *,
    environment: str | Path | None = None,
    settings: Settings | None = None,
) -> list[Receipt]:
    """Returns the receipts for the specs, the environment, or the whole store. Omits externals.

    For each package that is lost, it issues a `DamageWarning`.
    """
    receipts, damage = find_with_damage(
        specs, environment, create_context(settings or Settings.load())
    )
    for text in damage.values():
        warnings.warn(text, DamageWarning, stacklevel=2)
    return receipts


def declared_externals(
    specs: Specs | None = None, *, settings: Settings | None = None
) -> list[Node]:
    """Returns the usable declared externals that match the specs, or all of them."""
    return externals_for(specs, create_context(settings or Settings.load()))


def externals_for(specs: Specs | None, context: Context) -> list[Node]:
    wanted = [Spec()] if specs is None else as_specs(specs)
    nodes = {node.hash: node for spec in wanted for node in Lookup(context).externals(spec)}
    return sorted(nodes.values(), key=lambda node: (node.name, Version(node.version), node.hash))


def find_with_damage(
    specs: Specs | None, environment: str | Path | None, context: Context
) -> tuple[list[Receipt], dict[str, str]]:
    """Also returns a message for each lost package by its hash, and for each lost record."""
    lookup, store = Lookup(context), context.store
    damage: dict[str, str] = {}
    if environment:
        require_either(specs, environment)
        names: dict[str, str] = {}
        for locator in lookup.entries(environment):
            entry = installed_folder(locator, context.host.platform)
            names |= state.package_names if (state := entry.last_known_state()) else {}
            damage |= {locator.label: problem} if (problem := entry.record_problem()) else {}
        receipts, missing = closure_of(store, names)
        receipts.sort(key=lambda r: (r.node.name, Version(r.node.version), r.node.hash))
    elif specs is None:
        receipts, missing = everything(store, ordered=False)
    else:
        wanted = as_specs(specs)
        receipts = list({r.node.hash: r for spec in wanted for r in lookup.matching(spec)}.values())
        missing = closure_of(store, {r.node.hash: r.node.name for r in receipts}, receipts).missing
        missing += [each for spec in wanted for each in lookup.lost(spec)]
    return receipts, damage | {each.node.hash: str(each) for each in missing}
