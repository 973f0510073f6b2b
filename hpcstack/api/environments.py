"""Locks, installs and uninstalls environments."""

from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from hpcstack.api.arguments import as_names
from hpcstack.context import create_context
from hpcstack.environments.install import install_locked
from hpcstack.environments.locator import locate
from hpcstack.environments.lock.locked_graph import LockfileSource
from hpcstack.environments.lock.locker import LockEntry, Locker, LockPolicy
from hpcstack.environments.lock.warnings import flipped_variants, lock_warnings
from hpcstack.environments.manifest.model import load_environment
from hpcstack.environments.state.generations import installed_entries
from hpcstack.environments.state.switch import uninstall_entry
from hpcstack.host.profile import Profile
from hpcstack.installer.defects import defect_warnings, defects_in, replace_command
from hpcstack.installer.options import InstallOptions
from hpcstack.installer.plan import Plan
from hpcstack.installer.reporter import Reporter
from hpcstack.installer.site_warnings import site_warnings
from hpcstack.installer.warnings import dropped_default_variants
from hpcstack.settings import Settings
from hpcstack.spec.graph import Graph
from hpcstack.store.disk_reserve import with_disk_reserve
from hpcstack.store.permissions import writing_to_root
from hpcstack.support.errors import UsageError


def open_locker(
    name: str | Path,
    settings: Settings | None = None,
    profile: Profile | None = None,
    policy: LockPolicy | None = None,
    reporter: Reporter | None = None,
) -> Locker:
    environment = load_environment(name, settings or Settings.load())
    context = create_context(environment.settings, profile)
    return Locker(environment, context, policy or LockPolicy(), reporter or Reporter())


def environment_source(locker: Locker) -> LockfileSource:
    """Returns the source of an install's graph. It pins no wheels and writes nothing."""
    locker.policy = replace(locker.policy, pin_wheels=False)
    return LockfileSource(locker)


def environment_graph(locker: Locker) -> Graph:
    return environment_source(locker).graph()


def update_lockfile(locker: Locker) -> dict[str, LockEntry]:
    """Locks the selected matrix entries, writes the lockfile, and reports any warnings."""
    context, reporter = locker.context, locker.reporter
    repository, host = context.repository, context.host
    with writing_to_root(context.settings):
        entries = locker.entries()
    if backup := locker.write(entries):
        reporter.note(f"the old lockfile could not be read, so it was renamed to {backup}")
    graphs = [each.graph for each in entries.values()]
    for text in lock_warnings(locker.environment, graphs, repository, host):
        reporter.note(text)
    notes: list[str] = []
    for name, graph in zip(entries, graphs, strict=True):
        requests = [locker.request(name)]
        notes += dropped_default_variants(graph, graph, requests, repository, host)
        if locker.policy.update is not None and (before := locker.locked(name)):
            notes += flipped_variants(before.graph, graph)
        for text in site_warnings(graph, requests, context.inputs):
            reporter.warning(text)
    found = (
        n for graph in graphs for n in graph if n.is_compiler and n.external and n.external.found
    )
    if host.is_foreign and (compiler := next(found, None)):
        notes.append(
            f"the lockfile assumes that the profile's node has {compiler.label} too; if it has "
            f"another compiler, run 'env lock' there with --update {compiler.name}"
        )
    notes += repository.warnings(node.name for graph in graphs for node in graph)
    for text in dict.fromkeys(notes):
        reporter.note(text)
    defects = (each for graph in graphs for each in defects_in(graph, context.inputs))
    command = replace_command(environment=str(locker.locator))
    for text in defect_warnings(defects, lambda node: [command]):
        reporter.warning(text)
    return entries


def lock_environment(
    name: str | Path,
    *,
    update: bool | str | Collection[str] = False,
    settings: Settings | None = None,
    profile: Profile | None = None,
    reporter: Reporter | None = None,
) -> dict[str, Graph]:
    """Writes the lockfile, and returns the graph of each matrix entry ("" if there is no matrix).

    `update` resolves the named packages again, or all packages if it is True.
    """
    names = () if update is True else as_names(update) if update else None
    entries = update_lockfile(open_locker(name, settings, profile, LockPolicy(names), reporter))
    return {key: each.graph for key, each in entries.items()}


def install_environment(
    name: str | Path,
    *,
    settings: Settings | None = None,
    profile: Profile | None = None,
    frozen: bool = False,
    relock: bool = False,
    dry_run: bool = False,
    keep_going: bool = False,
    refresh: bool = False,
    slurm: bool = False,
    clean: bool = False,
    reporter: Reporter | None = None,
) -> Plan:
    """Locks an environment if needed, installs it, and switches to the new generation."""
    if frozen and relock:
        raise UsageError("--frozen and --relock contradict each other", hint="use only one of them")
    locker = open_locker(name, settings, profile, LockPolicy(None, frozen, relock), reporter)
    if refresh:
        locker.context.availability.clear_failures(dry_run=dry_run)
    options = InstallOptions(dry_run, keep_going, locker.reporter, slurm)
    return install_locked(locker, options, clean=clean)


def uninstall_environment(name: str | Path, *, settings: Settings | None = None) -> list[str]:
    """Uninstalls an environment and returns its matrix entries. `gc` frees the packages."""
    context = create_context(settings or Settings.load())
    locator = locate(name, context.settings.root)

    def uninstall() -> list[str]:
        with context.leases.usage():
            folders = installed_entries(locator, context.host.platform)
            entries = [entry for entry in folders if locator.entry_name in ("", entry)]
            for entry in entries:
                uninstall_entry(folders[entry], context.modules)
        return entries

    with writing_to_root(context.settings):
        return with_disk_reserve(context.settings.root, uninstall)
