"""Garbage collection: finds and removes the packages and files that nothing needs."""

import contextlib
import os
import re
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from hpcstack.build.failed_builds import BuildAttempts
from hpcstack.build.stage import DEVELOP_STAGES, stage_candidates
from hpcstack.cache.pull import archives_folder
from hpcstack.context import Context
from hpcstack.environments.state.generations import (
    environments_by_hash,
    old_generations,
    remove_generations,
)
from hpcstack.installer.reporter import Reporter
from hpcstack.installer.slurm.active_jobs import needed_by_jobs
from hpcstack.maintenance.uninstall import remove_packages
from hpcstack.settings import Settings
from hpcstack.spec.graph import dependencies_first
from hpcstack.spec.hash import HASH_LENGTH
from hpcstack.spec.node import HASHED_DEPS, Node
from hpcstack.store.backups import BACKUPS
from hpcstack.store.damage import whole_store
from hpcstack.store.lease import Lease, Leases
from hpcstack.store.lease_holder import LeaseHolder
from hpcstack.store.receipt import METADATA_FOLDER, RECEIPT
from hpcstack.store.store import Store, spare_prefixes
from hpcstack.support.files import DAY, remove_tree

# The patterns of the names that hpcstack creates. gc never removes a file with another name.
_SLUG = re.compile(rf"[^.].*-.+-([a-z2-7]{{{HASH_LENGTH}}})(\.log|\.json)?")
_TEMP_FILE = ".*.tmp"


@dataclass(frozen=True, slots=True)
class GcResult:
    """What gc removes. `states` are old generations, and `leftovers` come from failed commands."""

    packages: tuple[Node, ...] = ()
    states: tuple[Path, ...] = ()
    leftovers: tuple[Path, ...] = ()
    size: int = 0

    def __bool__(self) -> bool:
        return bool(self.packages or self.states or self.leftovers)


def collect_garbage(
    context: Context, reporter: Reporter, *, dry_run: bool = False, only: GcResult | None = None
) -> GcResult:
    """Removes everything that is unused. With `only`, it removes nothing outside that result."""
    settings, leases, store = context.settings, context.leases, context.store

    def waiting(holder: LeaseHolder) -> None:
        reporter.waiting(None, str(holder))

    # An install pins its packages before it builds, and cannot pin while gc holds this lease.
    with leases.usage(waiting) as usage:
        pins = leases.pinned(waiting)
        queued, job_files = needed_by_jobs(settings, leases)
        pinned = {*pins, *queued}
        used = {*pinned, *environments_by_hash(store.root)}
        packages, needed = _unneeded(store, used, pinned, reporter)
        leftovers = [*_leftovers(settings, store, leases, pinned, needed), *job_files]
        generations = old_generations(store.root)
        if only is not None:
            # A package outside `only` stays installed, so its dependencies must stay too.
            kept = {node.hash for node in packages} - {node.hash for node in only.packages}
            packages, _ = _unneeded(store, used | kept, pinned, Reporter())
            leftovers = [path for path in leftovers if path in only.leftovers]
            generations = [path for path in generations if path in only.states]
        prefixes = map(store.prefix, filter(store.is_writable, packages))
        size = sum(map(_disk_usage, (*prefixes, *generations, *leftovers)))
        if not dry_run:
            remove_generations(generations)
            remove_packages(packages, settings, store, leases, usage)
            leftovers = [
                p for p in leftovers if _remove_leftover(p, store, leases, usage, reporter)
            ]
    return GcResult(tuple(packages), tuple(generations), tuple(leftovers), size)


