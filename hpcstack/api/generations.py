"""Lists the generations of an environment, switches between them, and makes their views."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from hpcstack.context import create_context
from hpcstack.environments.locator import locate
from hpcstack.environments.state.generations import Generation, GenerationFolder, current_generation
from hpcstack.environments.state.switch import graph_of, publish
from hpcstack.environments.state.view import VIEW, ensure_view
from hpcstack.installer.reporter import Reporter
from hpcstack.settings import Settings
from hpcstack.spec.node import Node
from hpcstack.store.damage import closure_of
from hpcstack.store.permissions import writing_to_root
from hpcstack.support.errors import HpcstackError


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    """One generation. `roots` are specs, and `packages` has each package's spec by its hash."""

    number: int
    installed_at: str
    is_current: bool
    roots: tuple[str, ...]
    packages: dict[str, str]
    wheels: int


def environment_history(
    name: str | Path, *, settings: Settings | None = None
) -> list[HistoryEntry]:
    """Returns the generations that gc has not removed, the oldest first."""
    context = create_context(settings or Settings.load())
    locator, platform = locate(name, context.settings.root), context.host.platform
    current = current_generation(locator, platform)
    return [_entry(each, current) for each in GenerationFolder.of(locator, platform).history()]


def _entry(state: Generation, current: Generation) -> HistoryEntry:
    externals = (msgspec.json.decode(text, type=Node) for text in state.external_roots)
    packages = state.packages | {node.hash: str(node) for node in externals}
    roots = tuple(packages[key] for key in state.roots)
    is_current = state.folder_name == current.folder_name
    return HistoryEntry(
        state.number, state.installed_at, is_current, roots, packages, len(state.pip)
    )


def roll_back_environment(
    name: str | Path,
    number: int | None = None,
    *,
    settings: Settings | None = None,
    reporter: Reporter | None = None,
) -> HistoryEntry:
    """Switches to a generation, by default the one before the current. It builds nothing."""
    context = create_context(settings or Settings.load())
    store, platform = context.store, context.host.platform
    locator = locate(name, context.settings.root)
    entry = GenerationFolder.of(locator, platform)
    current_generation(locator, platform)
    with writing_to_root(context.settings), context.leases.usage():
        history, current = entry.history(), current_generation(locator, platform).folder_name
        position = [each.folder_name for each in history].index(current)
        wanted = (
            history[:position] if number is None else [s for s in history if s.number == number]
        )
        if not wanted:
            which = "before the current one" if number is None else number
            raise HpcstackError(
                f"{locator.label} has no generation {which}",
                details=["'hpcstack gc' removes all generations but the current one"],
                hint="to list its generations:",
                commands=[f"hpcstack env history {locator.quoted}"],
                code="not-found",
            )
        state = wanted[-1]
        if problems := closure_of(store, state.package_names).problems(store):
            raise HpcstackError(
                f"generation {state.number} of {locator.label} needs packages that are gone",
                details=problems[:10],
                hint="choose another generation, or restore the old manifest and install it",
                code="not-installed",
            )
        if (entry.current / VIEW).exists():
            generation = entry.folder / state.folder_name
            ensure_view(generation, graph_of(state, store), store, reporter or Reporter())
        publish(entry, state, context.modules)
    return _entry(state, state)


def environment_view(
    name: str | Path, *, settings: Settings | None = None, reporter: Reporter | None = None
) -> Path:
    """Returns the environment's merged prefix, and makes it if needed. Later installs keep it."""
    context = create_context(settings or Settings.load())
    locator, platform = locate(name, context.settings.root), context.host.platform
    current_generation(locator, platform)
    entry = GenerationFolder.of(locator, platform)
    if not (entry.current / VIEW).exists():
        with writing_to_root(context.settings), context.leases.usage():
            state = current_generation(locator, platform)
            generation, graph = entry.folder / state.folder_name, graph_of(state, context.store)
            ensure_view(generation, graph, context.store, reporter or Reporter())
    return entry.current / VIEW
