"""The fast path of `env activate`. It reads the current generation with very few imports."""

import json
import os
import re
import zlib
from collections.abc import Mapping

from hpcstack.host.platform import this_platform
from hpcstack.spec.variable_edits import PlainChange
from hpcstack.support.default_root import configured_root

# The format version of state.json, which generations.py defines.
FORMAT = 1
_MAX_BYTES = 8 << 20


def text_checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def any_edited(checksums: Mapping[str, int]) -> bool:
    for path in (each for each in checksums if os.access(each, os.R_OK)):
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            if text_checksum(file.read(_MAX_BYTES)) != checksums[path]:
                return True
    return False


def lost_packages(root: str, packages: Mapping[str, str]) -> list[str]:
    """Returns the labels of the packages, given as specs by hash, whose receipts are gone."""
    labels = {key: re.split("[+~ ]", spec)[0] for key, spec in packages.items()}

    def has_receipt(slug: str) -> bool:
        paths = (f"{root}/{top}/{slug}/.hpcstack/receipt.json" for top in ("opt", "upstream"))
        return any(os.path.exists(path) and os.path.getsize(path) for path in paths)

    return [v for k, v in labels.items() if not has_receipt(f"{v.replace('@', '-')}-{k}")]


def _is_same(first: str, second: str) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)


def fast_activation(name_or_path: str, *, dev: bool) -> tuple[str, list[PlainChange]] | None:
    """Returns an environment's label and variable changes, or None if the slow path is needed."""
    name, _, entry_name = name_or_path.partition(":")
    states = f"{configured_root()}/states/{this_platform()}"
    is_path = name.endswith(".toml")
    stem = os.path.basename(name).removesuffix(".toml")
    for folder in os.listdir(states):
        key, _, its_entry = folder.partition("@")
        if its_entry != entry_name or (key.rpartition("-")[0] != stem if is_path else key != name):
            continue
        with open(f"{states}/{folder}/current/state.json", "rb") as file:
            if os.fstat(file.fileno()).st_size > _MAX_BYTES:
                return None
            state = json.load(file)
        if state["format"] != FORMAT or (is_path and state["path"] != os.path.abspath(name)):
            continue
        # A manifest in the root hides a shipped manifest of the same name.
        own = f"{configured_root()}/envs/{name}.toml"
        is_hidden = not is_path and os.path.exists(own) and not _is_same(state["path"], own)
        has_other_name = os.path.basename(state["path"]) != f"{stem}.toml"
        if is_hidden or has_other_name or any_edited(state["files"]):
            return None
        if lost_packages(configured_root(), state["packages"]):
            return None
        changes = state["stack_changes"] + state["own_changes"] + state["dev_changes"] * dev
        return stem + f":{entry_name}" * bool(entry_name), [PlainChange(**each) for each in changes]
    return None
