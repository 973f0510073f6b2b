"""Creates and edits environment manifests."""

from dataclasses import dataclass
from pathlib import Path

from hpcstack.api.arguments import Specs, as_specs
from hpcstack.context import repository_of
from hpcstack.environments import create
from hpcstack.environments.locator import locate
from hpcstack.environments.manifest import edit
from hpcstack.environments.spack import convert
from hpcstack.settings import Settings
from hpcstack.spec.spec import package_name
from hpcstack.support.errors import UsageError
from hpcstack.support.paths import absolute


@dataclass(frozen=True, slots=True)
class EditResult:
    """An edited manifest: its name for commands, its path, and the items removed or left out."""

    name: str
    path: Path
    dropped: tuple[str, ...] = ()
    is_empty: bool = False


def create_environment(
    name: str | Path,
    specs: Specs | None = None,
    *,
    extends: str = "",
    from_spack: Path | str | None = None,
    settings: Settings | None = None,
) -> EditResult:
    """Writes a new manifest: in the root for a plain name, or at the path for PATH.toml."""
    if from_spack and (specs or extends):
        raise UsageError("--from cannot be used with specs or --extends", hint="add them later")
    settings, left_out = settings or Settings.load(), list[str]()
    if from_spack:
        text, left_out, has_specs = convert.from_spack(Path(from_spack), repository_of(settings))
    else:
        has_specs = bool(specs or extends)
        text = create.new_manifest(list(as_specs(specs)) if specs else [], extends, settings)
    locator = create.create(str(name), text, settings, shadows=extends)
    return EditResult(str(locator.on("")), locator.path, tuple(left_out), not has_specs)


def add_to_environment(
    name: str | Path, specs: Specs, *, settings: Settings | None = None
) -> EditResult:
    """Adds specs to a manifest. Each spec replaces an earlier spec of the same package."""
    settings = settings or Settings.load()
    locator = locate(name, settings.root)
    written, replaced = edit.add_specs(locator, list(as_specs(specs)), settings)
    return EditResult(str(written.on("")), written.path, tuple(replaced))


def develop(
    name: str | Path, package: str, checkout: Path | str | None, *, settings: Settings | None = None
) -> EditResult:
    """Makes the environment build a package from `checkout` from now on. None ends that."""
    settings = settings or Settings.load()
    folder = None if checkout is None else absolute(checkout)
    if folder and not folder.is_dir():
        raise UsageError(f"there is no folder {folder}", hint="give the folder of the source code")
    written = edit.set_checkout(
        locate(name, settings.root), package_name(package), folder, settings
    )
    return EditResult(str(written), written.path)


def remove_from_environment(
    name: str | Path, specs: Specs, *, settings: Settings | None = None
) -> EditResult:
    """Removes specs from a manifest. It uninstalls nothing."""
    settings = settings or Settings.load()
    locator = locate(name, settings.root)
    written, removed = edit.remove_specs(locator, list(as_specs(specs)), settings)
    return EditResult(str(written.on("")), written.path, tuple(removed))
