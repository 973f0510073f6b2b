"""Converts Spack's externals, and its compilers in both forms, into `[externals]` tables."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from hpcstack.environments.spack.reader import as_items, as_table, as_text, as_texts, local_path
from hpcstack.environments.spack.specs import SpecTranslator, is_other_system, system_of
from hpcstack.host.compilers import FAMILIES, family_name
from hpcstack.host.cpu_targets import runs_on
from hpcstack.host.profile import this_profile
from hpcstack.spec.parser import parse_spec
from hpcstack.spec.spec import Spec
from hpcstack.spec.version import VersionSet

_LANGUAGES = {
    "c": "c",
    "cc": "c",
    "cxx": "cxx",
    "fortran": "fortran",
    "fc": "fortran",
    "f77": "fortran",
}
_ACTIONS = {"set": "set", "prepend_path": "prepend", "append_path": "append"}


def variables(value: Any, path: str, specs: SpecTranslator) -> dict[str, Any]:
    """Converts Spack's changes of variables into an `env` table."""
    table, env = specs.leave_out.table(path, value), {}
    for key, action in _ACTIONS.items():
        for name, text in specs.leave_out.table(
            f"{path}:{key}", table.pop(key, {}), keep_case=True
        ).items():
            if name in env or not (
                isinstance(text, str) and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
            ):
                specs.leave_out(
                    f"{path}:{key}:{name}", "a variable takes one change, with one text"
                )
            else:
                env[name] = text if action == "set" else {action: text}
    specs.leave_out.rest(path, table)
    return env


