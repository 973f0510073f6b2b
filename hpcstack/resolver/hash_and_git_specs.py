"""Looks up the installed hashes and the git refs that a request names."""

import re
from dataclasses import replace

from msgspec import structs

from hpcstack.recipes.overrides import Override
from hpcstack.resolver.request import Request, ResolverInputs
from hpcstack.spec.node import Node
from hpcstack.spec.source import Address, Artifact
from hpcstack.spec.spec import GitRef, Spec
from hpcstack.spec.version import Version
from hpcstack.support.errors import HpcstackError


def node_by_hash(spec: Spec, inputs: ResolverInputs) -> Node:
    """Returns the installed package with this hash, or else the declared external."""
    folders = [f for f in inputs.store.folders() if f.rpartition("-")[2].startswith(spec.hash)]
    nodes = [receipt.node for receipt in map(inputs.store.read, sorted(folders)) if receipt]
    name = inputs.repository.own_name(spec.name)
    nodes = [node for node in nodes if name in ("", node.name, *node.facts.provides)]
    if not nodes:
        names = [name] if inputs.host.is_declared(name) else inputs.host.declared_names * (not name)
        declared = (n for each in names for n in inputs.host.usable(inputs.repository.get(each)))
        nodes = [node for node in declared if node.hash.startswith(spec.hash)]
    if not nodes:
        raise HpcstackError(
            f"no installed {spec.name or 'package'} has a hash that starts with {spec.hash}",
            hint="run 'hpcstack find' to list the installed packages",
            code="not-installed",
        )
    if len(nodes) > 1:
        raise HpcstackError(
            f"/{spec.hash} matches {len(nodes)} installed packages",
            details=[f"{node.label}/{node.hash}" for node in nodes[:10]],
            hint="give more characters of the hash",
            code="ambiguous",
        )
    return nodes[0]


def canonical_request(request: Request, inputs: ResolverInputs) -> Request:
    """Replaces aliases with the recipes' own names, and turns each git ref into an override."""
    overrides = dict(request.overrides)
    refs: dict[str, GitRef] = {}

    def named(part: Spec) -> Spec:
        if part.hash:
            return replace(part, name=node_by_hash(part, inputs).name)
        return inputs.repository.canonical(part)

    def canonical(spec: Spec) -> Spec:
        own, *others = (named(replace(part, dependencies=())) for part in spec.walk())
        for part in (own, *others):
            if part.git and refs.setdefault(part.name, part.git) != part.git:
                raise HpcstackError(
                    f"{part.name} is requested at both @{refs[part.name]} and @{part.git}",
                    hint="a package appears only once in a graph: install one at a time",
                    code="unsatisfiable",
                )
            if part.git:
                overrides[part.name] = _at_ref(part.name, part.git, request, inputs)
        return replace(own, dependencies=tuple(others))

    specs = []
    for index, spec in enumerate(request.specs):
        try:
            specs.append(canonical(spec))
        except HpcstackError as error:
            if not request.places or type(error) is not HpcstackError:
                raise
            placed = request.places[index].error(error.message, error.hint)
            placed.code = error.code
            raise placed from error
    return replace(request, specs=tuple(specs), overrides=overrides)


def _at_ref(name: str, git: GitRef, request: Request, inputs: ResolverInputs) -> Override:
    recipe = inputs.repository.get(name)
    earlier = request.overrides.get(name)
    if earlier and earlier.source and earlier.source.ref == git.ref:
        return earlier
    fork = earlier.source.address if earlier and earlier.source else None
    url = fork.location if fork and fork.kind == "git" else recipe.git
    if not url or recipe.place is None:
        raise HpcstackError(
            f"{name}'s recipe names no git repository, so @{git} cannot be used",
            hint=f"set git and commit under [overrides.{name}] in an environment's manifest",
            code="invalid-file",
        )
    preference = request.preferences.get(name)
    trees = preference.node.source.artifacts[:1] if preference and preference.node.source else ()
    commit = next((tree.commit for tree in trees if tree.ref == git.ref), "")
    commit = commit or inputs.availability.pin_ref(url, git.ref)
    source = Artifact((Address("git", url),), commit=commit, ref=git.ref)
    version = Version(git.version or "git." + re.sub(r"[^\w.-]", "-", git.ref)[:90])
    return structs.replace(earlier or Override(recipe.place), source=source, version=version)
