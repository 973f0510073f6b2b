"""The list of everything in a spack.yaml that a manifest cannot express."""

from collections.abc import Mapping
from typing import Any

from hpcstack.environments.spack.reader import as_table

_ADVICE = {
    "bootstrap": "hpcstack needs no such set-up",
    "ci": "see 'hpcstack export gitlab'",
    "container": "see 'hpcstack export dockerfile'",
    "flags": "require them under [settings.packages.all], as in cflags=-O2",
    "include_concrete": "to use those packages, run 'hpcstack external import --spack DIR'",
    "install_tree": "the variable HPCSTACK_ROOT says where packages are installed",
    "message": "hpcstack explains a rule by its line in the manifest",
    "mirrors": "hpcstack cannot read Spack's mirrors; see 'hpcstack mirror create'",
    "package_attributes": "change a recipe under [overrides]",
    "permissions": "see the setting 'group'",
    "repos": "hpcstack cannot read Spack's recipes",
    "upstreams": "to use those packages, run 'hpcstack external import --spack DIR'",
}


class LeftOut:
    def __init__(self) -> None:
        self.lines: dict[str, None] = {}

    def __call__(self, item: object, reason: str) -> None:
        self.lines[f"{str(item)[:200]}: {reason}"] = None

    def rest(self, path: str, table: Mapping[str, Any]) -> None:
        """Lists the keys that remain in a table after the known ones were taken from it."""
        for key, value in table.items():
            if value not in ("", [], {}):
                self(f"{path}:{key}".lstrip(":"), _ADVICE.get(key, "hpcstack has no such setting"))

    def table(self, path: str, value: Any, *, keep_case: bool = False) -> dict[str, Any]:
        """Returns a mapping. Any other value is listed."""
        if value and not isinstance(value, dict):
            self(path, f"expected keys with values, but found {str(value)[:80]!r}")
        return as_table(value, keep_case=keep_case)
