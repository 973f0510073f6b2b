"""Suggests the commands that change a lockfile or a manifest after an install has failed."""

import contextlib
from functools import partial

from hpcstack.environments.lock.locked_graph import LockfileSource
from hpcstack.environments.lock.locker import Locker, LockPolicy
from hpcstack.environments.lock.warnings import edit_command
from hpcstack.environments.python.provided_packages import BUILT_PREFIX
from hpcstack.installer import suggestions
from hpcstack.installer.fetch_sources import SourcesUnreachable
from hpcstack.installer.reporter import Reporter
from hpcstack.resolver.finalize_nodes import matching_locked_node
from hpcstack.spec.node import Node
from hpcstack.support.errors import HpcstackError


def suggest_commands(error: HpcstackError, source: LockfileSource) -> None:
    """Adds the commands that switch to a reachable source, a changed recipe or a proven source."""
    # The locked specs may no longer resolve with the current recipes.
    with contextlib.suppress(HpcstackError):
        if isinstance(error, SourcesUnreachable):
            _suggest_reachable(error, source)
        else:
            _suggest_for_build(error, source)


def _suggest_reachable(error: SourcesUnreachable, source: LockfileSource) -> None:
    locker, context = source.locker, source.locker.context
    if locker.lockfile.platforms and not locker.policy.relock:
        error.hint = (
            "the lockfile pins these sources. Provide them with --mirror, update all packages with "
            "'hpcstack env lock --update', or replace only the unreachable sources:"
        )
        error.commands = [f"{locker.locator.install_command} --relock"]
    elif (entry_name := _entry_with(error.nodes, source)) is not None:
        request = locker.request(entry_name)
        edit = partial(edit_command, locker.locator.on(entry_name), request, context.inputs)
        suggestions.suggest_reachable(error, request, context, edit)


def _suggest_for_build(error: HpcstackError, source: LockfileSource) -> None:
    locker, context, locator = source.locker, source.locker.context, source.locker.locator
    # An entry of the pip list has no recipe of its own, and no other source.
    failed = [n for n in suggestions.failed_nodes(error) if not n.name.startswith(BUILT_PREFIX)]
    if (entry_name := _entry_with(failed, source)) is None:
        return
    update = f"hpcstack env lock {locator.quoted} --update"
    if changed := _with_changed_recipe(failed, entry_name, locker):
        error.add_hint(
            f"The lockfile has an earlier recipe of {_names(changed)}. To use the current one:"
        )
        error.commands = [f"{update} {_names(changed)}", locator.install_command]
        return
    unproven, request = suggestions.unproven(failed), locker.request(entry_name)
    if unproven and (near := suggestions.nearest_proven(unproven, request, context)):
        commands = [f"{update} {_names(unproven)} --prefer-proven"]
        commands.append(f"{locator.install_command} --relock")
        if near.is_changed:
            target = locator.on(entry_name)
            commands.insert(0, edit_command(target, request, context.inputs, near.specs))
        suggestions.suggest_proven(error, unproven, commands)


def _with_changed_recipe(failed: list[Node], entry_name: str, locker: Locker) -> list[Node]:
    """Returns the packages for which an update makes the same choices, but gives other steps."""
    policy = LockPolicy(update=[node.name for node in failed], pin_wheels=False)
    try:
        updated = Locker(locker.environment, locker.context, policy, Reporter()).resolve(entry_name)
    except HpcstackError:
        # A proven source may still help.
        return []
    pairs = ((node, matching_locked_node(node, updated.graph)) for node in failed)
    return [node for node, current in pairs if current and _steps(current) != _steps(node)]


def _steps(node: Node) -> tuple[object, ...]:
    return node.source and node.source.prepare, node.patches, node.build, node.checks, node.files


def _entry_with(nodes: list[Node], source: LockfileSource) -> str | None:
    entries = source.entries.items()
    return next((name for name, e in entries if any(n.hash in e.graph for n in nodes)), None)


def _names(nodes: list[Node]) -> str:
    return " ".join(dict.fromkeys(node.name for node in nodes))
