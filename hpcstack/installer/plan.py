"""The plan of an install: one task for each node."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec import field

from hpcstack.cache.entry import CacheHit
from hpcstack.cache.pull import Caches
from hpcstack.fetch.redact_node import redact_node
from hpcstack.spec.graph import Graph, dependencies_first
from hpcstack.spec.node import ALL_DEPS, HASHED_DEPS, Node
from hpcstack.spec.source import Artifact
from hpcstack.store.receipt import Receipt
from hpcstack.store.store import Store
from hpcstack.support.json_records import Value

Action = Literal["build", "unpack", "check", "installed", "external"]


class Task(Value, frozen=True):
    """The work for one node. `why` says how the node differs from a build of the same version."""

    node: Node
    action: Action
    receipt: Receipt | None = None
    why: str = ""
    # A Slurm job file stores this field under the key "packed".
    cache_hit: CacheHit | None = field(default=None, name="packed")
    # Whether the package is damaged, and its old files must stay until the new ones are complete.
    is_repair: bool = False
    # Whether the build is needed only if this install changes the interface of a dependency.
    if_changed: bool = False
    # The root that has the installed package, if that is not this root.
    upstream: str = ""


@dataclass(frozen=True, slots=True)
class Plan:
    """An install's tasks, dependencies first. Existing builds need no tasks for build tools."""

    graph: Graph
    tasks: tuple[Task, ...]

    def nodes(self, *actions: Action) -> list[Node]:
        return [task.node for task in self.tasks if task.action in actions or not actions]

    @property
    def pending(self) -> list[Task]:
        """The tasks that build, unpack or check a package."""
        return [task for task in self.tasks if task.action not in ("installed", "external")]

    @property
    def needed_externals(self) -> list[Node]:
        """The externals that must be usable. To unpack, the host's compiler may be absent."""
        builds = bool(self.nodes("build"))
        return [node for node in self.nodes("external") if builds or not _is_absent_compiler(node)]

    @property
    def artifacts(self) -> list[Artifact]:
        return [artifact for node in self.nodes("build") for artifact in node.artifacts()]


def plan_for(
    graph: Graph,
    store: Store,
    is_outdated: Callable[[Node], bool] = lambda node: False,
    caches: Caches | None = None,
    rebuild: frozenset[str] = frozenset(),
) -> Plan:
    receipts = {node.hash: store.receipt(node) for node in graph if not node.external}
    receipts |= dict.fromkeys(rebuild & receipts.keys())
    changed = dict(_changed_in_place(graph, store, receipts))
    receipts |= dict.fromkeys(changed)
    hits: dict[str, CacheHit] = {}

    def needed_by(key: str) -> list[str]:
        is_missing = key in receipts and not receipts[key] and key not in changed
        if caches and is_missing and (hit := caches.find(graph[key])):
            hits[key] = hit
        types = HASHED_DEPS if receipts.get(key) or key in hits else ALL_DEPS
        return [each.hash for each in graph.children(graph[key], types)]

    nodes = [graph[key] for key in dependencies_first([r.hash for r in graph.roots], needed_by)]
    missing = {node.name for node in nodes if not node.external and not receipts[node.hash]}
    others = [each.node for each in store.receipts(missing)] if missing else []
    others += caches.nodes(missing) if caches and missing else []

    def task(node: Node) -> Task:
        if node.external:
            return Task(node, "external")
        if node.hash in changed:
            return changed[node.hash]
        if node.hash in hits:
            return Task(node, "unpack", cache_hit=hits[node.hash], is_repair=node.hash in rebuild)
        receipt = receipts[node.hash]
        if node.hash in rebuild:
            return Task(node, "build", is_repair=True)
        if receipt is None:
            # The node's own hash can occur, because a cache lists builds that it may not contain.
            similar = (n for n in others if n.label == node.label and n.hash != node.hash)
            reasons = [_differences(redact_node(node), each) for each in similar]
            nearest = min(reasons, key=len, default=[])
            return Task(node, "build", why=", ".join(nearest))
        earlier = receipt.node
        node = earlier if node != earlier and is_outdated(node) else node
        has_new_checks = node.checks and (earlier.checks, earlier.files) != (
            node.checks,
            node.files,
        )
        if not store.is_writable(node):
            return Task(node, "installed", receipt, upstream=str(store.root_of(node)))
        return Task(node, "check" if has_new_checks or receipt.failed else "installed", receipt)

    return Plan(graph, tuple(map(task, nodes)))


def _is_absent_compiler(node: Node) -> bool:
    external = node.external
    is_hosts = external and external.found and node.is_compiler
    return bool(external and is_hosts and not Path(external.prefix, node.programs["c"]).exists())


def _changed_in_place(
    graph: Graph, store: Store, receipts: Mapping[str, Receipt | None]
) -> Iterator[tuple[str, Task]]:
    """Yields tasks for installed packages whose checkout or dependency changed under its hash."""
    # For each hash, the name of a package in development at or below it that is built again.
    edited: dict[str, str] = {}
    for node in graph:
        below = next((edited[e.hash] for e in node.edges(HASHED_DEPS) if e.hash in edited), "")
        receipt = receipts.get(node.hash)
        if node.developed_in and (not receipt or _is_edited(node, receipt)):
            edited[node.hash] = node.name
        elif below:
            edited[node.hash] = below
        if not (receipt and (receipt.built_on or node.developed_in) and store.is_writable(node)):
            continue
        from hpcstack.store.changed_dependencies import changed_dependencies  # noqa: PLC0415

        if edited.get(node.hash) == node.name:
            yield node.hash, Task(node, "build", why="its source folder", is_repair=True)
        elif why := ", ".join(changed_dependencies(receipt)):
            yield node.hash, Task(node, "build", why=why, is_repair=True)
        elif below:
            yield node.hash, Task(node, "build", why=below, is_repair=True, if_changed=True)


def _is_edited(node: Node, receipt: Receipt) -> bool:
    built_from = receipt.origins[0].sha256 if receipt.origins else ""
    from hpcstack.fetch.local_folder import tree_digest  # noqa: PLC0415

    return built_from != tree_digest(Path(node.developed_in), next(node.artifacts()).ignored)


def _differences(node: Node, installed: Node) -> list[str]:
    def aspects(of: Node) -> dict[str, object]:
        return {
            "variants": of.variants,
            "source": of.source and (of.source.identity, of.source.prepare),
            "patches": (of.patches, [of.files.get(patch.file) for patch in of.patches]),
            "build steps": of.build and (of.build, [of.files.get(f) for f in of.build.files]),
            "flags": of.flags,
            "target": of.target,
            "platform": of.platform,
        } | {edge.name: edge.hash for edge in of.edges(HASHED_DEPS)}

    now, then = aspects(node), aspects(installed)
    return [key for key in now | then if now.get(key) != then.get(key)] or ["dependencies' [env]"]
