"""The text of a logic program, the rules in it that an error can name, and its answer."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from hpcstack.recipes.model import Conflict, Variant
from hpcstack.resolver.constraints import Constraint
from hpcstack.resolver.problem import Requirement
from hpcstack.settings.packages import PackageSettings, SpecRule
from hpcstack.spec.spec import Spec
from hpcstack.spec.variants import VariantRequest
from hpcstack.spec.version import Version

# The search for an unsatisfiable core drops rules in this order, so that the rules with a written
# reason stay longest.
RuleKind = Literal[
    "sources",
    "variant",
    "default-arch",
    "binary-fallback",
    "sole-provider",
    "inherit",
    "dependency",
    "conflict",
    "setting",
    "request",
]
RuleSubject = (
    Constraint
    | Requirement
    | Conflict
    | Variant
    | Version
    | str
    | VariantRequest
    | SpecRule
    | PackageSettings
)


class Rule(Struct, frozen=True):
    kind: RuleKind
    name: str
    subject: RuleSubject


class Choices(Struct):
    """The solver's answer. The keys of `providers` include virtuals; all others are packages."""

    candidates: dict[str, int] = {}
    variants: dict[str, dict[str, list[str]]] = {}
    uses: dict[str, dict[str, str]] = {}
    requirements: dict[str, list[Requirement]] = {}
    providers: dict[str, str] = {}
    reused: dict[str, str] = {}  # where the reused build is: "store" or "cache"
    defective: set[str] = set()


def compilers_in_conflict(rules: Iterable[Rule]) -> list[Spec]:
    conflicts = [rule.subject for rule in rules if isinstance(rule.subject, Conflict)]
    conditions = [each for c in conflicts for each in (c.when, c.building) if each]
    return [each.compiler for each in conditions if each.compiler]


def atom(predicate: str, *terms: str | int) -> str:
    """Writes an atom. No escaping is needed: the parsers allow no quotes in names and values."""
    written = [f'"{term}"' if isinstance(term, str) else str(term) for term in terms]
    return f"{predicate}({','.join(written)})"


class Program:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.rules: list[Rule] = []

    def rule(self, kind: RuleKind, name: str, subject: RuleSubject = "") -> int:
        """Registers a rule and returns its index. The atom `on(index)` switches the rule on."""
        self.rules.append(Rule(kind, name, subject))
        return len(self.rules) - 1

    def fact(self, predicate: str, *terms: str | int) -> None:
        self.lines.append(f"{atom(predicate, *terms)}.")

    def derive(self, head: str, *body: str | None) -> None:
        """Adds `head :- body`, unless the body contains None and so can never hold."""
        if None not in body:
            self.lines.append(f"{head} :- {', '.join(filter(None, body))}.")

    def forbid(self, *body: str | None) -> None:
        self.derive("", *body)


def no(literal: str | None) -> str:
    return f"not {literal}" if literal else ""
