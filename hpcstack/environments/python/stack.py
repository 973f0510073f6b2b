"""The stack as the pip list sees it: the projects that it provides, and what it could change."""

import contextlib
from collections.abc import Iterator, Mapping

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from hpcstack.context import Context
from hpcstack.environments.lock.preferences import Unlocked, prefer_locked
from hpcstack.environments.python.conflicts import PipUnsatisfiable
from hpcstack.environments.python.distributions import Distribution, Distributions
from hpcstack.environments.python.finder import best_file
from hpcstack.environments.python.index_versions import with_wheel
from hpcstack.environments.python.provided_packages import provided_by, providers_in, python_of
from hpcstack.environments.python.provider import Candidate
from hpcstack.environments.python.target import TargetPython
from hpcstack.recipes.model import Recipe
from hpcstack.resolver.request import Request
from hpcstack.resolver.resolver import Unsatisfiable, solve
from hpcstack.spec import version as spec_version
from hpcstack.spec.graph import Graph


class Stack:
    """A resolved stack. It keeps its Python, and changes other versions as the pip list asks."""

    def __init__(
        self, request: Request, context: Context, graph: Graph, distributions: Distributions
    ) -> None:
        self._request, self.context, self._distributions = request, context, distributions
        if (python := python_of(graph)) is None:
            hint = 'add "python" to the specs'
            raise PipUnsatisfiable("the environment has a pip list, but no Python", hint=hint)
        self._python, self._first, host = python, graph, context.host
        self.target = TargetPython(python.version, host.profile if host.is_foreign else None)
        self._moved: dict[str, Version] = {}
        self._refused: set[tuple[str, Version]] = set()
        self._solved: dict[frozenset[tuple[str, Version]], tuple[Graph, Context] | None] = {}
        self._providers = providers_in(graph)
        self.graph, self.provided, self._base = graph, provided_by(graph), context

    def other_versions(self, name: str, wanted: SpecifierSet) -> Iterator[Version]:
        node = self._providers[name]
        if self._base.host.is_bound(node.name):
            return
        specs = [each for each in self._request.specs if each.name == node.name]
        seen = {Version(self.provided[name])}
        for version in self._offered(name, self._base.repository.get(node.name)):
            is_open = version not in seen and (name, version) not in self._refused
            seen.add(version)
            if is_open and wanted.contains(version) and not version.local:
                fits = all(spec_version.Version(str(version)) in each.versions for each in specs)
                yield from [version] * bool(fits and self._solve({name: version}))

    def _offered(self, name: str, recipe: Recipe) -> Iterator[Version]:
        """The recipe's own versions come first, because someone has looked at their sources."""
        for release in recipe.releases:
            with contextlib.suppress(InvalidVersion):
                yield Version(str(release.version))
        if recipe.index_versions:
            yield from (v for v in self._distributions.finder.files(name) if not v.is_prerelease)

    def _recipe_of_only(self, name: str, version: Version) -> Recipe:
        recipe = self._base.repository.get(self._providers[name].name)
        if recipe.index_versions and str(version) not in (str(r.version) for r in recipe.releases):
            files = self._distributions.finder.files(name).get(version, [])
            if file := best_file(files, self.target, builds=False):
                wheel = self._distributions.artifact(Distribution(name, version, file))
                wheel, platform = replace(wheel, unpack=True), self._base.host.platform
                recipe = with_wheel(recipe, str(version), wheel, self._python, platform)
        return replace(
            recipe, releases=tuple(r for r in recipe.releases if str(r.version) == str(version))
        )

    def _solve(self, versions: Mapping[str, Version]) -> tuple[Graph, Context] | None:
        """Returns the stack with these versions of some projects, if there is one."""
        if (key := frozenset(versions.items())) not in self._solved:
            self._solved[key] = None
            recipes = [self._recipe_of_only(*each) for each in versions.items()]
            repository = self._base.repository.with_recipes(recipes)
            context = replace(self._base, repository=repository)
            unlocked = Unlocked({each.name for each in recipes})
            request = prefer_locked(
                self._request, self._first, unlocked, repository, context.availability
            )
            with contextlib.suppress(Unsatisfiable):
                graph = (
                    solve(request, context.inputs)
                    if all(r.releases for r in recipes)
                    else Graph(())
                )
                python, provided = python_of(graph), provided_by(graph)
                has_all = all(provided.get(name) == str(each) for name, each in versions.items())
                if has_all and python and python.version == self._python.version:
                    self._solved[key] = graph, context
        return self._solved[key]

    def follow(self, chosen: Mapping[str, Candidate]) -> bool:
        """Changes to the versions that the pip list has chosen. Returns whether it had them all."""
        asked = {n: c.version for n, c in chosen.items() if c.version and not c.distribution}
        changed = {n: v for n, v in asked.items() if v != Version(self.provided[n])}
        if changed and (solved := self._solve(self._moved | changed)):
            self._moved |= changed
            self.graph, self.context = solved
            self.provided = provided_by(self.graph)
            self._providers |= providers_in(self.graph)
        elif changed:
            # Each of them is possible alone, so one must give way.
            self._refused.add(max(changed.items()))
        return not changed
