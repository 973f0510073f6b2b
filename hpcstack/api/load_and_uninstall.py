"""Locates, loads and uninstalls installed packages."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from hpcstack.activation.package_changes import stack_changes
from hpcstack.api.arguments import Specs, as_specs, one_spec
from hpcstack.api.modules import use_upstream
from hpcstack.api.store_queries import Lookup
from hpcstack.build.dev_environment import development_changes
from hpcstack.context import Context, create_context
from hpcstack.installer.reporter import Reporter
from hpcstack.installer.site_warnings import mixed_externals
from hpcstack.maintenance.uninstall import uninstall_nodes
from hpcstack.settings import Settings
from hpcstack.spec.node import Node
from hpcstack.spec.variable_edits import apply_changes
from hpcstack.store.permissions import writing_to_root


def location(spec: Specs, *, settings: Settings | None = None) -> Path:
    """Returns the prefix of the one installed package, or else external, that matches `spec`."""
    context = create_context(settings or Settings.load())
    lookup = Lookup(context)
    if external := lookup.one_external(one_spec(spec)):
        return context.store.prefix(context.host.with_modules(external))
    return context.store.prefix(lookup.one(spec).node)


def module_file(spec: Specs, format: str = "sh", *, settings: Settings | None = None) -> Path:
    """Returns the path of a package's module file. `format` is sh, csh, fish, tcl or lua."""
    context = create_context(settings or Settings.load())
    use_upstream(spec, context)
    graph, modules = Lookup(context).graph(spec), context.modules
    [node] = graph.roots
    if any(modules.problems(graph, node)) or not modules.is_written(node):
        with writing_to_root(context.settings), context.leases.usage():
            receipt, graph = Lookup(context).one(spec), Lookup(context).graph(spec, files=True)
            modules.write(graph, node, explicit=receipt.explicit or modules.is_listed(node))
    return modules.file(node, format)


def loaded(
    specs: Specs,
    *,
    settings: Settings | None = None,
    environ: Mapping[str, str] | None = None,
    dev: bool = False,
    reporter: Reporter | None = None,
) -> dict[str, str]:
    """Returns `environ` (default: os.environ) with packages loaded. `dev` adds their compilers."""
    context = create_context(settings or Settings.load())
    graph = Lookup(context).loadable(specs)
    if reporter and len(graph.roots) > 1:
        for text in mixed_externals(graph, graph.roots):
            reporter.warning(text)
    changes = stack_changes(context.store, graph, graph.roots, context.settings)
    if dev:
        with writing_to_root(context.settings):
            changes += development_changes(context.store, graph)
    return apply_changes(changes, os.environ if environ is None else environ)


def nodes_to_uninstall(
    specs: Specs, context: Context, *, dependents: bool = False, all_matches: bool = False
) -> list[Node]:
    nodes: list[Node] = []
    lookup, store = Lookup(context), context.store
    for spec in as_specs(specs):
        lost = lookup.lost(spec)
        if lost and (spec.hash or not lookup.matching(spec)):
            here = context.host.platform
            nodes += [replace(each.node, platform=each.node.platform or here) for each in lost]
        elif all_matches:
            nodes += [each.node for each in lookup.require(spec, any_platform=True)]
        else:
            nodes.append(lookup.one(spec, any_platform=True).node)
    unique = list({node.hash: node for node in nodes}.values())
    return store.with_dependents(unique) if dependents else unique


def uninstall(
    specs: Specs,
    *,
    settings: Settings | None = None,
    dependents: bool = False,
    reporter: Reporter | None = None,
) -> list[Node]:
    """Removes packages, and optionally their dependents. It refuses to break anything else."""
    context = create_context(settings or Settings.load())
    nodes = nodes_to_uninstall(specs, context, dependents=dependents)
    uninstall_nodes(nodes, context.settings, context.store, context.leases, reporter or Reporter())
    return nodes
