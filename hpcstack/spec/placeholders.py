"""`{placeholders}` in a recipe's addresses, arguments and variables."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from hpcstack.spec.variants import VariantValue, as_words
from hpcstack.spec.version import Version

# `${NAME}` belongs to the shell or CMake, and `{{` and `}}` are plain braces.
_PLACEHOLDER = re.compile(
    r"\{\{|\}\}|\$\{[^{}]*\}|\{(?:([\w.-]+)\.)?([A-Za-z][\w-]*)(?::(\w+))?\}", re.ASCII
)

PACKAGE_FIELDS = ("name", "version", "prefix", "bin", "lib", "include")
# The field of a virtual that gives its link flags, or with `cmake` the paths of its libraries.
LIBS, LIBS_SPELLINGS = "libs", ("", "cmake")
BUILD_FIELDS = ("jobs", "source", "cc", "cxx", "fc")


class Placeholder(NamedTuple):
    """A parsed `{package.field:spelling}`. The field may be one of the node's own variants."""

    package: str
    field: str
    spelling: str


def _dotted(arch: str) -> str:
    return re.sub(r"^([0-9]+)([0-9][af]?)$", r"\1.\2", arch)


VARIANT_SPELLINGS: dict[str, Callable[[Sequence[str]], str]] = {
    "": ",".join,
    "cmake": ";".join,
    "spaces": " ".join,
    "torch": lambda archs: ";".join(map(_dotted, archs)),
    "gencode": lambda archs: " ".join(f"-gencode=arch=compute_{a},code=sm_{a}" for a in archs),
    "on": lambda words: "ON" if words[0] == "true" else "OFF",
    "01": lambda words: "1" if words[0] == "true" else "0",
}
VERSION_SPELLINGS = ("", "1", "2", "3", "4")


def placeholders_in(text: str) -> Iterator[Placeholder]:
    for found in _PLACEHOLDER.finditer(text):
        if found[2]:
            yield Placeholder(*found.groups(""))


def substitute(text: str, value_of: Callable[[Placeholder], str]) -> str:
    def replacement(found: re.Match[str]) -> str:
        if found[2]:
            return value_of(Placeholder(*found.groups("")))
        return found[0] if found[0].startswith("$") else found[0][0]

    return _PLACEHOLDER.sub(replacement, text)


def spell_version(version: str, spelling: str) -> str:
    """`{version:2}` of 4.1.4 is 4.1."""
    return Version(version).up_to(int(spelling)) if spelling else version


def spell_variant(value: VariantValue, spelling: str) -> str:
    return VARIANT_SPELLINGS[spelling](as_words(value))
