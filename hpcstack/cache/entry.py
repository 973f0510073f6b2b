"""The files and records of a binary cache. docs/formats.md specifies them."""

import os

from hpcstack.spec.node import Node
from hpcstack.store.receipt import Receipt
from hpcstack.store.store import Store
from hpcstack.support.json_records import Value

FORMAT = 1

INDEX = "cache.json"
PACKAGES = "packages"
# These files are in each package's folder.
ENTRY = "entry.json"
SIGNATURE = "entry.json.sig"
ARCHIVE = "prefix.tar.zst"


class CacheIndex(Value, frozen=True):
    """Lists the folders in `PACKAGES`, because a web server cannot. The index is not signed."""

    format: int
    packages: tuple[str, ...] = ()


class CacheEntry(Value, frozen=True):
    """The signed record of one cached build. Its receipt has the name, hash and dependencies.

    `stores` are the store paths written into its files. `room` is the longest store path that fits
    into its binaries, or 0 if they contain no such path. `obstacle` is a file that cannot be
    relocated. `restricted` are its runtime dependencies that may not be redistributed. They are
    listed so that another machine can choose the same versions and variants.
    """

    format: int
    receipt: Receipt
    sha256: str
    size: int
    stores: tuple[str, ...]
    room: int = 0
    obstacle: str = ""
    restricted: tuple[Node, ...] = ()

    def fits(self, store: Store) -> bool:
        if self.obstacle:
            return str(store.opt) in self.stores
        return self.longest_root is None or self.needed_root(store) <= self.longest_root

    def needed_root(self, store: Store) -> int:
        """The length of the longest root that its files may have to name."""
        new = (each for each in store.upstreams.opts if str(each) not in self.stores)
        return max([store.root_length, *(len(os.fsencode(each)) - len("/opt") for each in new)])

    @property
    def longest_root(self) -> int | None:
        return self.room - len("/opt") if self.room else None


class CacheHit(Value, frozen=True):
    """An entry that a trusted key has signed. `cache` is its location, without credentials."""

    entry: CacheEntry
    cache: str
    signer: str
