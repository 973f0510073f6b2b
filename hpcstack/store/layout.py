"""The folders of one root and of one prefix."""

import os
import re
import sysconfig
from pathlib import Path


def is_system(prefix: Path) -> bool:
    """Whether this is a system prefix. On a search path it would hide all later entries."""
    return str(prefix) in ("/", "/usr")


def lib_dirs(prefix: Path) -> list[Path]:
    """Returns the library folders that exist in the prefix, without duplicates."""
    names = ("lib", "lib64", f"lib/{sysconfig.get_config_var('MULTIARCH') or ''}")
    found: dict[str, Path] = {}
    for name in names:
        if os.path.isdir(folder := f"{prefix}/{name}"):
            found.setdefault(os.path.realpath(folder), prefix / name)
    return list(found.values())


def site_packages(prefix: Path) -> list[Path]:
    """Returns a prefix's site-packages folders, except those that an interpreter finds itself."""
    folders = sorted(prefix.glob("lib/python3*/site-packages"))
    return [folder for folder in folders if not (folder.parent / "os.py").exists()]


def variable_stem(name: str) -> str:
    """Spells a package name for variables: torch-ucc gives TORCH_UCC, as in TORCH_UCC_PREFIX."""
    return re.sub(r"^(?=[0-9])|[^A-Z0-9]", "_", name.upper())


def opt_folder(root: Path, pad: int = 0) -> Path:
    """Returns the folder that holds the prefixes of a root.

    In a padded store, ROOT/opt is a link to a folder with a longer name. `pad` applies only to a
    new store, so that no setting can hide installed packages.
    """
    plain = root / "opt"
    if plain.is_symlink() and re.fullmatch("opt[_0-9]+", target := os.readlink(plain)):
        return root / target
    if os.path.lexists(plain):
        return plain
    # The link is lost, but its folder may still be there.
    if padded := [each for each in root.glob("opt_*") if re.fullmatch("opt[_0-9]+", each.name)]:
        return padded[0]
    if not pad:
        return plain
    # The padding never repeats itself, because a compiler may store a repeated part only once.
    padding = "".join(f"_{number:02}" for number in range(pad))
    return root / f"opt{padding[: max(0, pad - len(os.fsencode(root)))]}"
