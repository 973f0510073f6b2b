"""Resolves a request: first its compilers, then the graph, then any separate build tools."""

from dataclasses import replace
from typing import TypeVar

from msgspec import structs

from hpcstack.host.compilers import FAMILIES, family_name
from hpcstack.recipes.model import Conflict
from hpcstack.resolver.asp.program import Rule
from hpcstack.resolver.asp.solver import Solver
from hpcstack.resolver.hash_and_git_specs import canonical_request, node_by_hash
from hpcstack.resolver.problem import Problem, Requirement
from hpcstack.resolver.request import Request, ResolverInputs
from hpcstack.resolver.solution_graph import cycle_error, solution_graph
from hpcstack.settings.packages import ALL
from hpcstack.spec.graph import Graph
from hpcstack.spec.matching import matches_node
from hpcstack.spec.node import Node
from hpcstack.spec.spec import Spec
from hpcstack.support.errors import HpcstackError, did_you_mean

# How many levels of build tools may get graphs of their own.
_MAX_DEPTH = 3

T = TypeVar("T")


class Unsatisfiable(Exception):
    """No graph satisfies `problem`, because of `rules`. The explain package writes the message."""

    def __init__(self, problem: Problem, rules: list[Rule]) -> None:
        super().__init__(problem.request.specs)
        self.problem, self.rules = problem, rules

    def subjects(self, kind: type[T]) -> list[T]:
        return [rule.subject for rule in self.rules if isinstance(rule.subject, kind)]


def solve(request: Request, inputs: ResolverInputs, depth: int = 0) -> Graph:
    """The best graph, with its roots in the request's order but compilers first."""
    inputs.store.upstreams.require()
    request = _with_family_names(canonical_request(request, inputs))
    compilers, as_roots = _compilers(request, inputs)
    asked = request.specs
    if as_roots:
        rest = [index for index in range(len(asked)) if index not in as_roots]
        places = tuple(request.places[index] for index in rest) if request.places else ()
        request = replace(request, specs=tuple(asked[index] for index in rest), places=places)
    graph = None
    while graph is None:
        problem = Problem(request, inputs, list(compilers.roots))
        only_sources = (each.sources and not each.fixed for each in problem.packages.values())
        if not problem.compilers and any(only_sources):
            raise HpcstackError(
                "there is no C compiler on the PATH",
                hint="install gcc and g++, load your site's compiler module, "
                "or declare an external",
                code="no-compiler",
            )
        graph = _solve_with_tools(problem, compilers, depth)
    return Graph([*as_roots.values(), *graph.roots], [*compilers, *graph]) if as_roots else graph


def _solve_with_tools(problem: Problem, compilers: Graph, depth: int) -> Graph | None:
    """Solves one graph. A build tool that makes it unsatisfiable gets a graph of its own.

    Returns None if the modules of a chosen `buildable` external fail. It is no candidate next time.
    """
    separate: set[tuple[str, Spec]] = set()
    first: Unsatisfiable | None = None
    while (choices := (solver := Solver(problem, separate)).best()) is None:
        if problem.may_cycle and (cyclic := solver.best(allow_cycles=True)):
            raise cycle_error(problem, cyclic)
        unsat = Unsatisfiable(problem, solver.unsat_core())
        first = first or unsat
        tool = _tool_to_separate(unsat) if depth < _MAX_DEPTH else None
        if tool is None or tool.key in separate:
            raise first
        separate.add(tool.key)
    if choices.defective:
        choices = Solver(problem, separate, baseline=choices).best() or choices
    host = problem.inputs.host
    chosen = (problem.packages[n].candidates[i].fixed for n, i in choices.candidates.items())
    optional = (node for node in chosen if node and host.is_optional(node))
    if [node for node in optional if node.hash not in host.broken and not host.can_load(node)]:
        return None
    tools = {}
    for tool in (r for each in choices.requirements.values() for r in each if r.key in separate):
        specs = (tool.dependency.spec,)
        alone = replace(problem.request, specs=specs, places=(), as_tools=True, preferences={})
        try:
            tools[tool] = solve(alone, problem.inputs, depth + 1)
        except Unsatisfiable as unsat:
            raise first or unsat from None
    return solution_graph(problem, choices, compilers, tools)


