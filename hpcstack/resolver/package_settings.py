"""Looks up the `[packages]` settings that apply to a package or a virtual."""

from collections.abc import Iterator

from hpcstack.host.cpu_targets import family, runs_on
from hpcstack.recipes.repository import Repository
from hpcstack.settings import Settings
from hpcstack.settings.packages import ALL, PackageSettings, SpecRule
from hpcstack.spec.spec import ALWAYS
from hpcstack.spec.targets import bounds_of
from hpcstack.spec.variants import VariantRequest
from hpcstack.support.errors import HpcstackError


class SettingsByPackage:
    def __init__(self, settings: Settings, repository: Repository) -> None:
        self._tables = {repository.own_name(name): each for name, each in settings.packages.items()}

    def own(self, name: str, kind: str) -> list[SpecRule]:
        return self._tables[name].of_kind(kind) if name in self._tables else []

    def inherited(self, name: str, kind: str) -> list[SpecRule]:
        """The rules of `all`. A package's own rules replace them, except for preferences."""
        return self.own(ALL, kind) if kind == "prefer" or not self.own(name, kind) else []

    def rules(self, name: str, kind: str) -> list[SpecRule]:
        return self.own(name, kind) + self.inherited(name, kind)

    def flags(self, name: str) -> dict[str, str]:
        return dict(flag for rule in self.rules(name, "require") for flag in rule.flags)

    def default_variant(self, name: str, variant: str) -> VariantRequest | None:
        """The value that is required or preferred for a variant, with no condition."""
        rules = (*self.rules(name, "require"), *self.rules(name, "prefer"))
        values = (rule.any_of[0].variant(variant) for rule in rules if rule.when == ALWAYS)
        return next(filter(None, values), None)

    def forbidding_build(self, name: str, virtuals: list[str]) -> PackageSettings | None:
        """The table that sets `buildable = false` for the package. The most specific one counts."""
        tables = (self._tables.get(each) for each in (name, *virtuals, ALL))
        table = next((each for each in tables if each and each.buildable is not None), None)
        return table if table and not table.buildable else None

    def targets(self, cpu: str) -> Iterator[str]:
        """The required targets of this CPU's family, and the preferred ones that it can run."""
        rules = (rule for table in self._tables.values() for rule in table.rules)
        for rule in (each for each in rules if each.kind != "conflict"):
            for target in (
                t for spec in rule.any_of if spec.target for t in bounds_of(spec.target)
            ):
                try:
                    is_of_family = family(target) == family(cpu)
                except HpcstackError as error:
                    raise rule.place.error(error.message, error.hint) from error
                is_demand = rule.kind == "require" and not rule.any_of[1:]
                if is_of_family and (is_demand or runs_on(target, cpu)):
                    yield target