def _unneeded(
    store: Store, used: set[str], pinned: set[str], reporter: Reporter
) -> tuple[list[Node], set[str]]:
    """Returns the packages that gc can remove, and the hashes of the packages that are needed."""
    receipts, missing = whole_store(store, dict.fromkeys(used, "a package"))
    nodes = {each.node.hash: each.node for each in receipts}
    records = [*receipts, *(each.backup for each in missing if each.backup)]
    edges = {r.node.hash: [edge.hash for edge in r.node.edges(HASHED_DEPS)] for r in records}
    explicit = (each.node.hash for each in records if each.explicit)
    needed = set(dependencies_first([*used, *explicit], lambda key: edges.get(key, ())))
    # Without its receipt, nothing shows whether a package is explicit, or what it needs.
    damaged = {slug.rpartition("-")[2] for slug in store.damaged(receipts)}
    unknown = (each for each in missing if not each.backup and each.node.hash not in pinned)
    if lost := next((each for each in unknown if each.node.hash in needed | damaged), None):
        reporter.note(
            f"gc removes no packages, because it cannot tell what this one needs: {lost}. "
            "Run 'hpcstack repair', or uninstall that package"
        )
        return [], needed | nodes.keys() | damaged
    needed |= set(dependencies_first(damaged, lambda key: edges.get(key, ())))
    return [n for key, n in nodes.items() if key not in needed and store.is_in_use(n)], needed


def _leftovers(
    settings: Settings, store: Store, leases: Leases, pinned: set[str], needed: set[str]
) -> Iterator[Path]:
    root, opt = settings.root, store.opt
    stages = [f for f in stage_candidates(settings) if f.is_relative_to(root) or _is_mine(f)]
    unfinished = [p for p in _package_paths(opt, needed) if not os.path.lexists(p / RECEIPT)]
    for folder in (*stages, BuildAttempts(root).folder):
        unfinished += _package_paths(folder, pinned)
    yield from _package_paths(archives_folder(root), pinned)
    yield from (path for each in stages for path in _package_paths(each / DEVELOP_STAGES, needed))
    yield from (
        link for link in _package_paths(store.upstreams.folder, needed) if not link.exists()
    )
    for path in unfinished:
        # A user may keep other files in opt/ or logs/. Only a real build has a lease file.
        if (leases.folder / path.name.removesuffix(".log").removesuffix(".json")).exists():
            yield path
    # These are the copies of receipts whose packages are both lost and unneeded.
    copies = _package_paths(store.backups.folder, needed)
    copies = [path for path in copies if not os.path.exists(store.upstreams.folder / path.stem)]
    yield from (path for path in copies if not os.path.lexists(opt / path.stem / RECEIPT))
    if not pinned:
        # A killed repair leaves its spare prefix. A link of that name is still in use.
        spares = (path for name in store.folders() for path in spare_prefixes(opt / name))
        yield from (path for path in spares if path.is_dir() and not path.is_symlink())
        yield from (root / BACKUPS).rglob(_TEMP_FILE)
        for folder in (opt, *stages, BuildAttempts(root).folder):
            yield from folder.glob(_TEMP_FILE)
        yield from opt.glob(f"*/{METADATA_FOLDER}/{_TEMP_FILE}")
        yield from (root / "modules").rglob(_TEMP_FILE)
    # No pin protects these temporary files, so only their age shows that they are abandoned.
    for path in (
        *(root / "downloads/.partial").glob(_TEMP_FILE),
        *(root / "locks").rglob(_TEMP_FILE),
    ):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > DAY:
                yield path


def _is_mine(folder: Path) -> bool:
    return os.path.lexists(folder) and folder.lstat().st_uid == os.getuid()


def _package_paths(folder: Path, excluded: Collection[str]) -> list[Path]:
    named = ((path, _SLUG.fullmatch(path.name)) for path in sorted(folder.glob("*")))
    return [path for path, slug in named if slug and slug[1] not in excluded]


def _remove_leftover(
    path: Path, store: Store, leases: Leases, usage: Lease, reporter: Reporter
) -> bool:
    usage.confirm()
    if path.parent == store.opt and not path.name.startswith("."):
        # The builder may only be disconnected. This tells it that it no longer owns the prefix.
        leases.named(path.name).revoke()
    try:
        if path.is_dir():
            remove_tree(path)
        else:
            path.unlink(missing_ok=True)
    except PermissionError:
        reporter.note(f"{path} is another user's file; that user must run gc to remove it")
        return False
    return True


def _disk_usage(path: Path) -> int:
    total = 0
    below = (Path(top, name) for top, folders, files in os.walk(path) for name in folders + files)
    for each in (path, *below):
        with contextlib.suppress(OSError):
            total += each.lstat().st_blocks * 512
    return total
