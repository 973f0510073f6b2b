"""The `[packages]` tables: what is required or preferred wherever a package occurs."""

from msgspec import Struct

from hpcstack.spec.parser import parse_constraint
from hpcstack.spec.spec import ALWAYS, Spec, package_name
from hpcstack.support.toml_document import Place
from hpcstack.support.toml_schema import Flag, ListOf, MapOf, OneOf, Table, Text, TomlTable

ALL = "all"

_RULE = OneOf(
    Text(parse=parse_constraint),
    Table(
        {
            "any_of": ListOf(Text(parse=parse_constraint), "Specs, the best first", or_one=True),
            "when": Text("The condition under which the rule applies", parse_constraint),
        },
        required=("any_of",),
    ),
)
PACKAGES = MapOf(
    Table(
        {
            "require": ListOf(_RULE, "Specs that must all hold", or_one=True),
            "conflict": ListOf(_RULE, "Specs that must not hold", or_one=True),
            "prefer": ListOf(
                _RULE, "Specs that should hold, the most important first", or_one=True
            ),
            "buildable": Flag("Whether hpcstack may build the package"),
        }
    ),
    "Requirements and preferences for one package, one virtual, or all",
    key=package_name,
)


class SpecRule(Struct, frozen=True):
    """An item of the list `kind`. It holds if one of the specs does."""

    kind: str
    any_of: tuple[Spec, ...]
    when: Spec
    place: Place

    @property
    def flags(self) -> tuple[tuple[str, str], ...]:
        return tuple(flag for spec in self.any_of for flag in spec.flags)

    def __str__(self) -> str:
        when = f" when {self.when}" if self.when != ALWAYS else ""
        verb = "forbid" if self.kind == "conflict" else self.kind
        return f"{verb} {' or '.join(map(str, self.any_of))}{when}"


class PackageSettings(Struct, frozen=True):
    rules: tuple[SpecRule, ...]
    buildable: bool | None
    place: Place
    keys: frozenset[str]

    def over(self, lower: "PackageSettings") -> "PackageSettings":
        """Adds the keys that only the table of an earlier layer has."""
        rules = (*self.rules, *(rule for rule in lower.rules if rule.kind not in self.keys))
        source = self if "buildable" in self.keys else lower
        return PackageSettings(rules, source.buildable, source.place, self.keys | lower.keys)

    def of_kind(self, kind: str) -> list[SpecRule]:
        return [rule for rule in self.rules if rule.kind == kind]

    def __str__(self) -> str:
        buildable = [] if self.buildable is None else [f"buildable = {self.buildable}".lower()]
        return "; ".join([*map(str, self.rules), *buildable])


def read_package_settings(table: TomlTable) -> PackageSettings:
    rules = []
    for kind in ("require", "conflict", "prefer"):
        for index, item in enumerate(table.get(kind, ())):
            item = item if isinstance(item, TomlTable) else {"any_of": (item,)}
            rule = SpecRule(kind, item["any_of"], item.get("when", ALWAYS), table.at(kind) / index)
            if not rule.any_of:
                raise rule.place.error("any_of is empty", "add a spec, or remove the item")
            if rule.flags and (kind != "require" or rule.any_of[1:] or rule.when != ALWAYS):
                raise rule.place.error(
                    "compiler flags can only be required, with no condition and no alternative",
                    'write them as an item of their own, such as require = ["cflags=-O1"]',
                )
            if any(part.hash or part.git for spec in rule.any_of for part in spec.walk()):
                problem = "a hash or a git ref is not allowed here"
                raise rule.place.error(problem, "put it into the spec that you install")
            rules.append(rule)
    return PackageSettings(tuple(rules), table.get("buildable"), table.place, frozenset(table))
