"""Installs an environment from its lockfile, and first updates the lockfile if necessary."""

from collections.abc import Mapping
from itertools import product

from msgspec.structs import replace

from hpcstack.build.stage import DEVELOP_STAGES, stage_candidates
from hpcstack.environments.lock.locked_graph import LockfileSource
from hpcstack.environments.lock.locker import Locker
from hpcstack.environments.lock.warnings import broken_externals, lock_warnings
from hpcstack.environments.state.generations import installed_entries
from hpcstack.environments.state.switch import switch_generation, uninstall_entry
from hpcstack.environments.suggestions import suggest_commands
from hpcstack.fetch.fetched import Fetched
from hpcstack.installer.options import InstallOptions
from hpcstack.installer.pipeline import prepare_install
from hpcstack.installer.plan import Plan
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import HASHED_DEPS
from hpcstack.spec.source import Artifact
from hpcstack.support.errors import HpcstackError
from hpcstack.support.files import remove_tree


def install_locked(locker: Locker, options: InstallOptions, *, clean: bool = False) -> Plan:
    """With `clean`, the packages in development are built again from an empty stage."""
    options = replace(options, explicit=False, environment=str(locker.locator))
    source = LockfileSource(locker)
    _check_entries(source, options)
    developed = [node for node in source.graph() if node.developed_in] if clean else []
    source.rebuild = frozenset(node.hash for node in developed)
    try:
        with prepare_install(source, locker.context, options) as install:
            if options.dry_run:
                install.execute()
                return install.plan
            # Write now: all sources have been downloaded, and no build has failed yet.
            source.write_lockfile()
            wheels = source.fetch_wheels()
            for stages, node in product(stage_candidates(locker.context.settings), developed):
                with locker.context.leases.hold(node.slug):
                    remove_tree(stages / DEVELOP_STAGES / node.slug)
            install.execute()
            _switch_generations(source, wheels)
            return install.plan
    except HpcstackError as error:
        suggest_commands(error, source)
        raise


def _check_entries(source: LockfileSource, options: InstallOptions) -> None:
    """Reports warnings about the lockfile. A broken external is an error, except in a dry run."""
    environment, context = source.locker.environment, source.locker.context
    graphs = [each.graph for each in source.entries.values()]
    for text in lock_warnings(environment, graphs, context.repository, context.host):
        options.reporter.note(text)
    broken = broken_externals(Graph.union(graphs), context.repository, context.store)
    for text in dict.fromkeys(broken):
        if not options.dry_run:
            hint = "restore the external, or declare its new prefix and lock with --update NAME"
            raise HpcstackError(text, hint=hint, code="broken-external")
        options.reporter.note(text)


def _switch_generations(
    source: LockfileSource, wheels: Mapping[str, Mapping[Artifact, Fetched]]
) -> None:
    environment, context = source.locker.environment, source.locker.context
    reporter = source.locker.reporter
    with context.leases.usage(lambda holder: reporter.waiting(None, str(holder))):
        for entry_name, entry in source.entries.items():
            needed = entry.graph.closure(entry.graph.roots, HASHED_DEPS)
            if missing := [n for n in needed if not (n.external or context.store.receipt(n))]:
                problem = f"another process removed {missing[0].label} during this install"
                raise HpcstackError(problem, hint="run the command again", code="concurrent-change")
            fetched = wheels[entry_name]
            switch_generation(environment, entry_name, entry.graph, fetched, context, reporter)
        for entry_name, folder in installed_entries(
            environment.locator, context.host.platform
        ).items():
            if entry_name not in environment.matrix:
                uninstall_entry(folder, context.modules)
