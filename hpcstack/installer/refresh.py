"""Updates the module files and the receipts of packages that are already installed."""

from collections.abc import Iterator

from msgspec.structs import replace

from hpcstack.activation.module_tree import ModuleTree
from hpcstack.installer.plan import Plan, Task
from hpcstack.store.lease import Leases
from hpcstack.store.receipt import Receipt
from hpcstack.store.store import Store


def refresh_installed(
    plan: Plan, store: Store, leases: Leases, modules: ModuleTree, explicit: bool
) -> None:
    """Updates installed packages that are now requested by name, or whose unhashed data changed.

    An upstream's package gets its link and its module files in this root.
    """
    for task, is_root in needing_refresh(plan, store, modules, explicit):
        with leases.hold(task.node.slug):
            if receipt := store.receipt(task.node):
                receipt = _updated(task, receipt, explicit and is_root)
                store.commit(receipt)
                shown = is_root or modules.is_listed(task.node)
                modules.write(store.graph([task.node]), receipt.node, explicit=shown)
                store.backups.write(receipt)


def needing_refresh(
    plan: Plan, store: Store, modules: ModuleTree, explicit: bool
) -> Iterator[tuple[Task, bool]]:
    """Yields each task whose receipt or module files are out of date, and whether it is a root."""
    roots = {root.hash for root in plan.graph.roots}
    for task in plan.tasks:
        node, is_root = task.node, task.node.hash in roots
        if task.receipt and not store.is_in_use(node):
            yield task, is_root
        elif task.receipt:
            is_current = task.receipt == _updated(task, task.receipt, explicit and is_root)
            is_shown = not is_root or modules.is_listed(node) or modules.is_in_development(node)
            has_modules = modules.is_written(node) and is_shown
            if not (is_current and has_modules):
                yield task, is_root


def _updated(task: Task, receipt: Receipt, explicit: bool) -> Receipt:
    if task.upstream:
        return replace(receipt, explicit=receipt.explicit or explicit)
    node, source = task.node, receipt.node.source
    if source and node.source:
        source = replace(source, proven=node.source.proven)
    kept = replace(receipt.node, env=node.env, facts=node.facts, fixes=node.fixes, source=source)
    if task.action != "check":
        kept = replace(kept, checks=node.checks, files=node.files)
        receipt = receipt if node.checks else replace(receipt, checks=())
    return replace(receipt, node=kept, explicit=receipt.explicit or explicit)