class ExternalsConverter:
    def __init__(self, specs: SpecTranslator, folder: Path) -> None:
        self._specs, self._leave_out, self._folder = specs, specs.leave_out, folder
        self.tables: dict[str, dict[str, Any]] = {}
        self._ids: dict[str, str] = {}
        # For each label, its dependencies as ids or specs.
        self._needs: dict[str, list[str | Spec]] = {}

    def name_of(self, label: str) -> str:
        return parse_spec(self.tables[label]["spec"]).name

    def add_compiler(self, value: Any) -> str:
        """Like `add`, for an entry of the section `compilers`."""
        outer = self._leave_out.table("compilers", value)
        table = self._leave_out.table("compilers:compiler", outer.pop("compiler", {}))
        self._leave_out.rest("compilers", outer)
        text, system = as_text(table.pop("spec", "")), as_text(table.pop("operating_system", ""))
        target = as_text(table.pop("target", "")).replace("any", "")
        if is_other_system(system) or (target and not runs_on(target, this_profile().cpu)):
            self._leave_out(
                f"the compiler {text}", f"it is for another system ({f'{system} {target}'.strip()})"
            )
            return ""
        attributes = {"compilers": table.pop("paths", {})}
        attributes |= {
            key: table.pop(key) for key in ("environment", "extra_rpaths") if key in table
        }
        return self.add(
            {"spec": text, "extra_attributes": attributes, **table}, f"compilers:{text}"
        )

    def add(self, value: Any, path: str) -> str:
        """Converts an entry of a package's `externals`, and returns its label, if it has one."""
        entry = self._leave_out.table(path, value)
        text = as_text(entry.pop("spec", ""))
        if is_other_system(system := system_of(text)):
            self._leave_out(f"the external {text}", f"it is for another system ({system})")
            return ""
        spec, written = self._specs.parse(text), as_text(entry.pop("prefix", ""))
        prefix = local_path(written, self._folder, self._folder)
        table = {"prefix": str(prefix or ""), "modules": as_texts(entry.pop("modules", []))}
        table |= self._attributes(entry.pop("extra_attributes", {}), f"{path}:extra_attributes")
        programs = as_table(table.get("programs"))
        if not written and (program := programs.get("c", "")).startswith("/"):
            table["prefix"] = str(PurePosixPath(program).parent.parent)
        ranges = spec.versions.ranges if spec else ()
        if not (
            spec and spec.name and len(ranges) == 1 and ranges[0].low == ranges[0].high is not None
        ):
            self._leave_out(f"the external {text}", "it needs a name and exactly one version")
            return ""
        if not (table["prefix"] or table["modules"]):
            self._leave_out(
                f"the external {text}",
                "it needs modules, or a prefix without unknown variables",
            )
            return ""
        if programs and family_name(spec.name) not in FAMILIES:
            self._leave_out(
                f"the compiler {spec.name}", f"hpcstack knows the compilers {', '.join(FAMILIES)}"
            )
            del table["programs"]
        return self._declare(spec, table, entry, path)

    def _declare(self, spec: Spec, table: dict[str, Any], entry: dict[str, Any], path: str) -> str:
        versions = VersionSet.parse(str(spec.versions).lstrip("="))
        own = Spec(family_name(spec.name), versions, variants=spec.variants, compiler=spec.compiler)
        if self._specs.repository.find(own.name):
            own = self._specs.translate(own)[0] or own
        elif self._specs.repository.is_virtual(own.name):
            table["provides"], own = [own.name], replace(own, name=f"site-{own.name}")
        if spec.flags or spec.target:
            unknown = Spec(target=spec.target, flags=spec.flags)
            self._leave_out(
                f"{unknown} of the external {own.name}", "it says nothing about how to use it"
            )
        label = f"{own.name}-{len(self.tables) + 1}" if own.name in self.tables else own.name
        self.tables[label] = {
            "spec": str(own),
            **{key: each for key, each in table.items() if each},
        }
        self._ids[as_text(entry.pop("id", ""))] = label
        self._needs[label] = list(spec.dependencies)
        for value in as_items(entry.pop("dependencies", [])):
            edge = self._leave_out.table(f"{path}:dependencies", value)
            types, key = as_texts(edge.pop("deptypes", "link")), as_text(edge.pop("id", ""))
            needed = key or self._specs.parse(as_text(edge.pop("spec", "")))
            if needed and {"link", "run"} & set(types):
                self._needs[label].append(needed)
            elif needed:
                self._leave_out(
                    f"the build dependency {needed} of {own.name}", "an external is not built"
                )
            self._leave_out.rest(f"{path}:dependencies", edge)
        self._leave_out.rest(path, entry)
        return label

    def _attributes(self, value: Any, path: str) -> dict[str, Any]:
        table = self._leave_out.table(path, value)
        programs: dict[str, str] = {}
        for key, program in self._leave_out.table(
            f"{path}:compilers", table.pop("compilers", {})
        ).items():
            is_new = key in _LANGUAGES and as_text(program)
            if not is_new or programs.setdefault(_LANGUAGES[key], as_text(program)) != program:
                self._leave_out.rest(f"{path}:compilers", {key: program})
        env = variables(table.pop("environment", {}), f"{path}:environment", self._specs)
        # A build turns an external's library path into run paths.
        if folders := as_texts(table.pop("extra_rpaths", [])):
            earlier = env.get("LD_LIBRARY_PATH", {})
            folders += earlier.values() if isinstance(earlier, Mapping) else [earlier]
            env["LD_LIBRARY_PATH"] = {"prepend": ":".join(folders)}
        self._leave_out.rest(path, table)
        return {
            "programs": programs if "c" in programs else self._without_c(programs, path),
            "env": env,
        }

    def _without_c(self, programs: dict[str, str], path: str) -> dict[str, str]:
        if programs:
            self._leave_out(f"{path}:compilers", "a compiler needs a program for C")
        return {}

    def link(self) -> None:
        """Turns the dependencies into labels, now that all externals are known."""
        specs = {label: parse_spec(table["spec"]) for label, table in self.tables.items()}

        def label_of(needed: str | Spec) -> str | None:
            if isinstance(needed, str):
                return self._ids.get(needed)
            name = self._specs.repository.own_name(family_name(needed.name))
            named = (
                (k, each.versions.ranges[0].low) for k, each in specs.items() if each.name == name
            )
            return next((k for k, version in named if version and version in needed.versions), None)

        for label, needs in self._needs.items():
            for needed in needs:
                if found := label_of(needed):
                    self.tables[label].setdefault("depends", []).append(found)
                else:
                    self._leave_out(
                        f"the dependency {needed} of the external {label}", "it is not an external"
                    )
