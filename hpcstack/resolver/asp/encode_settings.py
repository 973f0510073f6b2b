"""Encodes the `[packages]` settings: requirements, conflicts, and what may be built."""

from collections.abc import Iterator
from dataclasses import replace

from hpcstack.host.compilers import family_name
from hpcstack.recipes.read_variants import canonical_variants
from hpcstack.resolver.asp.conditions import Conditions
from hpcstack.resolver.asp.program import atom, no
from hpcstack.resolver.problem import Package
from hpcstack.settings.packages import SpecRule
from hpcstack.spec.spec import ALWAYS, Spec
from hpcstack.support.errors import HpcstackError

# A weight, and the body of a rule under which it is a cost.
Cost = tuple[int, tuple[str | None, ...]]


class SettingsEncoder:
    def __init__(self, conditions: Conditions) -> None:
        self.conditions, self.program = conditions, conditions.program
        self.problem, self.settings = conditions.problem, conditions.problem.settings

    def encode(self) -> None:
        for name in self.problem.order:
            for rule, applies, options in self._rules(name, "require"):
                on = atom("on", self.program.rule("setting", name, rule))
                self.program.forbid(on, *applies, *map(no, options))
                variants = (each for spec in rule.any_of for each in spec.variants)
                for variant in variants if rule in self.settings.own(name, "require") else ():
                    self.program.derive(atom("stated", name, variant.name), *applies)
            for rule, applies, options in self._rules(name, "conflict"):
                on = atom("on", self.program.rule("setting", name, rule))
                for option in options:
                    self.program.forbid(on, *applies, option)
        for name, package in self.problem.packages.items():
            virtuals = [each.virtual for each in package.recipe.provides]
            if table := self.settings.forbidding_build(name, virtuals):
                on = atom("on", self.program.rule("setting", name, table))
                self.program.forbid(on, atom("built", name), f'not reused("{name}",_)')

    def costs(self, name: str) -> Iterator[Cost]:
        """Each spec of a rule costs something, unless it or an earlier one holds."""
        rules = [*self._rules(name, "require"), *self._rules(name, "prefer")]
        for weight, (_, applies, options) in enumerate(reversed(rules), 1):
            for count in range(1, len(options) + 1):
                yield weight, (*applies, *map(no, options[:count]))

    def _rules(
        self, name: str, kind: str
    ) -> Iterator[tuple[SpecRule, tuple[str | None, ...], list[str | None]]]:
        """Yields each rule, the condition under which it applies, and a literal for each spec."""
        package = self.problem.packages.get(name)
        for rule in self.settings.own(name, kind):
            options = [self._holds(name, spec, rule) for spec in rule.any_of]
            yield rule, (self._holds(name, rule.when, rule),), options
        if package and package.sources:
            for rule in self.settings.inherited(name, kind):
                applies = atom("built", name), self._holds(name, rule.when, rule, for_all=True)
                yield rule, applies, [self._for_all(package, spec, rule) for spec in rule.any_of]

    def _for_all(self, package: Package, spec: Spec, rule: SpecRule) -> str | None:
        """What is asked of all packages holds for one that lacks the variant or the dependency."""
        if rule.kind == "conflict":
            return self._holds(package.name, spec, rule, for_all=True)
        name, any_of, of = package.name, self.conditions.any_of, self.conditions.of
        body = [self._holds(name, replace(spec, variants=(), dependencies=()), rule, for_all=True)]
        for variant in canonical_variants(spec, package.recipe, lenient=True).variants:
            lacks = atom("node", name), no(atom("has", name, variant.name))
            body.append(any_of([[of(package, Spec(variants=(variant,)))], lacks]))
        for part in spec.dependencies:
            below = self.conditions.below
            providers = self.problem.virtuals.items()
            names = [part.name, *(virtual for virtual, each in providers if part.name in each)]
            lacks_any = (no(below(package, Spec(each))) for each in names)
            body.append(any_of([[below(package, part)], [atom("node", name), *lacks_any]]))
        return any_of([body])

    def _holds(self, name: str, spec: Spec, rule: SpecRule, *, for_all: bool = False) -> str | None:
        """Holds if the package, or the provider of the virtual, satisfies `spec`."""
        if spec == ALWAYS:
            return atom("node" if name in self.problem.packages else "wanted", name)
        wanted = self.problem.inputs.repository.own_name(spec.name)
        if spec.compiler:
            compiler = replace(spec.compiler, name=family_name(spec.compiler.name))
            spec = replace(spec, compiler=compiler)
        bodies = []
        for package in self.problem.packages_for(name):
            if wanted not in ("", name, package.name):
                continue
            try:
                own = canonical_variants(spec, package.recipe) if package.recipe.place else spec
            except HpcstackError as error:
                if for_all or not (wanted or name == package.name):
                    continue
                raise rule.place.error(error.message, error.hint) from error
            chosen = atom("node", name) if name == package.name else atom("is", name, package.name)
            own = replace(own, name=wanted or name)
            bodies += [(chosen, *body) for body in self._bodies(package, own, rule)]
        return self.conditions.any_of(bodies)

    def _bodies(
        self, package: Package, spec: Spec, rule: SpecRule
    ) -> Iterator[tuple[str | None, ...]]:
        conditions, plain = self.conditions, replace(spec, target="")
        target = conditions.uses_target(package, spec.target) if spec.target else ""
        yield conditions.as_named(package, plain), target
        if rule.kind == "require" and (spec.compiler or spec.target):
            exempt = conditions.exempt_externals(package, "compiler" if spec.compiler else "target")
            yield exempt, conditions.as_named(package, replace(plain, compiler=None))
