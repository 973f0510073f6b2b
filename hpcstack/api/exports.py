"""Exports an environment as a container recipe, a CI pipeline or an SBOM."""

import shutil
from functools import cache
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from hpcstack import __version__
from hpcstack.api.environments import open_locker, update_lockfile
from hpcstack.environments.lock.locker import LockEntry, Locker
from hpcstack.environments.manifest.schema import image_name
from hpcstack.environments.state.generations import GenerationFolder, current_generation
from hpcstack.export.assumed_externals import AssumedExternalsHost
from hpcstack.export.build_requirements import BuildRequirements
from hpcstack.export.bundle import Bundle, write_bundle
from hpcstack.export.containers import DEFAULT_BASE, Image
from hpcstack.export.gitlab import gitlab_pipeline
from hpcstack.export.in_container import adapt, gather_runtime
from hpcstack.export.sbom import FROM_LOCKFILE, bill_of_materials
from hpcstack.export.self_install import SelfInstallSource
from hpcstack.host.profile import Profile
from hpcstack.installer.reporter import Reporter
from hpcstack.settings import Settings
from hpcstack.spec.graph import Graph
from hpcstack.support.errors import HpcstackError, UsageError
from hpcstack.support.files import write_atomically
from hpcstack.support.paths import absolute


def export_container(
    name: str | Path,
    kind: Literal["dockerfile", "apptainer"] = "dockerfile",
    *,
    context: Path | str = ".",
    base: str = "",
    wheel: Path | str | None = None,
    git: str = "",
    lock: bool = True,
    settings: Settings | None = None,
    profile: Profile | None = None,
    reporter: Reporter | None = None,
) -> str:
    """Returns a container recipe, and writes the files it needs to `context`/hpcstack-export."""
    if kind not in ("dockerfile", "apptainer"):
        raise UsageError(f"unknown container kind {kind!r}", hint="choose dockerfile or apptainer")
    locker = _locker(name, settings, profile, reporter)
    locator = locker.locator
    options = dict[str, Any](locker.environment.export.get("container", {}))
    if not locator.entry_name and "" not in locker.environment.matrix:
        raise HpcstackError(
            f"{locator.name} is a matrix, but an image holds only one matrix entry",
            hint=f"name one: {', '.join(str(locator.on(n)) for n in locker.environment.matrix)}",
            code="ambiguous",
        )
    try:
        base = image_name(base or options.get("base", DEFAULT_BASE))
    except ValueError as error:
        raise UsageError(str(error)) from error
    requirements, bundle = _prepare(locker, context, wheel, git, lock=lock, in_checkout=False)
    locker.reporter.note(f"wrote {Path(context, bundle.folder)}; keep it in the build context")
    image = Image(requirements, bundle, locator.entry_name, base, options.get("packages", ()))
    return image.apptainer() if kind == "apptainer" else image.dockerfile()


def export_pipeline(
    name: str | Path,
    *,
    context: Path | str = ".",
    wheel: Path | str | None = None,
    git: str = "",
    lock: bool = True,
    restricted: bool = False,
    settings: Settings | None = None,
    profile: Profile | None = None,
    reporter: Reporter | None = None,
) -> str:
    """Returns a .gitlab-ci.yml, and writes the files it needs to the repository at `context`."""
    locker = _locker(name, settings, profile, reporter)
    requirements, bundle = _prepare(locker, context, wheel, git, lock=lock, in_checkout=True)
    locker.reporter.note(f"wrote {Path(context, bundle.folder)}; commit it with the pipeline")
    return gitlab_pipeline(requirements, bundle, restricted=restricted)


def export_sbom(
    name: str | Path,
    *,
    settings: Settings | None = None,
    profile: Profile | None = None,
    reporter: Reporter | None = None,
) -> str:
    """Returns a CycloneDX 1.6 SBOM as JSON. It uses the lockfile for entries not yet installed."""
    locker = _locker(name, settings, profile, reporter)
    locator, names, note = locker.locator, locker.environment.selected_entries, locker.reporter.note
    folders = {n: GenerationFolder.of(locator.on(n), locker.context.host.platform) for n in names}
    installed = {
        n: current_generation(locker.locator.on(n), locker.context.host.platform)
        for n, folder in folders.items()
        if folder.is_installed
    }
    locked = _lock_if_needed(locker, [each for each in names if each not in installed])
    for entry in names:
        label = locator.on(entry).label
        if entry in locked:
            note(f"{label} is not installed, so this is {FROM_LOCKFILE}")
        elif installed[entry].is_outdated:
            note(f"the SBOM describes {label} as installed, without later edits to its manifest")
    return bill_of_materials(locker, installed, locked, __version__)


def adapt_lock(name: str, reporter: Reporter) -> None:
    if lacking := adapt(open_locker(name)):
        labels = ", ".join(dict.fromkeys(node.label for node in lacking))
        reporter.note(f"this machine lacks the locked {labels}; locking again")


def export_runtime(name: str, folder: Path) -> None:
    locker = open_locker(name)
    gather_runtime(locker, current_generation(locker.locator, locker.context.host.platform), folder)
    shutil.copyfile(locker.locator.lock_path, folder / "environment.lock")
    write_atomically(folder / "sbom.cdx.json", export_sbom(name))


def _locker(
    name: str | Path, settings: Settings | None, profile: Profile | None, reporter: Reporter | None
) -> Locker:
    locker = open_locker(name, settings, profile, reporter=reporter)
    host = AssumedExternalsHost(locker.context.settings, locker.context.repository, profile)
    locker.context = replace(locker.context, host=host)
    return locker


def _prepare(
    locker: Locker,
    context: Path | str,
    wheel: Path | str | None,
    git: str,
    *,
    lock: bool,
    in_checkout: bool,
) -> tuple[BuildRequirements, Bundle]:
    """Works out what a build on another machine needs, and writes hpcstack-export/."""
    for name, table in locker.environment.overrides.items():
        if "develop" in table:
            raise HpcstackError(
                f"{name} is in development, and its checkout exists only on this machine",
                hint="to export the environment, first run:",
                commands=[f"hpcstack env develop {locker.locator.quoted} {name} --off"],
                code="invalid-file",
            )
    note, names = cache(locker.reporter.note), locker.environment.selected_entries
    locked = _lock_if_needed(locker, names) if lock else _up_to_date(locker, names)
    if len(locked) < len(names):
        note("the environment is not locked, so each build resolves it for the GPUs it sees")
    requirements = BuildRequirements(locker, Graph.union([each.graph for each in locked.values()]))
    for text in requirements.notes():
        note(text)
    source = SelfInstallSource(__version__, absolute(wheel) if wheel else None, git)
    bundle = write_bundle(requirements, absolute(context), note, source, in_checkout=in_checkout)
    return requirements, bundle


def _lock_if_needed(locker: Locker, names: list[str]) -> dict[str, LockEntry]:
    """Returns the named matrix entries. It locks only if no platform has them up to date."""
    known = _up_to_date(locker, names)
    if len(known) == len(names):
        return known
    entries = update_lockfile(locker)
    locker.reporter.note(f"locked the environment in {locker.locator.lock_path}")
    return {name: entries[name] for name in names}


def _up_to_date(locker: Locker, names: list[str]) -> dict[str, LockEntry]:
    platforms = [
        each for each in (*locker.lockfile.platforms.values(), locker.platform_lock) if each
    ]
    inputs = {name: locker.inputs(name) for name in names}
    return {
        name: LockEntry(inputs[name], locked.graph(name), locked.matrix[name].pip)
        for name in names
        for locked in platforms
        if name in locked.matrix and locked.matrix[name].inputs == inputs[name]
    }
