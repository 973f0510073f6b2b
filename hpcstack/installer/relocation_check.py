"""Refuses packages that were built in another root and cannot be relocated to this root."""

from hpcstack.installer.plan import Plan
from hpcstack.store.store import Store
from hpcstack.support.errors import HpcstackError


def check_relocatable(plan: Plan, store: Store) -> None:
    for receipt in (task.receipt for task in plan.tasks if task.receipt):
        if store.was_moved(receipt):
            raise HpcstackError(
                f"{receipt.node.label} was moved or copied here from {receipt.prefix}, "
                "and its files still contain that path",
                hint="move the root back, or create a symbolic link at the old path, "
                "or run 'hpcstack cache push' and install from that cache into a new root",
                code="not-relocatable",
            )
    cached = (task.cache_hit.entry for task in plan.tasks if task.cache_hit)
    unfit = [entry for entry in cached if not entry.fits(store)]
    if tied := next((entry for entry in unfit if entry.obstacle), None):
        raise HpcstackError(
            f"the cached {tied.receipt.node.label} cannot be relocated to {store.root}",
            details=[f"the path {tied.stores[0]} in its file {tied.obstacle} cannot be rewritten"],
            hint="use the original root and the same 'pad', or install without the cache",
            code="not-relocatable",
        )
    if unfit:
        labels = ", ".join(entry.receipt.node.label for entry in unfit)
        length = max(entry.needed_root(store) for entry in unfit)
        room = min(entry.longest_root or 0 for entry in unfit)
        root = "this root" if length == store.root_length else "an upstream"
        raise HpcstackError(
            f"the cached {labels} cannot be relocated to {store.root}",
            details=[f"{root} has {length} characters, but the binaries have room for {room}"],
            hint="choose a shorter HPCSTACK_ROOT, or fill the cache from a new root that has "
            f"pad = {length} or more in its settings, or install without the cache",
            code="not-relocatable",
        )
