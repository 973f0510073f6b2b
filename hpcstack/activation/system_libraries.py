"""Finds the libraries of a package that would hide the system's own on LD_LIBRARY_PATH."""

import contextlib
import functools
import os
import re
from pathlib import Path

from hpcstack.spec.node import Node
from hpcstack.store.layout import lib_dirs

_LOADER_CACHE = Path("/etc/ld.so.cache")
# The libraries that shells, editors, ssh, git and package managers load.
_BASIC = (
    r"lib(c|m|stdc\+\+|gcc_s|z|lzma|bz2|zstd|lz4|ssl|crypto|crypt|gnutls|curl(-gnutls)?|ssh2?"
    r"|(gssapi_)?krb5|k5crypto|com_err|tinfow?|ncursesw?|readline|edit|selinux|acl|attr|cap|pam"
    r"|pcre(2-8)?|xml2|expat|ffi|uuid|gmp|sqlite3|systemd|udev|python3[.\d]*)\.so\.[\d.]+"
)


def shadowed_libraries(node: Node, folder: Path) -> list[str]:
    """Returns the names in a package's library folder that also name a library of the system."""
    try:
        names = sorted(_system_libraries().keys() & os.listdir(folder))
    except OSError:
        return []
    # An MPI, a GPU library or a substitute for a wheel is meant to win over the system's copy.
    if node.facts.provides or node.facts.provides_pip or node.facts.driver_libs:
        names = [name for name in names if re.fullmatch(_BASIC, name)]
    return [name for name in names if _hides(folder / name, _system_libraries()[name])]


def _hides(own: Path, systems: list[str]) -> bool:
    # A link such as libz.so is for the linker only. Programs load libz.so.1.
    loaded = (each for each in systems if not (each.endswith(".so") and os.path.islink(each)))
    files = {os.path.realpath(each) for each in loaded if os.path.isfile(each)}
    return bool(files) and os.path.isfile(own) and os.path.realpath(own) not in files


@functools.cache
def _system_libraries() -> dict[str, list[str]]:
    """Maps each name that the loader finds without LD_LIBRARY_PATH to its paths."""
    paths: list[str] = []
    with contextlib.suppress(OSError):
        paths += map(os.fsdecode, re.findall(rb"(?<=\0)/[^\0]+", _LOADER_CACHE.read_bytes()))
    for folder in (*lib_dirs(Path("/")), *lib_dirs(Path("/usr"))):
        with contextlib.suppress(OSError):
            paths += [f"{folder}/{name}" for name in os.listdir(folder)]
    found: dict[str, list[str]] = {}
    for path in paths:
        if ".so" in (name := path.rpartition("/")[2]):
            found.setdefault(name, []).append(path)
    return found
