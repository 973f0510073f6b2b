"""Starting and editing environments' files."""

from dataclasses import dataclass
from pathlib import Path

from hpcstack.api.specs import Specs, as_specs
from hpcstack.environments import creating, editing
from hpcstack.environments.names import locate
from hpcstack.installer.world import repository_of
from hpcstack.settings import Settings
from hpcstack.support.errors import UsageError


@dataclass(frozen=True, slots=True)
class Edited:
    """`name` is what commands call the environment. `dropped` is what its file now lacks."""

    name: str
    path: Path
    dropped: tuple[str, ...] = ()


def create_environment(
    name: str | Path,
    specs: Specs | None = None,
    *,
    extends: str = "",
    from_spack: Path | str | None = None,
    settings: Settings | None = None,
) -> Edited:
    """A name keeps the file in the root, and PATH.toml puts it there."""
    if from_spack and (specs or extends):
        raise UsageError("--from takes no specs and no --extends", hint="add those afterwards")
    settings, left_out = settings or Settings.load(), list[str]()
    if from_spack:
        from hpcstack.environments import spack

        text, left_out = spack.from_spack(Path(from_spack), repository_of(settings))
    else:
        text = creating.new_manifest(list(as_specs(specs)) if specs else [], extends, settings)
    locator = creating.create(str(name), text, settings, hiding=extends)
    return Edited(str(locator.on("")), locator.path, tuple(left_out))


def add_to_environment(
    name: str | Path, specs: Specs, *, settings: Settings | None = None
) -> Edited:
    """Each spec takes the place of an earlier one of its package."""
    settings = settings or Settings.load()
    locator = locate(name, settings.root)
    written, replaced = editing.add_specs(locator, list(as_specs(specs)), settings)
    return Edited(str(written.on("")), written.path, tuple(replaced))


def remove_from_environment(
    name: str | Path, specs: Specs, *, settings: Settings | None = None
) -> Edited:
    settings = settings or Settings.load()
    locator = locate(name, settings.root)
    written, removed = editing.remove_specs(locator, list(as_specs(specs)), settings)
    return Edited(str(written.on("")), written.path, tuple(removed))
