"""Pushes installed packages to a binary cache."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hpcstack.api.arguments import Specs, require_either
from hpcstack.api.store_queries import Lookup
from hpcstack.build.prefix.relocatability import Relocatability, relocatability_of
from hpcstack.cache.entry import CacheEntry
from hpcstack.cache.push import push, pushing_to, signed_entry
from hpcstack.cache.signing import read_private_key
from hpcstack.context import create_context
from hpcstack.installer.reporter import Reporter
from hpcstack.settings import Settings
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import HASHED_DEPS, RUNTIME_DEPS, Node
from hpcstack.store.file_list import changed_files
from hpcstack.store.receipt import Receipt
from hpcstack.store.store import Store
from hpcstack.support.errors import HpcstackError, UsageError

Outcome = Literal["pushed", "there already", "not redistributable", "in development"]


@dataclass(frozen=True, slots=True)
class PushResult:
    """The result of pushing one package.

    `longest_root` is the longest root path that the package can be relocated to, or None for any.
    `obstacle` names a file that prevents relocation, so the package works only in its own root.
    """

    node: Node
    outcome: Outcome
    size: int = 0
    longest_root: int | None = None
    obstacle: str = ""


def push_to_cache(
    folder: Path | str,
    specs: Specs | None = None,
    *,
    key: Path | str,
    environment: str | Path | None = None,
    restricted: bool = False,
    passphrase: Callable[[], str] | None = None,
    settings: Settings | None = None,
    reporter: Reporter | None = None,
) -> list[PushResult]:
    """Adds installed packages and their dependencies, signed with an OpenSSH ed25519 key.

    `restricted` also adds packages whose licence forbids redistribution. `passphrase` is called
    if the key is encrypted. By default, the passphrase is read from HPCSTACK_PASSPHRASE.
    """
    require_either(specs, environment)
    if "://" in str(folder):
        raise UsageError("cannot push to a URL", hint="push to a folder that a web server serves")
    context = create_context(settings or Settings.load())
    folder, reporter = Path(folder), reporter or Reporter()
    graph = Lookup(context).graph(specs, environment, files=True)
    signer = read_private_key(
        Path(key), passphrase or (lambda: os.getenv("HPCSTACK_PASSPHRASE", ""))
    )

    in_development = graph.in_development()

    def push_node(node: Node) -> PushResult:
        if node.hash in in_development:
            return PushResult(node, "in development")
        if not (node.facts.redistribute or restricted):
            return PushResult(node, "not redistributable")
        reporter.phase(node, "pack")
        receipt, prefix = receipts[node.hash], context.store.prefix(node)
        stores = _store_paths(graph, node, context.store)
        slugs = [each.slug for each in graph.closure([node])]
        relocatability = relocatability_of(prefix, stores, slugs)
        entry = signed_entry(folder, node.slug, signer)
        is_new = entry is None or _max_root_length(relocatability) > _max_root_length(entry)
        if entry is None or is_new:
            runtime_deps = graph.closure([node], RUNTIME_DEPS)[:-1]
            withheld = [dep for dep in runtime_deps if not (dep.facts.redistribute or dep.external)]
            entry = push(folder, prefix, receipt, stores, relocatability, withheld, signer)
        reporter.finished(receipt, is_new=False)
        outcome: Outcome = "pushed" if is_new else "there already"
        return PushResult(node, outcome, entry.size, entry.longest_root, entry.obstacle)

    nodes = [node for node in graph.closure(graph.roots, HASHED_DEPS) if not node.external]
    # All packages are verified first, so that a cache never gets only a part of a stack.
    wanted = (node for node in nodes if node.facts.redistribute or restricted)
    wanted = (node for node in wanted if node.hash not in in_development)
    receipts = {node.hash: _verified_receipt(node, context.store) for node in wanted}
    with pushing_to(folder):
        return list(map(push_node, nodes))


def _max_root_length(build: Relocatability | CacheEntry) -> float:
    return 0 if build.obstacle else build.room or math.inf


def _verified_receipt(node: Node, store: Store) -> Receipt:
    """Returns the receipt of an intact package. A damaged or failed one must never be signed."""
    receipt = store.receipt(node)
    if receipt is None:
        raise HpcstackError(
            f"{node.label} was just uninstalled", hint="install it again", code="concurrent-change"
        )
    problems = [f"the check '{check.label}' has failed" for check in receipt.failed]
    if problems := [*problems, *map(str, changed_files(store.prefix(node)))]:
        raise HpcstackError(
            f"cannot push {node.label}: it has changed files or a failed check",
            details=problems[:10],
            hint="to see how to fix it:",
            commands=[f"hpcstack verify {node.name}/{node.hash}"],
            code="verify-failed",
        )
    return receipt


def _store_paths(graph: Graph, node: Node, store: Store) -> list[str]:
    """Returns every path of the store that the package's files may contain."""
    receipts = map(store.receipt, graph.closure([node], HASHED_DEPS))
    here = str(store.opt)
    named = {os.path.dirname(each.prefix) or here for each in receipts if each}
    return sorted(named | set(map(os.path.realpath, named)))
