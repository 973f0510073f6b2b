"""The `[externals]` tables, which declare software that hpcstack did not install."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from hpcstack.spec.build_steps import EnvChange
from hpcstack.spec.env_tables import VARIABLES, env_changes
from hpcstack.spec.node import LANGUAGES
from hpcstack.spec.parser import parse_spec
from hpcstack.spec.spec import NAME_PATTERN, Spec, package_name
from hpcstack.spec.version import Version
from hpcstack.support.paths import absolute
from hpcstack.support.toml_document import Place
from hpcstack.support.toml_schema import Flag, ListOf, MapOf, Table, Text, TomlTable

EXTERNALS = MapOf(
    Table(
        {
            "spec": Text("The package and its version, such as cuda@12.4"),
            "prefix": Text("The folder that contains its bin, lib and include folders"),
            "modules": ListOf(Text(), "The site's modules that provide it", or_one=True),
            "env": VARIABLES,
            "provides": ListOf(
                Text(parse=parse_spec), "The virtuals that it provides, such as mpi", or_one=True
            ),
            "depends": ListOf(
                Text(parse=package_name),
                "The labels of the externals that it needs at run time",
                or_one=True,
            ),
            "buildable": Flag("Whether to build the package where this external does not fit"),
            "programs": Table(
                {language: Text("A path") for language in LANGUAGES},
                "A compiler's programs, if they do not have their usual names",
            ),
        },
        required=("spec",),
    ),
    "Software that the site has installed, to use instead of building it",
    key=package_name,
)


class DeclaredExternal(Struct, frozen=True, dict=True):
    """One `[externals.LABEL]` table. Unless it is `buildable`, its package is never built.

    A site may import thousands, so `spec` and `prefix` are worked out only when they are needed.
    """

    name: str
    text: str
    written_prefix: str
    modules: tuple[str, ...]
    env: tuple[EnvChange, ...]
    place: Place
    provides: tuple[Spec, ...] = ()
    depends: tuple[str, ...] = ()
    buildable: bool = False
    programs: Mapping[str, str] = {}

    @cached_property
    def spec(self) -> Spec:
        place = self.place / "spec"
        spec: Spec = Text(parse=parse_spec).read(self.text, place)
        ranges = spec.versions.ranges
        if len(ranges) != 1 or ranges[0].low is None or ranges[0].low != ranges[0].high:
            raise place.error(
                f"an external needs exactly one version, and '{spec}' does not say which",
                f'write spec = "{spec.name}@VERSION"',
            )
        return spec

    @cached_property
    def prefix(self) -> Path | None:
        folder = self.place.document.path.parent
        return absolute(self.written_prefix, folder) if self.written_prefix else None

    @property
    def version(self) -> Version:
        version = self.spec.versions.ranges[0].low
        assert version
        return version

    def __str__(self) -> str:
        return f"{self.spec} from {self.prefix or ', '.join(self.modules)}"


def read_external(table: TomlTable) -> DeclaredExternal:
    external = DeclaredExternal(
        package_name(table["spec"].partition("@")[0]),
        table["spec"],
        table.get("prefix", ""),
        table.get("modules", ()),
        env_changes(table.get("env", {})),
        table.place,
        table.get("provides", ()),
        table.get("depends", ()),
        table.get("buildable", False),
        dict(table.get("programs", {})),
    )
    if not (external.buildable and re.match(rf"{NAME_PATTERN}@", external.text)):
        external = replace(external, name=external.spec.name)
    if not external.written_prefix and not external.modules:
        raise table.place.error(
            f"{table.place.label} does not say where {external.name} is",
            'add prefix = "FOLDER" or modules = ["NAME/VERSION"]',
        )
    return external
