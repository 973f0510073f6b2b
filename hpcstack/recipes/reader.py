"""Reads package.toml into a Recipe. Reading a recipe runs no code."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from hpcstack.recipes.build_systems import BUILD_SYSTEMS
from hpcstack.recipes.model import (
    BuildRule,
    Conditional,
    Conflict,
    Defect,
    Detection,
    NetworkTestTable,
    PatchRule,
    ProvidedVirtual,
    Recipe,
    Virtual,
)
from hpcstack.recipes.read_builds import (
    conditional_env,
    conditional_texts,
    ignored_keys,
    must_exist,
    only_keys,
    read_build,
)
from hpcstack.recipes.read_edits import read_edit
from hpcstack.recipes.read_sources import read_artifact, read_dependency, read_releases
from hpcstack.recipes.read_variants import read_variant
from hpcstack.recipes.schema import FORMAT, RECIPE, VIRTUAL, WHEN
from hpcstack.recipes.validate import check_references
from hpcstack.spec.build_steps import Check
from hpcstack.spec.node import Metadata
from hpcstack.spec.parser import MAX_VARIANTS
from hpcstack.spec.source import Patch
from hpcstack.spec.spec import ALWAYS, Spec
from hpcstack.spec.variants import BINARY
from hpcstack.support.toml_document import Document
from hpcstack.support.toml_schema import TomlTable

RECIPE_FILE = "package.toml"
VIRTUAL_FILE = "virtual.toml"


def read_recipe(name: str, path: Path, text: str | None = None) -> Recipe:
    top: TomlTable = Document(path, text).read(RECIPE, FORMAT)
    if len(top.get("variants", ())) > MAX_VARIANTS:
        raise top.at("variants").error(f"there are more than the limit of {MAX_VARIANTS} variants")
    variants = {key: read_variant(key, entry) for key, entry in top.get("variants", {}).items()}
    recipe = Recipe(name, top.place, variants=variants)
    check_references(top, recipe)
    builds = tuple(read_build(each, variants) for each in top.get("build", ()))
    is_external_only = "detect" in top and not {"versions", "build"} & top.keys()
    for key, example in (("versions", '[versions."1.0"]'), ("build", "[build]")):
        if key not in top and not is_external_only:
            raise top.place.error(f"{top.place.label} lacks '{key}'", f"add a table {example}")
    if "build" in top and not builds:
        raise top.at("build").error("there is no build", "add a [build] table")
    versions = top.get("versions", {}).values()
    is_binary = BINARY in variants and bool(variants[BINARY].default)
    spellings = top.get("spellings", TomlTable(top.place))
    return replace(
        recipe,
        facts=_metadata(top, builds),
        aliases=top.get("aliases", ()),
        git=top.get("git") or next((v["git"] for v in versions if "git" in v), ""),
        releases=() if is_external_only else read_releases(top, binary_by_default=is_binary),
        spellings={str(WHEN.read(key, spellings.at(key))): to for key, to in spellings.items()},
        provides=tuple(map(_provision, top.get("provides", ()))),
        provides_pip=conditional_texts(top.get("provides_pip", ())),
        index_versions=top.get("index_versions", ""),
        depends=tuple(map(read_dependency, top.get("depends", ()))),
        conflicts=tuple(map(_conflict, top.get("conflicts", ()))),
        patches=tuple(map(read_patch, top.get("patches", ()))),
        builds=builds,
        checks=tuple(map(_check, top.get("checks", ()))),
        env=conditional_env(top.get("env", {})),
        detect=Detection(**top["detect"]) if "detect" in top else None,
        edits=tuple(map(read_edit, top.get("edits", ()))),
        defects=tuple(Defect(place=each.place, **each) for each in top.get("defects", ())),
        network_test=_network_test(top),
        warnings=tuple(text for entry in top.get("build", ()) for text in ignored_keys(entry)),
    )


def read_virtual(name: str, path: Path) -> Virtual:
    top: TomlTable = Document(path).read(VIRTUAL, FORMAT)
    checks = tuple(map(_check, top.get("checks", ())))
    return Virtual(
        name,
        path.parent,
        checks,
        top.get("external_providers", ()),
        top.get("external_libraries", ()),
        _network_test(top),
    )


def _network_test(top: TomlTable) -> NetworkTestTable | None:
    if (entry := top.get("network_test")) is None:
        return None
    for name in entry.get("files", ()):
        must_exist(entry, "files", name)
    advice = conditional_texts(entry.get("tcp_advice", ()))
    return NetworkTestTable(entry.place, **{**entry, "tcp_advice": advice})


def _metadata(top: TomlTable, builds: Iterable[BuildRule]) -> Metadata:
    memory, terms = top.get("memory_per_job", 0), top.get("accept_license") or ""
    usual_spaces = all(BUILD_SYSTEMS[build.plain.system].allows_spaces for build in builds)
    return Metadata(
        **only_keys(top, "description", "homepage", "license", "driver_libs", "system_libs"),
        **only_keys(top, "redistribute", "shadows_system"),
        memory_per_job=memory << 30 if memory <= 4096 else memory,
        cpu_minutes=top.get("cpu_minutes", 0),
        accept_license=top.get("license", "its licence") if terms is True else terms,
        allows_spaces=top.get("allows_spaces", usual_spaces),
    )


def read_patch(entry: TomlTable) -> PatchRule:
    if len(entry.keys() & {"file", "url", "from"}) != 1 or ("from" in entry) != ("path" in entry):
        raise entry.place.error("a patch needs 'file', or 'url' and 'sha256', or 'from' and 'path'")
    if "file" in entry:
        must_exist(entry, "file", entry["file"])
    artifact = None
    if "url" in entry:
        address = TomlTable(entry.place)
        address.update(only_keys(entry, "url", "sha256"), unpack=False)
        artifact = read_artifact(address)
    patch = Patch(artifact=artifact, **only_keys(entry, "file", "path", "strip", "subdir"))
    folder = entry.place.document.path.parent
    when, fixes = entry.get("when", ALWAYS), entry.get("fixes", ())
    return PatchRule(patch, entry.place, when, entry.get("from"), folder, fixes)


def _check(entry: TomlTable) -> Conditional[Check]:
    if not entry.get("run") and (not entry.get("files") or entry.keys() & {"expect", "reject"}):
        raise entry.place.error("this check tests nothing", "give it 'run' or 'files'")
    fields = {key: value for key, value in entry.items() if key != "when"}
    return Conditional(entry.get("when", ALWAYS), (Check(**fields),))


def _conflict(entry: TomlTable) -> Conflict:
    if len(entry) == 1:
        raise entry.place.error("this conflict does not say when it holds", "add 'when'")
    more = only_keys(entry, "building", "host", "compiler_lacks", "external")
    return Conflict(entry.get("when", ALWAYS), entry["reason"], entry.at("when"), **more)


def _provision(item: Spec | TomlTable) -> ProvidedVirtual:
    entry: dict[str, Any] = item if isinstance(item, TomlTable) else {"name": item}
    spec: Spec = entry["name"]
    version = spec.versions.ranges[-1].high if spec.versions else None
    return ProvidedVirtual(
        spec.name,
        version,
        entry.get("when", ALWAYS),
        entry.get("preferred", False),
        entry.get("libraries", ()),
    )
