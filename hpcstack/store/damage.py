"""Finds the packages that should be installed, but whose receipts or files are gone."""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hpcstack.spec.graph import dependencies_first
from hpcstack.spec.node import HASHED_DEPS, Node
from hpcstack.store.file_list import lost_files
from hpcstack.store.receipt import RECEIPT, Receipt
from hpcstack.store.store import Store, parse_slug


class MissingPackage(NamedTuple):
    """A package without a readable receipt. Without a `backup`, `node` has little but a hash."""

    node: Node
    problem: str
    backup: Receipt | None

    @property
    def label(self) -> str:
        return f"{self.node.label if self.node.version else self.node.name}/{self.node.hash}"

    def __str__(self) -> str:
        return f"{self.label}: {self.problem}"


class Closure(NamedTuple):
    """Some packages and their dependencies at any depth. Dependencies come first."""

    receipts: list[Receipt]
    missing: list[MissingPackage]

    @property
    def nodes(self) -> list[Node]:
        return [each.node for each in self.receipts] + [each.node for each in self.missing]

    def lost_files(self, store: Store) -> dict[str, list[str]]:
        """Maps the hash of each damaged package to messages. It does not read the files."""
        found = {each.node.hash: [str(each)] for each in self.missing}
        for node in (each.node for each in self.receipts):
            if lost := lost_files(store.prefix(node)):
                found[node.hash] = [f"{node.label}/{node.hash}: {text}" for text in lost]
        return found

    def problems(self, store: Store) -> list[str]:
        return [text for texts in self.lost_files(store).values() for text in texts]


def closure_of(store: Store, names: Mapping[str, str], known: Iterable[Receipt] = ()) -> Closure:
    """`names` maps the hash of each package to its name. `known` receipts are not read again."""
    slugs = {slug.rpartition("-")[2]: slug for slug in (*store.folders(), *store.backups.slugs())}
    receipts, names = {each.node.hash: each for each in known}, dict(names)
    missing: dict[str, MissingPackage] = {}

    def dependencies(key: str) -> list[str]:
        receipt = receipts.get(key) or (store.read(slugs[key]) if key in slugs else None)
        if receipt:
            receipts[key] = receipt
        else:
            missing[key] = _missing(store, slugs.get(key), Node(names[key], "", key))
        if not (record := receipt or missing[key].backup):
            return []
        externals = {each.hash for each in record.externals}
        edges = [edge for edge in record.node.edges(HASHED_DEPS) if edge.hash not in externals]
        names.update((edge.hash, edge.name) for edge in edges)
        return [edge.hash for edge in edges]

    order = dependencies_first(list(names), dependencies)
    found = [receipts[key] for key in order if key in receipts]
    return Closure(found, [missing[key] for key in order if key in missing])


def whole_store(store: Store, also: Mapping[str, str] = {}, *, ordered: bool = True) -> Closure:
    """Returns all packages. A lost one counts if it was explicit, or if something needs it.

    Without `ordered`, the receipts are sorted by name, and include the upstreams' unused packages.
    That is faster in a large store.
    """
    receipts = store.receipts()
    installed = {each.node.hash for each in receipts}
    starts = (each.node for each in receipts if ordered or _lacks_dependency(each, installed))
    starts = (node for node in starts if store.is_in_use(node))
    names = {node.hash: node.name for node in starts} | dict(also)
    lost = set(store.backups.slugs()) - {each.node.slug for each in receipts}
    backups = {slug: store.backups.read(slug) for slug in sorted(lost)}
    explicit = [slug for slug, backup in backups.items() if backup and backup.explicit]
    for node in filter(None, map(parse_slug, (*explicit, *store.damaged(receipts)))):
        names.setdefault(node.hash, node.name)
    closure = closure_of(store, names, receipts) if names else Closure([], [])
    return closure if ordered else Closure(receipts, closure.missing)


def _lacks_dependency(receipt: Receipt, installed: set[str]) -> bool:
    absent = [edge for edge in receipt.node.dependencies if edge.hash not in installed]
    externals = {each.hash for each in receipt.externals}
    return any(edge.is_any(HASHED_DEPS) and edge.hash not in externals for edge in absent)


def _missing(store: Store, slug: str | None, unknown: Node) -> MissingPackage:
    # The lease of a build outlives its prefix, and has the version in its name.
    slug = slug or next((each.name for each in store.root.glob(f"locks/*-{unknown.hash}")), "")
    backup = store.backups.read(slug) if slug else None
    node = backup.node if backup else parse_slug(slug, unknown.name) or parse_slug(slug) or unknown
    if linked := store.upstreams.linked.get(slug):
        state = "no longer has it" if os.path.isdir(linked.parent) else "is out of reach; mount it"
        return MissingPackage(node, f"the upstream {linked.parents[1]} {state}", backup)
    if not slug or not os.path.lexists(store.opt / slug):
        return MissingPackage(node, "its prefix is missing", backup)
    state = "damaged" if os.path.lexists(store.opt / slug / RECEIPT) else "missing"
    return MissingPackage(node, f"{RECEIPT} is {state}", backup)
