"""Makes the recipe that builds a source from the pip list, from the template in `source/`."""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import tomli
import tomlkit
from msgspec.structs import replace
from packaging.requirements import Requirement

from hpcstack.environments.lock.lockfile import SourceBuild
from hpcstack.environments.manifest.pip_list import PipEntry
from hpcstack.environments.python.provided_packages import BUILT_PREFIX
from hpcstack.recipes.model import Conditional, Dependency, Recipe, Release, SourceOption
from hpcstack.recipes.reader import read_recipe
from hpcstack.spec.build_steps import EnvChange
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import RUNTIME_DEPS
from hpcstack.spec.spec import ALWAYS, Spec
from hpcstack.spec.version import Version
from hpcstack.store.layout import variable_stem

TEMPLATE = Path(__file__).parent / "source/package.toml"


@cache
def _cases() -> dict[str, dict[str, Any]]:
    cases: dict[str, dict[str, Any]] = tomli.loads(TEMPLATE.read_text())["cases"]
    return cases


def cases_of(tree: Path, backend: str) -> tuple[str, ...]:
    """Returns the names of the template's cases that apply to a source tree."""
    return tuple(
        name
        for name, case in _cases().items()
        if backend in case.get("backends", ())
        or any(any(tree.glob(pattern)) for pattern in case.get("files", ()))
    )


def extra_requirements(cases: Collection[str]) -> list[Requirement]:
    chosen = (case for name, case in _cases().items() if name in (*cases, "all"))
    return [Requirement(each) for case in chosen for each in case.get("requires", ())]


def source_recipe(
    build: SourceBuild, entry: PipEntry | None, providers: Mapping[str, str], stack: Graph
) -> Recipe:
    """`providers` has the package that provides each project."""
    content = tomli.loads(TEMPLATE.read_text())
    present = {node.name for node in stack.closure(stack.roots, RUNTIME_DEPS)}
    for name, case in content.pop("cases").items():
        if name in build.cases and not present.isdisjoint(case.get("stack_has", present)):
            _merge(content, case.get("recipe", {}))
    modules = [build.name, *(["--", *entry.imports] if entry and entry.imports is not None else [])]
    for check in content["checks"]:
        check["run"] += " " + shlex.join(modules)
    content["description"] = f"{build.name}, from the pip list"
    content["provides_pip"] = [build.name]
    recipe = read_recipe(BUILT_PREFIX + build.name, TEMPLATE, tomlkit.dumps(content))

    assert recipe.place
    place = (entry and entry.place) or recipe.place
    specs = [
        *(Spec(providers[name]) for name in build.needs if name in providers),
        *(entry.depends if entry else ()),
    ]
    added = (
        Dependency(spec, ("build", "link", "run"), place=place) for spec in dict.fromkeys(specs)
    )
    # A project that takes its version from git finds no checkout here.
    guess = re.fullmatch(r"v?([0-9][0-9.]*)", build.source.ref)
    version = build.version or (guess[1] if guess else "0")
    env = [EnvChange(name, "TRUE") for name in build.force_build]
    env += [EnvChange("SETUPTOOLS_SCM_PRETEND_VERSION", version)] * bool(build.source.commit)
    # Many a setup.py looks for a library in NAME_DIR, as h5py's does in HDF5_DIR.
    named = (each.name for each in (entry.depends if entry else ()))
    env += [EnvChange(f"{variable_stem(name)}_DIR", f"{{{name}.prefix}}") for name in named]
    [rule] = recipe.builds
    more: dict[str, Iterable[Any]] = {
        "pip": build.wheels,
        "env": (*env, *(entry.env if entry else ())),
        "args": entry.args if entry else (),
    }
    lists = {
        key: (*rule.lists[key], Conditional(ALWAYS, tuple(each))) for key, each in more.items()
    }
    plain = replace(rule.plain, subdir=build.subdir)
    release = Release(Version(re.sub(r"[+!]", "_", version)), (SourceOption(build.source, place),))
    return replace(
        recipe,
        releases=(release,),
        depends=(*recipe.depends, *added),
        builds=(replace(rule, plain=plain, lists={**rule.lists, **lists}),),
    )


def _merge(table: dict[str, Any], more: Mapping[str, Any]) -> None:
    for key, value in more.items():
        if isinstance(value, dict):
            _merge(table.setdefault(key, {}), value)
        else:
            table[key] = [*table.get(key, ()), *value] if isinstance(value, list) else value
