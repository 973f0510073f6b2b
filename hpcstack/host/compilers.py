"""The compiler families that hpcstack supports."""

import re
from collections.abc import Mapping
from pathlib import Path

import tomli

from hpcstack.host.programs import is_program, output_of
from hpcstack.spec.variants import VariantValue, as_words

_TABLE = tomli.loads(Path(__file__).with_name("compilers.toml").read_text())

FAMILIES: dict[str, dict[str, str]] = {name: row["programs"] for name, row in _TABLE.items()}
_LANGUAGE_WORDS = {"c": "c", "cxx": "c++", "fortran": "fortran"}


def family_name(name: str) -> str:
    return next((key for key, row in _TABLE.items() if name in row.get("aliases", ())), name)


def cray_family(pe_env: str) -> str:
    """The family behind Cray's compiler wrappers, for a value of the variable PE_ENV."""
    return next((key for key, row in _TABLE.items() if pe_env.upper() in row["pe_env"]), "")


def programs_in(folder: Path, family: str, suffix: str = "") -> dict[str, str]:
    """The family's programs that are in `folder`, by language."""
    paths = {language: folder / (name + suffix) for language, name in FAMILIES[family].items()}
    return {language: str(path) for language, path in paths.items() if is_program(path)}


def expected_programs(name: str, variants: Mapping[str, VariantValue]) -> dict[str, str]:
    """The programs that a compiler built by hpcstack will have, from its `languages` variant."""
    languages = as_words(variants.get("languages", ("c", "c++")))
    return {
        language: f"bin/{program}"
        for language, program in FAMILIES.get(name, {}).items()
        if _LANGUAGE_WORDS[language] in languages
    }


def debug_flags(family: str, built_in: Path, checkout: Path) -> list[str]:
    """The flags for debug information that names the files of `checkout`, if the family can."""
    maps_paths = _TABLE.get(family, {}).get("debug_prefix_map", True)
    return ["-g", *[f"-fdebug-prefix-map={built_in}={checkout}"] * maps_paths]


def version_of(family: str, program: str, environ: Mapping[str, str] | None = None) -> str:
    row = _TABLE[family]
    found = re.search(row["version"], output_of([program, *row["args"]], environ))
    return found[1] if found else ""
