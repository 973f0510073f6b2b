"""Overrides: changes to a recipe that come from an environment or a spec."""

from msgspec import Struct
from msgspec.structs import replace

from hpcstack.recipes.model import Conditional, PatchRule, Recipe, Release, SourceOption
from hpcstack.spec.build_steps import EnvChange
from hpcstack.spec.source import Artifact
from hpcstack.spec.spec import ALWAYS
from hpcstack.spec.variants import BINARY
from hpcstack.spec.version import Version
from hpcstack.support.toml_document import Place


class Override(Struct, frozen=True):
    """Changes to one recipe. `source` replaces its sources, and the other fields add to it."""

    place: Place
    source: Artifact | None = None
    version: Version | None = None
    patches: tuple[PatchRule, ...] = ()
    args: tuple[Conditional[str], ...] = ()
    prepare: str = ""
    env: tuple[Conditional[EnvChange], ...] = ()
    flags: tuple[tuple[str, str], ...] = ()


def apply_override(recipe: Recipe, override: Override) -> Recipe:
    if not recipe.releases:
        raise override.place.error(
            f"{recipe.name} is only an external, so there is no recipe to override",
            "remove the override, or write a recipe for it",
        )
    releases, edits = recipe.releases, recipe.edits
    binary = BINARY in recipe.variants and bool(recipe.variants[BINARY].default)
    if override.source:
        ranked = recipe.ranked(binary=binary) or releases
        source = SourceOption(override.source, override.place, binary=binary)
        if override.source.develop and not override.version:
            # The checkout takes the place of whichever version the specs and the lockfile choose.
            releases = tuple(replace(each, sources=(source,)) for each in ranked)
        else:
            releases = (Release(override.version or ranked[0].version, (source,)),)
        # The user's own source may have the change already.
        edits = tuple(replace(each, edit=replace(each.edit, optional=True)) for each in edits)
    elif override.version:
        releases = tuple(each for each in releases if each.version == override.version)
        if not releases:
            raise override.place.error(
                f"{recipe.name}'s recipe has no version {override.version}",
                "give the override a source too: git and commit, file and sha256, or path",
            )
    if override.patches or override.args or override.prepare:
        # A prebuilt fallback source would silently lack the user's changes.
        releases = tuple(
            replace(each, sources=tuple(s for s in each.sources if s.binary == binary))
            for each in releases
        )
    prepare = (Conditional(ALWAYS, (override.prepare,)),) if override.prepare else ()
    builds = []
    for rule in recipe.builds:
        args, env = rule.lists["args"] + override.args, rule.lists["env"] + override.env
        changed = {"args": args, "env": env, "prepare": prepare + rule.lists["prepare"]}
        builds.append(replace(rule, lists={**rule.lists, **changed}))
    patches = recipe.patches + override.patches
    return replace(recipe, releases=releases, patches=patches, edits=edits, builds=tuple(builds))
