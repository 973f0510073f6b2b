"""Converts a spack.yaml into a manifest. Each key is either carried over or listed."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.items import Array

from hpcstack.environments.python.provided_packages import PYTHON
from hpcstack.environments.spack.externals import ExternalsConverter, variables
from hpcstack.environments.spack.left_out import LeftOut
from hpcstack.environments.spack.packages import PackagesConverter
from hpcstack.environments.spack.reader import (
    as_items,
    as_table,
    as_text,
    as_texts,
    is_true,
    local_path,
    read_spack_yaml,
)
from hpcstack.environments.spack.roots import RootsConverter
from hpcstack.environments.spack.settings import config_settings, module_settings
from hpcstack.environments.spack.specs import SpecTranslator
from hpcstack.recipes.repository import Repository
from hpcstack.settings.packages import ALL
from hpcstack.spec.parser import parse_spec
from hpcstack.spec.spec import Spec, package_name
from hpcstack.support.errors import FileFormatError


class Conversion(NamedTuple):
    manifest: str
    left_out: list[str]
    has_specs: bool


class _Converter:
    """Takes the sections that it knows out of the environment. The rest is listed."""

    def __init__(self, path: Path, repository: Repository) -> None:
        self.path, self.folder, self.leave_out = path, path.absolute().parent, LeftOut()
        self.spack = read_spack_yaml(path, self.leave_out)
        self.specs = SpecTranslator(repository, self.leave_out)
        self.roots, self.packages = RootsConverter(self.specs), PackagesConverter(self.specs)
        self.externals = ExternalsConverter(self.specs, self.folder)

    def _section(self, key: str) -> dict[str, Any]:
        return self.leave_out.table(key, self.spack.pop(key, {}))

    def convert(self) -> Conversion:
        self._read_toolchains()
        self._read_packages()
        self._read_definitions()
        items = as_items(self.spack.pop("specs", []))
        for item in items:
            self.roots.add(item)
        if not self._is_unified():
            self.roots.separate()
        content = self._content()
        self.leave_out.rest("", self.spack)
        has_specs = bool(content["specs"] or self.roots.matrix)
        if items and not has_specs:
            raise FileFormatError(
                f"no spec of {self.path} can be carried over",
                details=list(self.leave_out.lines)[:20],
                hint="write recipes for these packages, or use Spack's builds of them with "
                "'hpcstack external import --spack DIR --save'",
            )
        text = tomlkit.dumps({k: value for k, value in content.items() if value or k == "specs"})
        return Conversion(text, list(self.leave_out.lines), has_specs)

    def _content(self) -> dict[str, Any]:
        roots, packages = self.roots, self.packages
        lists = [roots.common + each for each in roots.matrix.values()] or [roots.common]
        if roots.pip and not all(any(spec.name == PYTHON for spec in each) for each in lists):
            roots.common.append(Spec(PYTHON))
        tables = (
            (name, {k: _inline(v) for k, v in t.items() if v != []})
            for name, t in packages.tables.items()
        )
        settings = config_settings(self.spack.pop("config", {}), self.specs) | {
            "providers": packages.providers,
            "packages": {name: table for name, table in tables if table},
            "modules": module_settings(self.spack.pop("modules", {}), self.specs),
        }
        return {
            "description": f"From {self.path.name}",
            "specs": _spec_array(roots.common),
            "compiler": packages.compiler,
            "variants": " ".join(map(str, packages.variants.values())),
            "pip": list(roots.pip.values()),
            "view": self._has_view(),
            "env": variables(self.spack.pop("env_vars", {}), "env_vars", self.specs),
            "settings": {key: value for key, value in settings.items() if value},
            "externals": self.externals.tables,
            "overrides": self._checkouts(),
            "lines": {name: {"specs": _spec_array(each)} for name, each in roots.matrix.items()},
        }

    def _read_toolchains(self) -> None:
        for name, value in self._section("toolchains").items():
            texts = [as_text(as_table(each).get("spec", each)) for each in as_items(value)]
            text = re.sub(r"\[[^\]]*\]|(?<=%)[\w,+-]+=(?=[a-z])", "", " ".join(texts))
            first, *others = [
                *dict.fromkeys(text.replace("% ", "%").replace("%", " %").split()),
                "",
            ]
            if first.startswith("%"):
                self.specs.toolchains[name] = first[1:]
            if rest := " ".join(others if first.startswith("%") else [first, *others]).strip():
                self.leave_out(
                    f"toolchains:{name} {rest}", "only its first compiler is carried over"
                )

    def _read_packages(self) -> None:
        section, externals = self._section("packages"), self.externals
        tables = {
            package_name(k): self.leave_out.table(f"packages:{k}", t) for k, t in section.items()
        }
        offered = list(map(externals.add_compiler, as_items(self.spack.pop("compilers", []))))
        offered += [
            externals.add(entry, f"packages:{name}:externals")
            for name, table in tables.items()
            for entry in as_items(table.pop("externals", []))
        ]
        externals.link()
        self._add_provides(tables)
        for name, table in tables.items():
            self.packages.add(name, table)
        self.packages.finish([parse_spec(each["spec"]) for each in externals.tables.values()])
        for label in filter(None, offered):
            name, settings = externals.name_of(label), self.packages.tables
            virtuals = (
                v for v in settings if name in (r.name for r in self.specs.repository.providers(v))
            )
            flags = (settings.get(each, {}).get("buildable") for each in (name, *virtuals, ALL))
            # In Spack an external is only an offer, unless its package may not be built.
            if next((each for each in flags if each is not None), True):
                externals.tables[label]["buildable"] = True

    def _add_provides(self, tables: dict[str, dict[str, Any]]) -> None:
        """An external that is listed among the providers of a virtual provides it."""
        repository, provided = self.specs.repository, dict[str, set[str]]()
        lists = [as_table(table.get("providers")) for table in tables.values()]
        lists += [{name: table.get("require")} for name, table in tables.items()]
        named = {
            (package_name(re.split(r"[@+~% ]", text)[0]), virtual)
            for each in lists
            for virtual, texts in each.items()
            for text in as_texts(texts)
            if repository.is_virtual(virtual)
        }
        for label, table in self.externals.tables.items():
            name = self.externals.name_of(label)
            virtuals = {virtual for each, virtual in named if each == name}
            known = set(repository.known_virtuals_of(name))
            if virtuals - known and not repository.find(name):
                table["provides"] = sorted({*table.get("provides", ()), *virtuals, *known})
            provided.setdefault(name, set()).update(table.get("provides", ()))
        self.specs.repository = repository.with_externals(provided)

    def _read_definitions(self) -> None:
        for value in as_items(self.spack.pop("definitions", [])):
            entry = self.leave_out.table("definitions", value, keep_case=True)
            if when := entry.pop("when", ""):
                reason = f"hpcstack does not run the Python code in its 'when' ({str(when)[:80]})"
                self.leave_out(f"definitions:{', '.join(entry)} (when)", reason)
            for name, items in entry.items():
                texts = [] if when else self.specs.expand(items)
                self.specs.definitions.setdefault(name, []).extend(texts)

    def _is_unified(self) -> bool:
        table = self._section("concretizer")
        is_separate = as_text(self.spack.pop("concretization", "")) == "separately"
        unify = table.pop("unify", "false" if is_separate else "true")
        # hpcstack always prefers what is installed.
        if is_true(table.get("reuse")):
            del table["reuse"]
        self.leave_out.rest("concretizer", table)
        return is_true(unify)

    def _has_view(self) -> bool:
        view = self.spack.pop("view", "false")
        if as_text(view).lower() in ("false", "no", "off"):
            return False
        reason = "an environment has one view, at the path that 'hpcstack env view' prints"
        for name, table in as_table(view).items():
            self.leave_out(f"view:{name} ({', '.join(as_table(table))})", reason)
        if not (isinstance(view, dict) or is_true(view)):
            self.leave_out(f"view:{view}", reason)
        return True

    def _checkouts(self) -> dict[str, dict[str, str]]:
        overrides = {}
        for name, value in self._section("develop").items():
            table = self.leave_out.table(f"develop:{name}", value)
            written = as_text(table.pop("path", name))
            folder = local_path(written, self.folder, self.folder)
            recipe = self.specs.repository.find(package_name(name))
            spec = self.specs.parse(as_text(table.pop("spec", ""))) or Spec()
            if not (recipe and recipe.releases):
                self.leave_out(f"develop:{name}", "hpcstack has no recipe for this package")
            elif not (folder and folder.is_dir()):
                self.leave_out(f"develop:{name}", f"there is no folder {folder or written}")
            else:
                version = next((each.low for each in spec.versions.ranges), None)
                overrides[recipe.name] = {"develop": str(folder)}
                overrides[recipe.name] |= {"version": str(version)} if version else {}
                if spec != Spec(spec.name, spec.versions):
                    self.leave_out(
                        f"develop:{name}:spec {spec}", "only its version is carried over"
                    )
            self.leave_out.rest(f"develop:{name}", table)
        return overrides


def _inline(rules: Any) -> Any:
    """Keeps a list of rules on its key's line, although some of them are tables."""
    if not isinstance(rules, list):
        return rules
    array = tomlkit.array()
    array.extend(rules)
    return array


def _spec_array(specs: list[Spec]) -> Array:
    return tomlkit.item(list(dict.fromkeys(map(str, specs)))).multiline(bool(specs))


def from_spack(path: Path, repository: Repository) -> Conversion:
    try:
        return _Converter(path, repository).convert()
    except RecursionError:
        raise FileFormatError(f"{path} has a list that contains itself") from None
