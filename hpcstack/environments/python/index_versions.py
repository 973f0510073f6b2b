"""Adds to a recipe a version from the Python index, where its `index_versions` allows that."""

from msgspec.structs import replace

from hpcstack.environments.python.provided_packages import PYTHON, providers_in, python_of
from hpcstack.recipes.model import Recipe, Release, SourceOption
from hpcstack.recipes.repository import Repository
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import Node
from hpcstack.spec.parser import parse_condition
from hpcstack.spec.source import Artifact
from hpcstack.spec.version import Version


def with_wheel(
    recipe: Recipe, version: str, wheel: Artifact, python: Node, platform: str
) -> Recipe:
    """Returns the recipe unchanged if it cannot have this version."""
    new, family = Version(version), platform.rpartition("-")[2]
    when = parse_condition(f"^{PYTHON}@{Version(python.version).up_to(2)} target={family}")
    source = SourceOption(wheel, recipe.releases[0].sources[0].place, when)
    if recipe.index_versions == "patch":
        series = (each for each in recipe.releases if each.version.up_to(2) == new.up_to(2))
        if not (like := next((s for each in series for s in each.sources if s.when == when), None)):
            return recipe
        source = replace(like, main=wheel, proven=False)
    elif recipe.index_versions != "all":
        return recipe
    releases = [*(each for each in recipe.releases if each.version != new), Release(new, (source,))]
    return replace(recipe, releases=tuple(sorted(releases, key=lambda r: r.version, reverse=True)))


def with_locked_wheels(repository: Repository, locked: Graph) -> Repository:
    """Adds the versions that a lockfile took from the index, so that they can stay."""
    recipes, python = [], python_of(locked)
    for node in providers_in(locked).values():
        recipe, source = repository.find(node.name), node.source
        is_listed = recipe and Version(node.version) in (r.version for r in recipe.releases)
        if python and source and recipe and recipe.index_versions and not is_listed:
            recipes.append(
                with_wheel(recipe, node.version, source.artifacts[0], python, node.platform)
            )
    return repository.with_recipes(recipes)
