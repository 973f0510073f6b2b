"""Packs installed packages into a cache's folder, and signs them."""

import contextlib
import os
import tarfile
from collections.abc import Iterable
from pathlib import Path

import zstandard
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from hpcstack.build.relocation import room_in
from hpcstack.cache.entry import ARCHIVE, ENTRY, FORMAT, INDEX, PACKAGES, SIGNATURE, Entry, Index
from hpcstack.cache.keys import Untrusted, sign, signer_of
from hpcstack.cache.location import packages_in
from hpcstack.store.receipt import MANIFEST, RECEIPT, Receipt
from hpcstack.support.files import remove_tree, sha256_of, temporary_name, write_atomically
from hpcstack.support.records import decode_record, encode_record, write_record

_LEVEL = 6


def signed_entry(folder: Path, package: str, key: Ed25519PrivateKey) -> Entry | None:
    """What the cache has of this package, if that is whole and signed with this key."""
    home = folder / PACKAGES / package
    try:
        data = (home / ENTRY).read_bytes()
        signer_of(data, (home / SIGNATURE).read_bytes(), [key.public_key()])
        entry = decode_record(data, Entry, FORMAT, home / ENTRY)
        is_whole = entry.receipt.node.slug == package and sha256_of(home / ARCHIVE) == entry.sha256
    except (FileNotFoundError, Untrusted):
        return None
    return entry if is_whole else None


def push(
    folder: Path, prefix: Path, receipt: Receipt, stores: Iterable[str], key: Ed25519PrivateKey
) -> Entry:
    """The package's folder appears in one step, so readers and other pushers see all or nothing."""
    home, stores = folder / PACKAGES / receipt.node.slug, tuple(sorted(stores))
    draft, earlier = temporary_name(home), temporary_name(home)
    try:
        draft.mkdir(parents=True)
        _pack(prefix, draft / ARCHIVE)
        entry = Entry(
            FORMAT,
            replace(receipt, explicit=False),
            sha256_of(draft / ARCHIVE),
            (draft / ARCHIVE).stat().st_size,
            stores,
            room_in(prefix, stores),
        )
        data = encode_record(entry)
        write_atomically(draft / ENTRY, data, durable=True)
        write_atomically(draft / SIGNATURE, sign(data, key), durable=True)
        with contextlib.suppress(FileNotFoundError):
            home.rename(earlier)
        try:
            draft.rename(home)
        except OSError:
            if not home.is_dir():
                raise
    finally:
        remove_tree(draft)
        remove_tree(earlier)
    return entry


def write_index(folder: Path) -> None:
    written = None
    # Again until it stands still, or the slower of two pushers would drop the other's packages.
    while (packages := packages_in(folder)) != written:
        write_record(folder / INDEX, Index(FORMAT, tuple(packages)), durable=True)
        written = packages


def _pack(prefix: Path, target: Path) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if os.path.normpath(member.name) in (RECEIPT, MANIFEST) or member.isdev():
            return None
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mtime = int(member.mtime)
        return member

    compressor = zstandard.ZstdCompressor(level=_LEVEL, threads=-1)
    with target.open("wb") as file:
        with (
            compressor.stream_writer(file, closefd=False) as stream,
            tarfile.open(fileobj=stream, mode="w|") as archive,
        ):
            archive.add(prefix, ".", filter=anonymous)
        file.flush()
        os.fsync(file.fileno())
