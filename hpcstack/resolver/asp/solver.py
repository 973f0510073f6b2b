"""Runs clingo, to find the best choices or a minimal set of rules that contradict each other."""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from hpcstack.resolver.asp.conditions import Conditions
from hpcstack.resolver.asp.encode_defects import encode_defects
from hpcstack.resolver.asp.encode_preferences import PreferenceEncoder
from hpcstack.resolver.asp.encode_recipes import RecipeEncoder
from hpcstack.resolver.asp.encode_request import RequestEncoder
from hpcstack.resolver.asp.encode_settings import SettingsEncoder
from hpcstack.resolver.asp.program import Choices, Rule, RuleKind
from hpcstack.resolver.problem import Problem, Requirement
from hpcstack.spec.spec import Spec

if TYPE_CHECKING:
    import clingo

_RULES = Path(__file__).with_name("rules.lp").read_text()
_OPTIONS = ["--warn=none", "--opt-strategy=usc", "--opt-usc-shrink=min", "--heuristic=Domain"]
_NO_CYCLES = "#edge (P, D) : edge(P, D), acyclic. :- edge(P, P), acyclic."


class Solver:
    """Grounds the program once. Each later query assumes that some of the rules are on.

    `separate_tools` are the build dependencies that get a graph of their own. `baseline` is an
    earlier answer, whose known defects the solver should avoid.
    """

    def __init__(
        self,
        problem: Problem,
        separate_tools: Collection[tuple[str, Spec]] = (),
        baseline: Choices | None = None,
    ) -> None:
        # An install from a lockfile solves nothing, and should not wait for this import.
        import clingo  # noqa: PLC0415

        conditions = Conditions(problem)
        self.program = conditions.program
        RecipeEncoder(conditions, separate_tools).encode()
        request_defaults = RequestEncoder(conditions).encode()
        encode_defects(conditions)
        (settings := SettingsEncoder(conditions)).encode()
        PreferenceEncoder(conditions, request_defaults, settings).encode(baseline)
        switches = ["acyclic", "explaining", *(f"on({i})" for i in range(len(self.program.rules)))]
        text = [_RULES, *self.program.lines, _NO_CYCLES if problem.may_cycle else ""]
        self._control = clingo.Control(_OPTIONS)
        self._settings: Any = self._control.configuration.solve
        with self._control.backend() as backend:
            literals = [backend.add_atom(clingo.parse_term(each)) for each in switches]
            backend.add_rule(literals, choice=True)
        self._acyclic, self._explaining, *self._on = literals
        self._control.add("base", [], "\n".join(text))
        self._control.ground([("base", [])])

    def best(self, *, allow_cycles: bool = False) -> Choices | None:
        acyclic = -self._acyclic if allow_cycles else self._acyclic
        self._settings.opt_mode = "opt"
        answers: list[Collection[clingo.Symbol]] = []
        self._control.solve(
            [*self._on, acyclic, -self._explaining],
            on_model=lambda model: answers.append(model.symbols(shown=True)),
        )
        return self._choices(answers[-1]) if answers else None

    def can_hold(self, rules: Iterable[int]) -> bool:
        """Whether some graph satisfies the rules with these indexes."""
        self._settings.opt_mode = "ignore"
        assumptions = [self._explaining, -self._acyclic, *(self._on[index] for index in rules)]
        return bool(self._control.solve(assumptions).satisfiable)

    def _choices(self, symbols: "Collection[clingo.Symbol]") -> Choices:
        choices, applying = Choices(), []
        for symbol in symbols:
            # Parsing the text costs one call into clingo. Reading the arguments would cost ten.
            predicate, _, inside = str(symbol)[:-1].partition("(")
            first, *rest = inside.replace('"', "").split(",")
            if predicate == "pick":
                choices.candidates[first] = int(rest[0])
            elif predicate in ("has", "value"):
                choices.variants.setdefault(first, {}).setdefault(rest[0], []).extend(rest[1:])
            elif predicate == "uses":
                choices.uses.setdefault(first, {})[rest[0]] = rest[1]
            elif predicate == "is":
                choices.providers[first] = rest[0]
            elif predicate == "reused":
                choices.reused[first] = max(rest[0], choices.reused.get(first, ""))
            elif predicate == "defective":
                choices.defective.add(first)
            else:
                applying.append(int(first))
        for requirement in (self.program.rules[index].subject for index in sorted(applying)):
            assert isinstance(requirement, Requirement)
            choices.requirements.setdefault(requirement.package, []).append(requirement)
        return choices

    def unsat_core(self) -> list[Rule]:
        """Rules that cannot all hold, but can hold once any one of them is removed."""
        rules = self.program.rules
        kinds = get_args(RuleKind)
        rest = sorted(range(len(rules)), key=lambda index: kinds.index(rules[index].kind))
        needed: list[int] = []

        def holds_without(count: int) -> bool:
            return self.can_hold([*needed, *rest[count:]])

        # Drop leading rules while the rest stay unsatisfiable. The next rule is part of the core.
        while rest:
            most = 1
            while most < len(rest) and not holds_without(most):
                most *= 8
            counts = range(most // 8 + 1, min(most, len(rest)) + 1)
            count = counts.start + bisect_left(counts, True, key=holds_without)
            needed += rest[count - 1 : count]
            rest = rest[count:]
        return [rules[index] for index in sorted(needed)]
