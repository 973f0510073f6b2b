"""Converts the sections of a spack.yaml that become settings: `config` and `modules`."""

import re
from typing import Any

from hpcstack.environments.spack.reader import as_text, as_texts
from hpcstack.environments.spack.specs import SpecTranslator
from hpcstack.settings.modules import name_template

_NUMBERS = {"build_jobs": "jobs", "connect_timeout": "network_timeout"}


def config_settings(value: Any, specs: SpecTranslator) -> dict[str, Any]:
    table, settings = specs.leave_out.table("config", value), dict[str, Any]()
    for key, setting in _NUMBERS.items():
        if re.fullmatch(r"[1-9][0-9]{0,2}", text := as_text(table.get(key))):
            settings[setting] = int(text)
            del table[key]
    stage, *others = as_texts(table.pop("build_stage", [])) or [""]
    # The setting expands the shell's variables, for each user.
    stage = re.sub(r"\$user\b|\$\{user\}", "$USER", stage)
    if stage.startswith(("/", "~")) and not re.search(r"\$\{?[a-z]", stage):
        settings["stage"] = stage
    else:
        others += [stage] * bool(stage)
    for each in others:
        specs.leave_out(f"config:build_stage {each}", "the setting 'stage' takes one plain path")
    specs.leave_out.rest("config", table)
    return settings


def module_settings(value: Any, specs: SpecTranslator) -> dict[str, Any]:
    leave_out, modules = specs.leave_out, dict[str, Any]()
    sets = leave_out.table("modules", value)
    default = leave_out.table("modules:default", sets.pop("default", {}))
    # hpcstack writes both formats, from one description.
    default.pop("enable", None)
    for kind in ("lmod", "tcl"):
        path = f"modules:default:{kind}"
        table = leave_out.table(path, default.pop(kind, {}))
        if "hierarchy" in table:
            modules["hierarchy"] = list(
                dict.fromkeys(["compiler", *as_texts(table.pop("hierarchy"))])
            )
        if as_text(table.get("hash_length")) == "0":
            del table["hash_length"]
            modules.setdefault("name", "{name}/{version}")
        for key, pattern in leave_out.table(
            f"{path}:projections", table.pop("projections", {})
        ).items():
            name = specs.repository.own_name(key)
            text = re.sub(r"\{hash:[0-9]+\}", "{hash}", as_text(pattern).replace("{^", "{"))
            try:
                if key == "all":
                    modules["name"] = name_template(text)
                elif specs.repository.find(name):
                    modules.setdefault("names", {})[name] = name_template(text)
                else:
                    raise ValueError("a pattern is for all packages, or for one with a recipe")
            except ValueError as error:
                leave_out(f"{path}:projections:{key}", str(error))
        leave_out.rest(path, table)
    leave_out.rest("modules:default", default)
    leave_out.rest("modules", sets)
    return modules
