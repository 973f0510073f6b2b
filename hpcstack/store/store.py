"""The installed packages. The receipts are the only record, and reading them needs no lock."""

import contextlib
import glob
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec.structs import replace

from hpcstack.spec.graph import Graph, dependencies_first
from hpcstack.spec.matching import satisfies
from hpcstack.spec.node import HASHED_DEPS, Node
from hpcstack.spec.spec import Spec
from hpcstack.spec.version import Version
from hpcstack.store.backups import ReceiptBackups
from hpcstack.store.layout import opt_folder
from hpcstack.store.permissions import remove_or_set_aside
from hpcstack.store.receipt import FORMAT, RECEIPT, Receipt
from hpcstack.store.upstreams import Upstreams
from hpcstack.support.errors import HpcstackError, NewerFormatError
from hpcstack.support.files import read_limited
from hpcstack.support.json_records import UNREADABLE_RECORD, decode_record, write_record


class Store:
    """The installed packages of a root, and of its `upstreams`, which are read-only roots."""

    def __init__(self, root: Path, pad: int = 0, upstreams: Iterable[Path] = ()) -> None:
        self.root, self.opt = root, opt_folder(root, pad)
        # The length of the root's path in bytes, with the padding.
        self.root_length = len(os.fsencode(self.opt)) - len("/opt")
        self.upstreams = Upstreams(root, upstreams)
        self.backups = ReceiptBackups(root)

    def create(self) -> None:
        self.opt.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            (self.root / "opt").symlink_to(self.opt.name)
        if opt_folder(self.root) != self.opt:
            raise HpcstackError(
                f"another install has just created the store in {self.root} with a different 'pad'",
                hint="run the command again",
                code="concurrent-change",
            )

    def prefix(self, node: Node) -> Path:
        """Returns the folder in which the node is installed, or would be installed."""
        return Path(node.external.prefix) if node.external else self._opt_of(node.slug) / node.slug

    def root_of(self, node: Node) -> Path:
        """The root that has the package: this one, or an upstream."""
        return self.prefix(node).parents[1]

    def is_writable(self, node: Node) -> bool:
        return self._opt_of(node.slug) == self.opt

    def _opt_of(self, folder: str) -> Path:
        upstream = self.upstreams.opt_of(folder)
        if upstream is None or os.path.lexists(self.opt / folder):
            return self.opt
        # This root's packages have this root's path in their files, even if that prefix is lost.
        was_own = folder not in self.upstreams.linked and self.backups.path(folder).exists()
        return self.opt if was_own else upstream

    def is_in_use(self, node: Node) -> bool:
        """Whether the package is this root's own, or an upstream's that this root has used."""
        return node.slug in self.upstreams.linked or self.is_writable(node)

    def folders(self) -> list[str]:
        """Returns the folder names of all prefixes, with or without a receipt."""
        own = os.listdir(self.opt) if os.path.exists(self.opt) else ()
        names = dict.fromkeys((*own, *self.upstreams.folders()))
        return [name for name in names if not name.startswith(".")]

    def read(self, folder: str) -> Receipt | None:
        """Reads a prefix's receipt. A damaged receipt gives None, so the package is rebuilt.

        An upstream's package is explicit only if a user of this root has asked for it.
        """
        path = f"{(opt := self._opt_of(folder))}/{folder}/{RECEIPT}"
        try:
            receipt = decode_record(read_limited(path), Receipt, FORMAT, path)
        except NewerFormatError:
            raise
        except UNREADABLE_RECORD:
            # Another user's prefix may be unreadable until that build has fixed its permissions.
            return None
        if opt != self.opt:
            own = self.backups.read(folder) if folder in self.upstreams.linked else None
            receipt = replace(receipt, explicit=bool(own and own.explicit))
        return receipt if receipt.node.slug == folder else None

    def damaged(self, readable: Iterable[Receipt] = ()) -> list[str]:
        """Returns the folder names of the prefixes whose receipts cannot be read."""
        opt, others = self.opt, set(self.folders()) - {each.node.slug for each in readable}
        # Every build leaves a lease behind. A user's own copy of a prefix has no lease.
        marks = ((name, self.root / "locks" / name, self.backups.path(name)) for name in others)
        built = (name for name, *paths in marks if any(map(os.path.exists, paths)))

        def was_installed(name: str) -> bool:
            module = f"modules/*/sh/*/*-{glob.escape(name.rpartition('-')[2])}.sh"
            return os.path.lexists(opt / name / RECEIPT) or any(self.root.glob(module))

        # An uninstall may run at the same time, so the test for a mark comes after the read.
        return sorted(name for name in built if not self.read(name) and was_installed(name))

    def receipt(self, node: Node) -> Receipt | None:
        return self.read(node.slug)

    def was_moved(self, receipt: Receipt) -> bool:
        """Whether the path in the package's files leads elsewhere. A link to here is allowed."""
        here = str(self.prefix(receipt.node))
        named = receipt.prefix or here
        return named != here and not (os.path.exists(named) and os.path.samefile(named, here))

    def receipts(self, names: Collection[str] | None = None) -> list[Receipt]:
        """Returns the receipts of all packages, or of `names`, sorted by name and version."""
        folders = self.folders()
        if names is not None:
            folders = [each for each in folders if not possible_names(each).isdisjoint(names)]
        found = (each for each in map(self.read, folders) if each)
        return sorted(
            (each for each in found if names is None or each.node.name in names),
            key=lambda each: (each.node.name, Version(each.node.version), each.node.hash),
        )

    def graph(self, roots: Iterable[Node], externals: Iterable[Node] = ()) -> Graph:
        """Returns the graph of these nodes and their installed dependencies, from the receipts.

        `externals` are the dependencies of roots that are externals, and so have no receipts.
        """
        folder_of = {folder.rpartition("-")[2]: folder for folder in self.folders()}
        nodes = {root.hash: root for root in roots}
        starts = list(nodes)
        nodes = {node.hash: node for node in externals} | nodes

        def load(key: str) -> list[str]:
            receipt = self.read(folder_of[key]) if key in folder_of else None
            if receipt is None:
                return []
            nodes.update({each.hash: each for each in (*receipt.externals, receipt.node)})
            return [edge.hash for edge in receipt.node.dependencies]

        dependencies_first(starts, load)
        return Graph([nodes[key] for key in starts], nodes.values())

    def matching(self, spec: Spec, *, is_virtual: bool = False) -> list[Receipt]:
        receipts = self.receipts([spec.name] if spec.name and not is_virtual else None)
        receipts = [each for each in receipts if each.node.hash.startswith(spec.hash)]
        looks_below = spec.dependencies or spec.compiler or spec.variants
        graph = self.graph(each.node for each in receipts) if looks_below else Graph(())
        return [each for each in receipts if satisfies(graph, each.node, spec, request=True)]

    def dependents(self) -> dict[str, list[Node]]:
        """Maps each hash to the installed nodes that would break without that package."""
        users: dict[str, list[Node]] = {}
        receipts = [each for each in self.receipts() if self.is_in_use(each.node)]
        lost = set(self.backups.slugs()) - {each.node.slug for each in receipts}
        backups = (each for each in map(self.backups.read, sorted(lost)) if each)
        needed = {edge.hash for each in receipts for edge in each.node.edges(HASHED_DEPS)}
        for receipt in (*receipts, *(b for b in backups if b.explicit or b.node.hash in needed)):
            for edge in receipt.node.edges(HASHED_DEPS):
                users.setdefault(edge.hash, []).append(receipt.node)
        return users

    def with_dependents(self, nodes: Collection[Node]) -> list[Node]:
        """Returns these nodes and their dependents at any depth. Dependents come first."""
        users = self.dependents()
        known = {n.hash: n for n in (*nodes, *(n for each in users.values() for n in each))}
        hashes = dependencies_first(
            [node.hash for node in nodes], lambda key: [node.hash for node in users.get(key, ())]
        )
        return [known[key] for key in hashes]

    def commit(self, receipt: Receipt) -> None:
        """Records a package. Of an upstream's package, it records only that this root uses it."""
        prefix = self.prefix(receipt.node)
        if self.is_writable(receipt.node):
            write_record(prefix / RECEIPT, receipt, durable=True)
            self.upstreams.unlink(prefix.name)
        else:
            self.upstreams.link(prefix)

    def remove(self, prefix: Path) -> None:
        """Removes a prefix, receipt first, so that a half-removed prefix never looks installed."""
        self.upstreams.unlink(prefix.name)
        if prefix.parent != self.opt:
            return
        if prefix.is_dir():
            (prefix / RECEIPT).unlink(missing_ok=True)
        for path in (prefix, *spare_prefixes(prefix)):
            remove_or_set_aside(path)


def spare_prefixes(prefix: Path) -> list[Path]:
    """Returns the hidden folders in which `repair` can build. Their names are of equal length."""
    return [prefix.with_name("." * count + prefix.name[count:]) for count in (1, 2, 3)]


def parse_slug(slug: str, name: str = "") -> Node | None:
    """Returns a node with the name, the version and the hash in a prefix's folder name."""
    parts = re.fullmatch(rf"({re.escape(name) or '.+?'})-([0-9].*|[^-]*)-(\w+)", slug)
    return Node(parts[1], parts[2], parts[3]) if parts else None


def possible_names(folder: str) -> set[str]:
    """Returns the package names that a prefix may have. Names and versions may contain dashes."""
    words = folder.split("-")
    return {"-".join(words[:count]) for count in range(1, len(words) - 1)}
