"""Repairs what `verify` finds. Every package keeps its hash and its prefix."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hpcstack.context import Context
from hpcstack.environments.manifest.model import load_environment
from hpcstack.environments.manifest.overrides import read_overrides
from hpcstack.environments.state.generations import GenerationFolder, installed_generations
from hpcstack.environments.state.restore import restore_generation
from hpcstack.installer.options import InstallOptions
from hpcstack.installer.pipeline import install
from hpcstack.installer.reporter import Reporter
from hpcstack.maintenance.rebuild_graph import RebuildSource
from hpcstack.maintenance.verify import Scope, VerifyResult, verify_scope
from hpcstack.recipes.overrides import Override
from hpcstack.spec.node import Node
from hpcstack.store.backups import move_to_backups
from hpcstack.store.damage import MissingPackage, closure_of
from hpcstack.store.file_list import added_files, changed_files
from hpcstack.store.permissions import apply_permissions, writing_to_root
from hpcstack.store.rebuild import save_changed_files
from hpcstack.support.errors import HpcstackError


@dataclass(frozen=True, slots=True)
class RepairResult:
    """What `repair` did, or would do.

    `rebuilt` are the packages that are built or unpacked again. `restored` are the packages,
    environments and indexes that need no build. `remaining` is what `repair` cannot fix.
    """

    rebuilt: tuple[Node, ...] = ()
    restored: tuple[str, ...] = ()
    remaining: tuple[VerifyResult, ...] = ()


class _Plan(NamedTuple):
    source: RebuildSource
    rebuild: tuple[Node, ...]
    restore: tuple[Node, ...]
    entries: tuple[GenerationFolder, ...]
    beyond_repair: tuple[VerifyResult, ...]


def repair_scope(scope: Scope, context: Context, options: InstallOptions) -> RepairResult:
    plan = _plan(scope, context)
    restored = (*(f"{n.label}/{n.hash}" for n in plan.restore), *map(_label, plan.entries))
    if options.dry_run or not (plan.rebuild or restored):
        if plan.rebuild:
            install(plan.source, context, options)
        return RepairResult(plan.rebuild, restored, plan.beyond_repair)
    rebuilt = plan.rebuild
    with writing_to_root(context.settings):
        while in_the_way := _apply_until_blocked(plan, scope, context, options):
            saved = move_to_backups(in_the_way, context.store.root)
            options.reporter.note(f"{in_the_way} must be a file, so the folder is moved to {saved}")
            plan = _plan(scope, context)
    remaining = tuple(each for each in verify_scope(scope, context) if each.problems)
    return RepairResult(rebuilt, restored, remaining)


def _plan(scope: Scope, context: Context) -> _Plan:
    store, closure = context.store, closure_of(context.store, scope.names)
    results = list(verify_scope(scope, context))
    needs = {each.prefix: each.remedies for each in results}
    intact = [each.node for each in closure.missing if _has_only_lost_its_receipt(each, context)]
    nodes = [each for each in closure.nodes if each.platform in ("", context.host.platform)]
    others = [node for node in nodes if node not in intact]
    damaged = [node for node in others if "rebuild" in needs.get(store.prefix(node), ())]
    touched = [n for n in others if "restore" in needs.get(store.prefix(n), ())]
    source = RebuildSource(damaged, closure, _overrides(context), context)
    rebuild = tuple(node for node in damaged if node.hash in source.rebuild)
    restore = (*(node for node in touched if node not in damaged), *intact)
    entries = tuple(each for each in scope.entries if "restore" in needs.get(each.folder, ()))
    planned = {*map(store.prefix, (*rebuild, *restore)), *(each.folder for each in entries)}
    beyond_repair = tuple(
        each
        for each in results
        if each.remedies - {"rebuild", "restore"} or (each.problems and each.prefix not in planned)
    )
    return _Plan(source, rebuild, restore, entries, beyond_repair)


def _apply_until_blocked(
    plan: _Plan, scope: Scope, context: Context, options: InstallOptions
) -> Path | None:
    """Returns a folder in the root that stands where a file must be written, if there is one."""
    try:
        _apply(plan, scope, context, options)
    except IsADirectoryError as error:
        if (path := Path(error.filename)).is_dir() and path.is_relative_to(context.store.root):
            return path
        raise
    return None


def _apply(plan: _Plan, scope: Scope, context: Context, options: InstallOptions) -> None:
    for node in plan.restore:
        _restore_package(node, context, options.reporter)
    if plan.rebuild:
        install(plan.source, context, options)
    # A module file is written only when all the packages that it loads are complete.
    for result in verify_scope(scope._replace(entries=()), context, deep=False):
        if result.node and result.node.platform == context.host.platform:
            _write_module(result.node, context, rewrite="restore" in result.remedies)
    # Some damage of an environment shows only when its packages are back.
    for entry in scope.entries:
        restore_generation(entry, context, options.reporter)
    context.site_modules.update()


def _label(entry: GenerationFolder) -> str:
    state = entry.last_known_state()
    return f"the environment {state.module if state else entry.folder.name}"


def _has_only_lost_its_receipt(package: MissingPackage, context: Context) -> bool:
    with contextlib.suppress(OSError, HpcstackError):
        return bool(package.backup) and not changed_files(context.store.prefix(package.node))
    return False


def _overrides(context: Context) -> dict[str, Override]:
    """Collects the manifests' own sources, because a receipt has their URLs without logins."""
    found: dict[str, Override] = {}
    for _, state in installed_generations(context.store.root, context.host.platform):
        with contextlib.suppress(HpcstackError):
            manifest = load_environment(state.path, context.settings)
            found |= read_overrides(manifest.overrides, context.repository, manifest.files)
    return found


def _restore_package(node: Node, context: Context, reporter: Reporter) -> None:
    store, prefix = context.store, context.store.prefix(node)
    if not store.is_writable(node):
        return
    with context.leases.hold(node.slug):
        if not store.receipt(node) and (backup := store.backups.read(node.slug)):
            store.commit(backup)
        if saved := save_changed_files(prefix, prefix, store.root):
            reporter.note(f"the files that were added to {node.label} are moved to {saved}")
        for path in added_files(prefix, prefix):
            path.unlink()
        apply_permissions(prefix, context.settings)


def _write_module(node: Node, context: Context, *, rewrite: bool) -> None:
    """Rewrites a damaged module, and the copy of the receipt."""
    store, modules = context.store, context.modules
    if not store.is_in_use(node) or (not rewrite and store.backups.read(node.slug)):
        return
    with context.leases.hold(node.slug):
        if (receipt := store.receipt(node)) and not closure_of(store, {node.hash: ""}).missing:
            states = installed_generations(store.root, node.platform)
            is_root = receipt.explicit or any(node.hash in state.roots for _, state in states)
            modules.write(store.graph([node]), node, explicit=is_root or modules.is_listed(node))
            store.backups.write(receipt)
