"""Reads an environment's `[overrides]`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from hpcstack.fetch.local_folder import tree_digest
from hpcstack.recipes.model import Conditional, PatchRule, Recipe
from hpcstack.recipes.overrides import Override
from hpcstack.recipes.read_builds import conditional_texts
from hpcstack.recipes.reader import read_patch
from hpcstack.recipes.repository import Repository
from hpcstack.spec.env_tables import env_changes
from hpcstack.spec.source import Address, Artifact, Patch
from hpcstack.spec.spec import ALWAYS, FLAG_NAMES
from hpcstack.support.files import sha256_of
from hpcstack.support.paths import absolute
from hpcstack.support.toml_document import Place
from hpcstack.support.toml_schema import TomlTable


def read_overrides(
    entries: Mapping[str, TomlTable], repository: Repository, own_files: Sequence[Path] = ()
) -> dict[str, Override]:
    """Returns the overrides by recipe name. Git refs are not yet pinned to commits.

    The digest of a source folder ignores `own_files`, which are the manifests and the lockfile.
    """
    overrides = {}
    for written, entry in entries.items():
        # A lockfile can be installed even after the recipe was deleted.
        recipe = repository.find(written) or Recipe(written)
        patches = entry.get("patches", ())
        overrides[recipe.name] = Override(
            entry.place,
            _source(entry, recipe.git, own_files),
            entry.get("version"),
            tuple(_patch(each, entry.at("patches") / index) for index, each in enumerate(patches)),
            conditional_texts(entry.get("args", ())),
            entry.get("prepare", ""),
            (Conditional(ALWAYS, env_changes(entry["env"])),) if "env" in entry else (),
            tuple((name, entry[name]) for name in FLAG_NAMES if name in entry),
        )
    return overrides


def _source(entry: TomlTable, recipe_git: str, own_files: Sequence[Path]) -> Artifact | None:
    folder = entry.place.document.path.parent
    # A checkout in development stands in for any other source, which returns when that ends.
    if "develop" in entry:
        return _folder(entry, "develop", own_files)
    kinds = [key for key in ("url", "file", "path") if key in entry]
    kinds += ["git"] if entry.keys() & {"git", "commit", "ref"} else []
    if len(kinds) > 1:
        problem = f"an override can have only one source, but this one has {' and '.join(kinds)}"
        raise entry.place.error(problem, "keep only one of these keys")
    if "sha256" in entry and kinds not in (["url"], ["file"]):
        raise entry.at("sha256").error("'sha256' is only allowed together with 'file' or 'url'")
    if not kinds:
        return None
    if kinds == ["git"]:
        return _git(entry, recipe_git, folder)
    if kinds == ["path"]:
        return _folder(entry, "path", own_files)
    file = absolute(entry["file"], folder) if "file" in entry else None
    if "sha256" not in entry:
        known = file and os.path.isfile(file)
        hint = f'this file has sha256 = "{sha256_of(file)}"' if file and known else "add that key"
        raise entry.place.error(f"{entry.place.label} lacks 'sha256'", hint)
    urls = [file.as_uri()] if file else entry["url"]
    if not urls:
        raise entry.at("url").error("the list of URLs is empty")
    return Artifact(tuple(Address("url", url) for url in urls), entry["sha256"])


def _folder(entry: TomlTable, key: str, own_files: Sequence[Path]) -> Artifact:
    path, is_developed = absolute(entry[key], entry.place.document.path.parent), key == "develop"
    if not os.path.isdir(path):
        hint = (
            "correct the path, or remove the key" if is_developed else "for an archive, use 'file'"
        )
        raise entry.at(key).error(f"there is no folder {path}", hint)
    inside = (os.path.relpath(each.resolve(), path.resolve()) for each in own_files)
    ignored = tuple(sorted(name for name in inside if not name.startswith("../")))
    digest = "" if is_developed else tree_digest(path, ignored)
    return Artifact((Address("path", str(path)),), digest, ignored=ignored, develop=is_developed)


def _git(entry: TomlTable, recipe_git: str, folder: Path) -> Artifact:
    url = entry.get("git", recipe_git)
    if not url:
        raise entry.place.error("the recipe names no git repository", 'add git = "URL"')
    if ("commit" in entry) == ("ref" in entry):
        raise entry.place.error("a git source needs either a 'commit' or a 'ref' (a branch or tag)")
    address = Address("git", url if ":" in url else str(absolute(url, folder)))
    pins = {key: entry[key] for key in ("commit", "ref", "submodules") if key in entry}
    return Artifact((address,), **pins)


def _patch(item: str | TomlTable, place: Place) -> PatchRule:
    if isinstance(item, TomlTable):
        return read_patch(item)
    path = absolute(item, place.document.path.parent)
    if not os.path.isfile(path):
        raise place.error(f"there is no file {path}", "a path is relative to this manifest")
    return PatchRule(Patch(file=path.name), place, folder=path.parent)
