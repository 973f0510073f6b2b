"""Manages the tree of module files."""

from pathlib import Path

from hpcstack.api.arguments import Specs
from hpcstack.api.store_queries import Lookup, everything
from hpcstack.context import Context, create_context
from hpcstack.environments.state.switch import refresh_generations
from hpcstack.installer.plan import plan_for
from hpcstack.installer.refresh import refresh_installed
from hpcstack.installer.reporter import Reporter
from hpcstack.settings import Settings
from hpcstack.spec.node import HASHED_DEPS, Node
from hpcstack.spec.version import Version
from hpcstack.store.damage import Closure
from hpcstack.store.permissions import writing_to_root
from hpcstack.support.errors import Damaged


def module_folder(
    format: str = "tcl", *, site: bool = False, settings: Settings | None = None
) -> Path:
    """Returns the folder to pass to `module use`. `format` is tcl or lua.

    With `site`, it is the folder of the tree that the `[modules]` settings describe.
    """
    context = create_context(settings or Settings.load())
    if not site:
        return context.modules.folder(format)
    folder = context.site_modules.folder(format)
    if not context.site_modules.is_current:
        with writing_to_root(context.settings):
            context.site_modules.update()
    return folder


def set_default_module(spec: Specs, *, settings: Settings | None = None) -> Node:
    """Points the module alias NAME/VERSION at the one installed package that matches `spec`."""
    context = create_context(settings or Settings.load())
    node, modules = Lookup(context).one(spec).node, context.modules
    use_upstream(spec, context)
    with writing_to_root(context.settings):
        with context.leases.hold(node.slug):
            if context.store.receipt(node):
                modules.write(Lookup(context).graph(spec), node, explicit=True)
            modules.set_default(node)
        context.site_modules.update()
    return node


def use_upstream(spec: Specs, context: Context) -> None:
    """Gives an upstream's package its module files in this root, as an install of it would."""
    if not context.store.is_in_use(Lookup(context).one(spec).node):
        with writing_to_root(context.settings), context.leases.usage():
            plan = plan_for(Lookup(context).graph(spec), context.store)
            refresh_installed(plan, context.store, context.leases, context.modules, explicit=True)


def refresh_modules(
    *, settings: Settings | None = None, reporter: Reporter | None = None
) -> list[Node]:
    """Rewrites this platform's module files and job scripts, and removes stale module files."""
    context = create_context(settings or Settings.load())
    store, modules, platform = context.store, context.modules, context.host.platform

    with writing_to_root(context.settings), context.leases.usage():
        modules.remove_all_except(everything(store).nodes)
        # Read again: a running install may have added a package whose module was just cleared.
        closure = everything(store)
        receipts = [each for each in closure.receipts if each.node.platform == platform]
        missing = [each for each in closure.missing if each.node.platform in ("", platform)]
        damage = Closure(receipts, missing).lost_files(store)
        graph, broken = store.graph(each.node for each in receipts), set(damage)
        for node in graph:
            if any(edge.hash in broken for edge in node.edges(HASHED_DEPS)):
                broken.add(node.hash)
        # The module of a damaged package would lack variables, so the old one stays.
        for receipt in sorted(receipts, key=lambda each: each.installed_at):
            if receipt.node.hash not in broken:
                shown = receipt.explicit or modules.is_listed(receipt.node)
                modules.write(graph, receipt.node, explicit=shown)
                store.backups.write(receipt)
        context.site_modules.update(rewrite=True)
        problems = [text for texts in damage.values() for text in texts]
        problems += refresh_generations(context, reporter or Reporter())
    if problems:
        raise Damaged("some modules were not rewritten, because the store", problems)
    return sorted(graph.roots, key=lambda node: (node.name, Version(node.version), node.hash))