def _tool_to_separate(unsat: Unsatisfiable) -> Requirement | None:
    if any(each.when.dependencies or each.building for each in unsat.subjects(Conflict)):
        return None
    named = {part.name for spec in unsat.problem.request.specs for part in spec.dependencies}
    requirements = (each for each in unsat.subjects(Requirement) if each.name not in named)
    tools = [each for each in requirements if each.dependency.types == ("build",) and not each.flaw]
    # A tool with a version or a variant is the more likely cause, so it comes first.
    return min(tools, key=lambda each: each.dependency.spec == Spec(each.name), default=None)


def _with_family_names(request: Request) -> Request:
    def renamed(compiler: Spec | None) -> Spec | None:
        return replace(compiler, name=family_name(compiler.name)) if compiler else None

    def in_spec(spec: Spec) -> Spec:
        below = tuple(map(in_spec, spec.dependencies))
        return replace(spec, compiler=renamed(spec.compiler), dependencies=below)

    specs = tuple(map(in_spec, request.specs))
    return replace(request, specs=specs, compiler=renamed(request.compiler))


def _compilers(request: Request, inputs: ResolverInputs) -> tuple[Graph, dict[int, Node]]:
    """The compilers to choose from, and those that are also roots, by the index of their spec.

    A compiler is built only if it is requested. The host's compiler builds it, in its own graph.
    """
    nodes: list[Node] = []
    as_roots: dict[int, Node] = {}
    first: list[Node] = []
    others: list[Node] = []
    asked = [part.compiler for spec in request.specs for part in spec.walk()]
    default = request.compiler or inputs.settings.compiler
    for wanted in dict.fromkeys(filter(None, [default, *asked])):
        root = next((i for i, s in enumerate(request.specs) if _asks_for(s, wanted, inputs)), None)
        known = (*first, *others, *inputs.host.compilers)
        if root is None and any(matches_node(each, wanted) for each in known):
            continue
        if wanted.hash:
            graph = inputs.store.graph([node_by_hash(wanted, inputs)])
        else:
            graph = _built_compiler(wanted, root, request, inputs)
        compiler = graph.roots[0]
        if not compiler.is_compiler:
            message = f"{compiler} is not a compiler"
            raise HpcstackError(message, hint=_on_host(inputs), code="no-compiler")
        if root is not None:
            as_roots[root] = compiler
        (others if root is None else first).append(compiler)
        nodes += graph
    return Graph([*first, *inputs.host.compilers, *others], nodes), as_roots


def _asks_for(root: Spec, compiler: Spec, inputs: ResolverInputs) -> bool:
    """Whether a root is this compiler, as in specs = ["gcc@12"] with compiler = "gcc@12"."""
    if root.name != compiler.name or root.compiler or compiler.hash or root.hash:
        return False
    versions = (each.version for each in inputs.repository.get(root.name).releases)
    both = any(each in root.versions and each in compiler.versions for each in versions)
    declared = (each for each in inputs.host.compilers if each.hash in inputs.host.declarations)
    is_external = inputs.host.is_bound(root.name) or any(matches_node(n, root) for n in declared)
    return both and not is_external


def _built_compiler(
    wanted: Spec, root: int | None, request: Request, inputs: ResolverInputs
) -> Graph:
    recipe = inputs.repository.find(wanted.name) if wanted.name in FAMILIES else None
    if recipe is None or not any(each.version in wanted.versions for each in recipe.releases):
        details = [_on_host(inputs), *inputs.host.unusable(wanted.name)[:3]]
        if recipe and (versions := ", ".join(str(each.version) for each in recipe.releases)):
            details.append(f"hpcstack can build {wanted.name} {versions}")
        typo = did_you_mean(wanted.name, FAMILIES) if wanted.name not in FAMILIES else ""
        raise HpcstackError(
            f"there is no compiler {wanted}",
            details=details,
            hint=typo or "choose one of these compilers, or declare yours under [externals]",
            code="no-compiler",
        )
    own = replace(
        request,
        specs=(wanted,) if root is None else (wanted, request.specs[root]),
        places=(),
        compiler=None,
        variants=(),
        as_tools=False,
        not_external=frozenset({wanted.name}),
    )
    # What the settings ask of all packages may be this very compiler.
    packages = {name: each for name, each in inputs.settings.packages.items() if name != ALL}
    settings = replace(inputs.settings, compiler=None, packages=packages)
    return solve(own, structs.replace(inputs, settings=settings))


def _on_host(inputs: ResolverInputs) -> str:
    return "this host has " + (", ".join(each.label for each in inputs.host.compilers) or "none")
