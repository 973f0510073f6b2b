"""Finds installed packages by spec or by environment."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hpcstack.api.arguments import Specs, as_specs, one_spec
from hpcstack.context import Context
from hpcstack.environments.locator import Locator, locate
from hpcstack.environments.state.generations import (
    current_generation,
    installed_entries,
    installed_generations,
)
from hpcstack.host.declared_externals import external_problem
from hpcstack.spec.graph import Graph
from hpcstack.spec.matching import matches_node
from hpcstack.spec.node import HASHED_DEPS, Node
from hpcstack.spec.spec import Spec
from hpcstack.spec.version import Version
from hpcstack.store.damage import Closure, MissingPackage, closure_of, whole_store
from hpcstack.store.receipt import Receipt
from hpcstack.store.store import Store
from hpcstack.support.errors import Damaged, HpcstackError

_MAX_LISTED = 12


def everything(store: Store, *, ordered: bool = True) -> Closure:
    """Returns all installed packages, and all that the store or an environment has lost."""
    states = (state for _, state in installed_generations(store.root))
    used = {key: name for state in states for key, name in state.package_names.items()}
    return whole_store(store, used, ordered=ordered)


class Lookup:
    """Queries on the store that understand aliases, virtual packages and environments."""

    def __init__(self, context: Context) -> None:
        self._settings, self._repository = context.settings, context.repository
        self._host, self._store, self._inputs = context.host, context.store, context.inputs

    def matching(self, spec: Spec) -> list[Receipt]:
        """Returns the receipts that match `spec`, for any platform."""
        spec, recipes = self.canonical(spec), self._repository
        is_virtual = not recipes.find(spec.name) and bool(recipes.providers(spec.name))
        return self._store.matching(spec, is_virtual=is_virtual)

    def require(self, spec: Spec, *, any_platform: bool = False) -> list[Receipt]:
        """Returns the receipts that match `spec`, and raises an error if there is none."""
        found = self.matching(spec)
        found = [r for r in found if any_platform or r.node.platform == self._host.platform]
        if not found:
            raise self.not_installed(spec)
        return found

    def one(self, spec: Specs, *, any_platform: bool = False) -> Receipt:
        """Returns the only receipt that matches `spec`."""
        spec = one_spec(spec)
        found = self.require(spec, any_platform=any_platform)
        if len(found) > 1:
            likeliest = max(found, key=lambda each: (each.explicit, each.installed_at)).node
            raise HpcstackError(
                f"{spec} matches {len(found)} installed packages",
                details=self._describe(found),
                hint=f"choose one by its hash, such as {likeliest.name}/{likeliest.hash}",
                code="ambiguous",
            )
        return found[0]

    def externals(self, spec: Spec) -> list[Node]:
        """Returns the declared externals that match `spec`."""
        if not self._settings.externals:
            return []
        # The resolver's modules are slow to import, and most roots declare no external.
        from hpcstack.resolver.external_graph import matching_externals  # noqa: PLC0415

        return matching_externals(self.canonical(spec), self._inputs)

    def loadable(self, specs: Specs) -> Graph:
        """Like `graph`, but a spec that matches no installed package may name an external."""
        wanted = as_specs(specs)
        chosen = {spec: node for spec in wanted if (node := self.one_external(spec))}
        if not chosen:
            return self.graph(specs)
        from hpcstack.resolver.external_graph import external_graph  # noqa: PLC0415

        graphs = (
            external_graph([chosen[spec]], self._inputs) if spec in chosen else self.graph(spec)
            for spec in wanted
        )
        return Graph.union(list(graphs))

    def one_external(self, spec: Spec) -> Node | None:
        """Returns the only external that matches `spec`, unless an installed package does."""
        if not self._settings.externals or self.matching(spec) or self.lost(spec):
            return None
        found = self.externals(spec)
        if len(found) > 1:
            raise HpcstackError(
                f"{spec} matches {len(found)} externals",
                details=list(map(self._describe_external, found[:_MAX_LISTED])),
                hint=f"choose one by its version or hash, such as {found[0].name}/{found[0].hash}",
                code="ambiguous",
            )
        name = self._repository.own_name(spec.name)
        if not found and self._host.is_declared(name):
            for node in self._host.declared(self._repository.get(name)):
                if node.hash in self._host.broken and matches_node(node, replace(spec, name=name)):
                    raise self._host.broken[node.hash]
        for node in found:
            if problem := external_problem(self._store.prefix(node), None):
                place = self._host.declarations[node.hash].place
                raise place.error(f"the external {node.label} is not usable: {problem}")
        return found[0] if found else None

    def _describe_external(self, node: Node) -> str:
        declared = self._host.declarations[node.hash]
        return (
            f"{node.hash}  {declared.spec}  {' '.join(f'^{each}' for each in declared.depends[:4])}"
        )

    def graph(
        self, specs: Specs | None, environment: str | Path | None = None, *, files: bool = False
    ) -> Graph:
        """Returns the installed graph of the environment, or else of one package for each spec.

        It fails if a receipt is lost, and with `files` also if any other file of a package is.
        """
        store, platform = self._store, self._host.platform
        if environment:
            states = [current_generation(each, platform) for each in self.entries(environment)]
            roots = {key for state in states for key in state.roots}
            names = {key: name for state in states for key, name in state.package_names.items()}
            subject, scope = f"the environment {environment}", ["-e", str(environment)]
        else:
            nodes = [self.one(spec).node for spec in as_specs(specs)]
            names = {node.hash: node.name for node in nodes}
            subject, roots = ", ".join(node.label for node in nodes), set(names)
            scope = [f"{node.name}/{node.hash}" for node in nodes]
        closure = closure_of(store, names)
        if problems := closure.problems(store) if files else list(map(str, closure.missing)):
            raise Damaged(subject, problems, *scope)
        if environment:
            nodes = sorted((r.node for r in closure.receipts if r.node.hash in roots), key=str)
        return store.graph(nodes)

    def entries(self, environment: str | Path) -> list[Locator]:
        """Returns the selected matrix entries. An installed one does not need its manifest."""
        locator = locate(environment, self._settings.root)
        installed = installed_entries(locator, self._host.platform)
        if locator.entry_name or list(installed) == [""]:
            return [locator]
        # The manifest reader would make `find` and `location` a sixth slower.
        from hpcstack.environments.manifest.model import load_environment  # noqa: PLC0415

        try:
            names = load_environment(locator, self._settings).selected_entries
        except HpcstackError:
            if not installed:
                raise
            names = []
        return list(map(locator.on, filter(None, names) if any(names) else installed or [""]))

    def lost(self, spec: Spec) -> list[MissingPackage]:
        """Returns the packages without a receipt that may match `spec`."""
        name = self._repository.own_name(spec.name)
        return [
            each
            for each in everything(self._store).missing
            if each.node.hash.startswith(spec.hash) and name in ("", each.node.name)
            if not each.node.version or Version(each.node.version) in spec.versions
        ]

    def receipts(self, graph: Graph) -> list[Receipt]:
        """Returns the receipts of the roots and their dependencies, with dependencies first."""
        return list(filter(None, map(self._store.receipt, graph.closure(graph.roots, HASHED_DEPS))))

    def canonical(self, spec: Spec) -> Spec:
        """Normalises `spec` by the recipes. A package may outlive its recipe or its variants."""
        try:
            return self._repository.canonical(spec)
        except HpcstackError:
            if any(map(self._disables_unknown_variant, (spec, *spec.dependencies))):
                raise
            is_installed = bool(self._store.receipts([spec.name]))
            if is_installed and (not spec.variants or self._store.matching(spec)):
                return spec
            if self._repository.find(spec.name) or self._repository.providers(spec.name):
                raise
            return spec

    def _disables_unknown_variant(self, spec: Spec) -> bool:
        """Detects a misspelled `~variant`, which would otherwise match every build."""
        known = {name for each in self._store.receipts([spec.name]) for name in each.node.variants}
        return any(each.is_off and each.name not in known for each in spec.variants)

    def not_installed(self, spec: Spec) -> HpcstackError:
        if lost := self.lost(spec):
            return Damaged(str(spec), map(str, lost), *(f"/{each.node.hash}" for each in lost))
        error = HpcstackError(f"{spec} is not installed", code="not-installed")
        if self.externals(spec):
            error.message = f"{spec} is an external, which hpcstack has not installed"
            error.hint = "to use it, load the site's own module, or run:"
            error.commands = [f"hpcstack run {spec} -- COMMAND"]
            return error
        if spec.hash:
            error.hint = "'hpcstack find' lists the installed packages"
            return error
        others = self.matching(Spec(spec.name))
        if not others:
            # This raises a better error if the package or a variant is unknown.
            self._repository.canonical(spec)
        error.details = [f"installed: {line}" for line in self._describe(others)]
        error.hint, error.commands = "to install it:", [f"hpcstack install {spec}"]
        return error

    def _describe(self, receipts: Sequence[Receipt]) -> list[str]:
        lines = [
            f"{each.node.hash}  {each.installed_at[:16].replace('T', ' ')}  {each.node}"
            + "  (installed explicitly)" * each.explicit
            + "  (in development)" * bool(each.node.developed_in)
            + f"  (for {each.node.platform})" * (each.node.platform != self._host.platform)
            for each in receipts[:_MAX_LISTED]
        ]
        return lines + ["..."] * (len(receipts) > _MAX_LISTED)
