"""Notices that a dependency has changed under the same hash, after a package was built on it.

That can happen to a package in an upstream, and to a package in development.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from hpcstack.spec.graph import Graph
from hpcstack.spec.node import HASHED_DEPS, Node
from hpcstack.store.file_list import has_file_list, listed_files
from hpcstack.store.receipt import FILE_LIST, RECEIPT, Receipt
from hpcstack.store.store import Store

# A dependent holds a copy of these files' content. Of a shared library it holds only the name.
_COMPILED_IN = re.compile(r"^include/|\.(h|hh|hpp|cuh|mod|a|pc|cmake)$")
_SHARED_LIBRARY = re.compile(r"\.so(\.[0-9.]+)?$")


def changeable_dependencies(store: Store, graph: Graph, node: Node) -> dict[str, str]:
    """Maps the prefix of each dependency that may change to a digest of its interface."""
    below = (each for each in graph.closure([node], HASHED_DEPS)[:-1] if not each.external)
    changeable = (each for each in below if each.developed_in or not store.is_writable(each))
    return {str(prefix): _interface(prefix) for prefix in map(store.prefix, changeable)}


def changed_dependencies(receipt: Receipt) -> Iterator[str]:
    """Describes each dependency whose change means that the package must be built again."""
    for prefix, digest in receipt.built_on.items():
        if not os.path.exists(f"{prefix}/{RECEIPT}"):
            yield f"{prefix}, which is gone"
        elif _interface(Path(prefix)) not in ("", digest):
            yield f"{prefix}, which has other headers or libraries now"


def _interface(prefix: Path) -> str:
    path = prefix / FILE_LIST
    return _digest(prefix, path.stat().st_mtime_ns) if path.exists() else ""


@lru_cache(maxsize=1024)
def _digest(prefix: Path, modified: int) -> str:
    if not has_file_list(prefix):
        return ""
    files = listed_files(prefix)
    content = {name: "" for name in files if _SHARED_LIBRARY.search(name)}
    content |= {name: text for name, text in files.items() if _COMPILED_IN.search(name)}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
