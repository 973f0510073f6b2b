"""The `[externals]` tables, which declare software that hpcstack did not install."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hpcstack.spec.build_steps import EnvChange
from hpcstack.spec.env_tables import VARIABLES, env_changes
from hpcstack.spec.parser import parse_spec
from hpcstack.spec.spec import Spec, package_name
from hpcstack.spec.version import Version
from hpcstack.support.paths import absolute
from hpcstack.support.toml_document import Place
from hpcstack.support.toml_schema import Flag, ListOf, MapOf, Table, Text, TomlTable

EXTERNALS = MapOf(
    Table(
        {
            "spec": Text("The package and its version, such as cuda@12.4", parse_spec),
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
                {language: Text("A path") for language in ("c", "cxx", "fortran")},
                "A compiler's programs, if they do not have their usual names",
            ),
        },
        required=("spec",),
    ),
    "Software that the site has installed, to use instead of building it",
    key=package_name,
)


@dataclass(frozen=True, slots=True)
class DeclaredExternal:
    """One `[externals.LABEL]` table. Unless it is `buildable`, its package is never built."""

    spec: Spec
    prefix: Path | None
    modules: tuple[str, ...]
    env: tuple[EnvChange, ...]
    place: Place
    provides: tuple[Spec, ...] = ()
    depends: tuple[str, ...] = ()
    buildable: bool = False
    programs: Mapping[str, str] = field(default_factory=dict)

    @property
    def version(self) -> Version:
        version = self.spec.versions.ranges[0].low
        assert version
        return version

    def __str__(self) -> str:
        return f"{self.spec} from {self.prefix or ', '.join(self.modules)}"


def read_external(table: TomlTable, folder: Path) -> DeclaredExternal:
    spec: Spec = table["spec"]
    ranges = spec.versions.ranges
    if len(ranges) != 1 or ranges[0].low is None or ranges[0].low != ranges[0].high:
        raise table.at("spec").error(
            f"an external needs exactly one version, and '{spec}' does not say which",
            f'write spec = "{spec.name}@VERSION"',
        )
    if not table.get("prefix") and not table.get("modules"):
        raise table.place.error(
            f"{table.place.label} does not say where {spec.name} is",
            'add prefix = "FOLDER" or modules = ["NAME/VERSION"]',
        )
    return DeclaredExternal(
        spec,
        absolute(table["prefix"], folder) if table.get("prefix") else None,
        table.get("modules", ()),
        env_changes(table.get("env", {})),
        table.place,
        table.get("provides", ()),
        table.get("depends", ()),
        table.get("buildable", False),
        dict(table.get("programs", {})),
    )
