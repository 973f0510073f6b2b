"""Describes an unsatisfiable core: each of its rules, and where that rule comes from."""

from dataclasses import replace

from hpcstack.host.profile import this_profile
from hpcstack.recipes.model import Conflict, Variant
from hpcstack.resolver.asp.program import Rule
from hpcstack.resolver.constraints import Constraint
from hpcstack.resolver.explain.error_notes import Row, notes
from hpcstack.resolver.problem import Requirement
from hpcstack.resolver.resolver import Unsatisfiable
from hpcstack.settings.packages import PackageSettings, SpecRule
from hpcstack.spec.accelerators import ARCH_VARIANTS
from hpcstack.spec.spec import Spec
from hpcstack.spec.variants import VariantRequest
from hpcstack.spec.version import Version

# With the headline, the hint and three commands, an error fits in 15 lines.
MAX_ROWS = 8
# If there are more rows, those of low priority are left out first.
_LOW, _MEDIUM, _HIGH = range(3)


def headline(unsat: Unsatisfiable) -> str:
    roots = [unsat.problem.request.specs[index] for index in _root_indexes(unsat)]
    if len(roots) > 1:
        return f"{' and '.join(map(str, roots))} cannot be in one graph"
    if not roots:
        return "the request cannot be built"
    involved = {rule.name for rule in unsat.rules}
    below = " and ".join(str(part) for part in roots[0].dependencies if part.name in involved)
    return f"{replace(roots[0], dependencies=())} cannot be built" + (below and f" with {below}")


def _root_indexes(unsat: Unsatisfiable) -> list[int]:
    return list(dict.fromkeys(constraint.root for constraint in unsat.subjects(Constraint)))


def reasons(unsat: Unsatisfiable) -> list[str]:
    request, roots = unsat.problem.request, _root_indexes(unsat)
    rows = []
    for index in roots[: MAX_ROWS // 2]:
        origin = f"{request.places[index].short} asks for" if request.places else "you asked for"
        rows.append((origin, str(request.specs[index])))
    position = {name: index for index, name in enumerate(unsat.problem.order)}
    rules = sorted(unsat.rules, key=lambda rule: position.get(rule.name, len(position)))
    priority = {_row(rule, unsat): _priority(rule) for rule in rules if _is_shown(rule, unsat)}
    priority |= dict.fromkeys(notes(unsat), _HIGH)
    left_out = len(roots) - len(rows)
    if left_out or len(rows) + len(priority) > MAX_ROWS:
        # Of rows with one priority the deepest stay, because a chain ends in its conflict.
        kept = sorted(priority, key=priority.__getitem__)[len(rows) + 1 - MAX_ROWS :]
        left_out += len(priority) - len(kept)
        rows += [*(row for row in priority if row in kept), ("", f"and {left_out} more")]
    else:
        rows += priority
    width = max((len(origin) for origin, _ in rows), default=0)
    return [f"{origin:<{width}}  {' '.join(text.split())}" for origin, text in rows]


def _priority(rule: Rule) -> int:
    return _LOW if _bare_dependency(rule) else _MEDIUM if rule.kind == "sources" else _HIGH


def _is_shown(rule: Rule, unsat: Unsatisfiable) -> bool:
    """Hides the rules that repeat the request, such as "nccl needs cuda" for `nccl ^cuda@11`."""
    named = {(s.name, part.name) for s in unsat.problem.request.specs for part in s.dependencies}
    is_implied = (rule.name, _bare_dependency(rule)) in named and unsat.subjects(Conflict)
    return rule.kind != "request" and not is_implied


def _bare_dependency(rule: Rule) -> str | None:
    """The dependency's name, if the rule is a dependency with no version and no variants."""
    on = rule.subject
    if isinstance(on, Requirement) and not on.flaw and on.dependency.spec == Spec(on.name):
        return on.name
    return None


def _with(name: str, when: Spec) -> str:
    text = str(when)
    return name + (text if text[:1] in ("", "@", "+", "~") else f" {text}")


def _external_needs(requirement: Requirement, unsat: Unsatisfiable) -> Row:
    host, key = unsat.problem.inputs.host, requirement.dependency.spec.hash
    node = unsat.problem.packages[requirement.package].fixed[requirement.candidate or 0]
    needed = host.declarations[key].spec
    problem = f", which is broken: {host.broken[key].message}" if key in host.broken else ""
    return host.declarations[
        node.hash
    ].place.short, f"the external {node.label} needs {needed}{problem}"


def _row(rule: Rule, unsat: Unsatisfiable) -> Row:
    name, subject, problem = rule.name, rule.subject, unsat.problem
    profile = problem.inputs.host.profile
    machine = "this host" if profile == this_profile() else "the profile's node"
    if isinstance(subject, Requirement):
        dependency = subject.dependency
        if dependency.spec.hash and subject.candidate is not None:
            return _external_needs(subject, unsat)
        text = f"{_with(name, dependency.when)} needs {dependency.spec}"
        more = subject.flaw or dependency.reason
        origin = dependency.place.short if dependency.place else name
        return origin, f"{text}: {more}" if more else text
    if isinstance(subject, Conflict):
        facts = [_with(name, subject.when)]
        facts += [f"building {subject.building}"] if subject.building else []
        facts += [f"{machine} has {key} {getattr(profile, key)}" for key in subject.host]
        return subject.place.short, f"{subject.reason} ({', '.join(facts)})"
    if isinstance(subject, SpecRule):
        return subject.place.short, f"for {name}, the settings {subject}"
    if isinstance(subject, PackageSettings):
        return (
            subject.place.short,
            f"buildable = false forbids building {name}, and no external fits",
        )
    if isinstance(subject, Variant):
        text = f"only {_with(name, subject.when)} has the variant {subject.name}"
        return subject.place.short, text
    if isinstance(subject, Version):
        candidates = problem.packages[name].candidates
        sources = [each.option for each in candidates if each.option and each.version == subject]
        whens = (str(each.when) or ("+binary" if each.binary else "~binary") for each in sources)
        forms = " or ".join(dict.fromkeys(whens))
        return sources[0].place.short, f"{name}@{subject} exists only as {forms}"
    if isinstance(subject, VariantRequest):
        is_detected = subject.name in ARCH_VARIANTS and profile.archs(ARCH_VARIANTS[subject.name])
        return f"the GPUs of {machine}" if is_detected else "the default", f"{name} {subject}"
    if rule.kind == "inherit":
        return "inheritance", f"{name} inherits +{subject}, unless a spec says ^{name}~{subject}"
    if rule.kind == "sole-provider":
        return "the graph", f"can have only one provider of {name}"
    if subject:
        return name, f"its binary has no variant {subject}; to use it anyway, ask for +binary"
    return "the settings", f"stand_ins = false forbids a binary of {name} unless you ask for it"
