"""Translates specs to literals of the logic program. None is a literal that can never hold."""

from collections.abc import Iterable
from dataclasses import replace

from hpcstack.recipes.read_variants import canonical_variants
from hpcstack.resolver.asp.program import Program, atom
from hpcstack.resolver.problem import Package, Problem
from hpcstack.spec.matching import compiler_of_external, matches_node
from hpcstack.spec.node import Node
from hpcstack.spec.spec import Spec
from hpcstack.spec.targets import target_fits
from hpcstack.spec.variants import VariantRequest
from hpcstack.spec.version import VersionSet
from hpcstack.support.errors import HpcstackError


class Conditions:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.program = problem, Program()
        self._known: dict[tuple[str, Spec | VersionSet], str | None] = {}
        self._groups: dict[tuple[str, tuple[int, ...]], int] = {}
        # The values that any spec names. A variant with no list of values can have only these.
        self.named_values: dict[str, set[str]] = {}

    def any_of(self, bodies: Iterable[Iterable[str | None]]) -> str | None:
        possible = [body for body in map(tuple, bodies) if None not in body]
        if len(possible) == 1 and len(possible[0]) == 1:
            return possible[0][0]
        head = atom("holds", len(self.program.lines))
        for body in possible:
            self.program.derive(head, *body)
        return head if possible else None

    def of(self, package: Package, spec: Spec) -> str | None:
        """Holds if the package is in the graph and satisfies `spec`, whose name is ignored."""
        key = package.name, spec
        if key not in self._known:
            body = [self._version(package, spec.versions)] if spec.versions else []
            body += [self._hash(package, spec.hash)] if spec.hash else []
            body += [self._variant(package, each) for each in spec.variants]
            body += [self._compiler(package, spec.compiler)] if spec.compiler else []
            body += [self._target(package, spec.target)] if spec.target else []
            body += [self.below(package, part) for part in spec.dependencies]
            # Each literal above already implies that the package is in the graph.
            self._known[key] = self.any_of([body or [atom("node", package.name)]])
        return self._known[key]

    def as_named(self, package: Package, spec: Spec) -> str | None:
        """Like `of`, but `spec` may name a virtual that the package provides."""
        if spec.name == package.name:
            return self.of(package, spec)
        try:
            own = canonical_variants(replace(spec, versions=VersionSet()), package.recipe)
        except HpcstackError:
            return None
        return self.any_of(
            (self.of(package, own), self.of(package, each.when))
            for each in package.recipe.provides
            if each.serves(spec)
        )

    def below(self, package: Package, part: Spec) -> str | None:
        """Holds if the package satisfies `^part`."""
        try:
            part = self.problem.inputs.repository.canonical(part)
        except HpcstackError:
            if part.name not in self.problem.packages:
                return None
        others = self.problem.packages_for(part.name)
        for other in others:
            self.program.fact("asked_about", other.name)
        return self.any_of(
            (atom("below", package.name, each.name), self.as_named(each, part)) for each in others
        )

    def _version(self, package: Package, versions: VersionSet) -> str | None:
        if (key := (package.name, versions)) not in self._known:
            matching = (i for i, each in enumerate(package.candidates) if each.version in versions)
            self._known[key] = self.picks(package, matching)
        return self._known[key]

    def _hash(self, package: Package, start: str) -> str | None:
        fixed = package.fixed.items()
        return self.picks(package, (index for index, node in fixed if node.hash.startswith(start)))

    def exempt_externals(self, package: Package, kind: str) -> str | None:
        """Holds if the package is an external that need not have a requested compiler or target.

        That is so if there is no other choice, and for a build tool from the host.
        """
        host = self.problem.inputs.host

        def is_exempt(node: Node) -> bool:
            is_known = kind == "compiler" and compiler_of_external(node)
            return not (host.is_optional(node) and (is_known or package.sources))

        fixed = package.fixed.items()
        return self.picks(package, (i for i, node in fixed if node.external and is_exempt(node)))

    def picks(self, package: Package, indexes: Iterable[int]) -> str | None:
        """Holds if the package uses one of the candidates with these indexes."""
        candidates = tuple(indexes)
        if len(candidates) <= 1:
            return atom("pick", package.name, *candidates) if candidates else None
        if len(candidates) == len(package.candidates):
            return atom("node", package.name)
        key = package.name, candidates
        if key not in self._groups:
            self._groups[key] = len(self._groups)
            for index in candidates:
                self.program.fact("in_group", package.name, index, self._groups[key])
        return atom("picks_from", self._groups[key])

    def _variant(self, package: Package, request: VariantRequest) -> str | None:
        owners = (package.recipe.variants, *(node.variants for node in package.fixed.values()))
        if not any(request.name in variants for variants in owners):
            return None
        self.named_values.setdefault(request.name, set()).update(request.values)
        body = [atom("value", package.name, request.name, word) for word in request.values]
        if request.exact:
            value = atom("value", package.name, request.name)[:-1]
            body.append(f"#count {{ X : {value},X) }} {len(request.values)}")
        return self.any_of([body])

    def _compiler(self, package: Package, spec: Spec) -> str | None:
        pinned = [node for node in self.problem.pinned if node.is_compiler]
        fitting = {n.hash for n in (*self.problem.compilers, *pinned) if matches_node(n, spec)}
        makers = ((index, compiler_of_external(node)) for index, node in package.fixed.items())
        externals = (index for index, each in makers if each and matches_node(each, spec))
        uses = ([atom("uses", package.name, "compiler", key)] for key in sorted(fitting))
        return self.any_of([*uses, [self.picks(package, externals)]])

    def _target(self, package: Package, wanted: str) -> str | None:
        platform = self.problem.inputs.host.platform
        # These conditions hold for every target of the platform's CPU family.
        if {family := platform.rpartition("-")[2], f"{family}:"} & {*wanted.split(",")}:
            return atom("node", package.name)
        return self.uses_target(package, wanted)

    def uses_target(self, package: Package, wanted: str) -> str | None:
        fitting = (each for each in self.problem.targets if target_fits(wanted, each))
        return self.any_of([atom("uses", package.name, "target", each)] for each in fitting)
