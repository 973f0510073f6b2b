"""Reads an EasyBuild prefix from the module files that EasyBuild wrote, in Lua or in Tcl.

The files are parsed and not loaded, which is fast and needs no module system.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from hpcstack.host.compilers import family_name
from hpcstack.importers.site_package import SitePackage, infer_compilers
from hpcstack.spec.spec import package_name
from hpcstack.support.errors import HpcstackError
from hpcstack.support.files import read_limited, walk_files

_ROOT = re.compile(r'^(?:local root = |set root )"?([^"\n]+)', re.MULTILINE)
_LOAD = re.compile(
    r'^\s*(?:(?:depends_on|load)\("|(?:depends-on|module load) )([^"\s]+)', re.MULTILINE
)
_LUA = re.compile(r'^(setenv|pushenv|prepend_path|append_path)\("(\w+)", (.*)\)\s*$', re.MULTILINE)
_TCL = re.compile(
    r"^(setenv|prepend-path|append-path|module use)\s+(?:(\w+)\s+)?(.*?)\s*$", re.MULTILINE
)
_UNUSED = re.compile(
    r"EB(DEVEL|VERSION|EXTSLIST).*|MODULEPATH|MANPATH|XDG_DATA_DIRS|(CMAKE_)?LIBRARY_PATH"
)
_ALIAS = re.compile(r'module[_-]version[( ]"?[^"\s]*/([^"\s/]+)"?,? "?([^"\s)]+)')
# hpcstack adds these folders of every prefix by itself.
_USUAL = {
    "PATH": ("bin",),
    "CPATH": ("include",),
    "CMAKE_PREFIX_PATH": (".",),
    "PKG_CONFIG_PATH": ("lib/pkgconfig", "lib64/pkgconfig", "share/pkgconfig"),
}


class _Module(Struct):
    """`changes` has the action, the variable and the value of each statement."""

    root: Path
    loads: list[str]
    changes: list[tuple[str, str, str]]

    def values(self, pattern: str) -> list[str]:
        return [value for _, name, value in self.changes if re.fullmatch(pattern, name)]


def read_easybuild(folder: Path, note: Callable[[str], None]) -> dict[str, SitePackage]:
    """Returns the packages by the paths of their modules. `folder` may be the folder of those."""
    tops = (folder / "modules/all", folder / "all", folder / "modules", folder)
    top = next(filter(Path.is_dir, tops), folder).resolve()
    modules = dict(_modules(top))
    if not modules:
        raise HpcstackError(
            f"{folder} has no module files that EasyBuild wrote",
            hint="give the folder that 'eb --show-config' shows as installpath",
            code="not-found",
        )
    if gone := [key for key, module in modules.items() if not os.path.isdir(module.root)]:
        note(f"left out {len(gone)} of the modules, whose software is gone, such as {gone[0]}")
    # In a hierarchy, a module depends on the one that makes its folder visible.
    openers = {os.path.realpath(p): k for k, m in modules.items() for p in m.values("MODULEPATH")}
    core = [f"{top}/Core", str(top)]
    packages = {key: _package(module) for key, module in modules.items()}
    known = {key: key for key in modules}
    known |= {alias: key for alias, key in _aliases(modules) if key in modules}
    for key, module in modules.items():
        above = list(_openers_of(key, openers))
        # A compiler also reveals the folder of the core compiler that it loads.
        revealing = (each for k in above for each in (k, *_find(modules[k].loads, core, known)))
        folders = [os.path.realpath(p) for k in revealing for p in modules[k].values("MODULEPATH")]
        packages[key].depends = [*_find(module.loads, [*folders, *core], known), *above[:1]]
        if lost := [name for name in module.loads if not _find([name], [*folders, *core], known)]:
            note(f"{module.root} loads {', '.join(lost)}, which is not here; declare it by hand")
    _separate_namesakes(packages, modules)
    for key in gone:
        packages.pop(key, None)
    infer_compilers(packages)
    return packages


def _find(names: list[str], folders: list[str], known: Mapping[str, str]) -> list[str]:
    paths = ((f"{folder}/{name}" for folder in folders) for name in names)
    return [key for each in paths if (key := next(filter(None, map(known.get, each)), None))]


def _aliases(modules: Mapping[str, _Module]) -> Iterator[tuple[str, str]]:
    """Yields the paths of each short version, such as Java/11, and of the module behind it."""
    for folder in {Path(key).parent for key in modules}:
        for path in folder.glob(".modulerc*"):
            for version, alias in _ALIAS.findall(read_limited(path).decode(errors="replace")):
                yield str(folder / alias), str(folder / version)


def _openers_of(key: str, openers: Mapping[str, str]) -> Iterator[str]:
    """Yields the module that reveals this one, and so on upwards."""
    seen = set()
    while folder := next((f for f in map(str, Path(key).parents) if f in openers), None):
        if folder in seen:
            return
        seen.add(folder)
        yield (key := openers[folder])


def _separate_namesakes(packages: dict[str, SitePackage], modules: Mapping[str, _Module]) -> None:
    """A graph has each name once, but a module may load another of its name.

    One that only wraps the other, as GCC does GCCcore, is dropped. Any other gets a longer name.
    """
    edges = ((key, each) for key, package in packages.items() for each in package.depends)
    inner = {key: each for key, each in edges if packages[key].name == packages[each].name}
    for key, package in ((key, packages[key]) for key in list(inner)):
        if any(os.path.isdir(modules[key].root / name) for name in ("bin", "lib", "lib64")):
            package.name = package_name(f"{package.name}-{package.tag or 'bundle'}")
            del inner[key]
        else:
            del packages[key]
    for package in packages.values():
        package.depends = [inner.get(key, key) for key in package.depends]


def _modules(top: Path) -> Iterator[tuple[str, _Module]]:
    for path in sorted(walk_files(top, frozenset({"software", "sources", "build"}))):
        if not (os.path.isfile(path) and os.access(path, os.R_OK)) or path.stat().st_size > 1 << 20:
            continue
        text = read_limited(path).decode(errors="replace").replace("\r\n", "\n")
        if (root := _ROOT.search(text)) and "EBVERSION" in text:
            changes = list(_changes(text, root[1], is_lua=path.suffix == ".lua"))
            yield (
                str(path).removesuffix(".lua"),
                _Module(Path(root[1]), _LOAD.findall(text), changes),
            )


def _changes(text: str, root: str, *, is_lua: bool) -> Iterator[tuple[str, str, str]]:
    """Yields the statements whose values are plain text, or paths in the prefix."""
    for command, name, written in (_LUA if is_lua else _TCL).findall(text):
        action = (
            "set" if command.endswith("env") else "append" if "append" in command else "prepend"
        )
        if is_lua:
            inside = written.removeprefix("pathJoin(").removesuffix(")")
            is_plain = bool(re.fullmatch(r'(root|"[^"]*")(, "[^"]*")*', inside))
            parts = [root] * inside.startswith("root") + re.findall(r'"([^"]*)"', inside)
            value = "/".join(parts)
        else:
            value = written.strip('"').replace("$root", root)
            is_plain = not re.search(r"[$\[]", written.replace("$root", ""))
        if is_plain:
            yield action, name or "MODULEPATH", value


def _package(module: _Module) -> SitePackage:
    root = module.root
    version = next(iter(module.values("EBVERSION.*")), root.name)
    # The prefix is NAME/VERSION-TOOLCHAIN. Under some naming schemes, only the record has the name.
    records = sorted(root.glob("easybuild/*.eb")) if os.access(root, os.R_OK) else []
    stem = next((each.stem for each in records if f"-{version}" in each.stem), "")
    name, _, tag = (stem or f"{root.parent.name}-{root.name}").partition(f"-{version}")
    lists: dict[tuple[str, str], list[str]] = {}
    for action, variable, value in module.changes:
        is_usual = any(Path(value) == root / each for each in _USUAL.get(variable, ()))
        if not (is_usual or _UNUSED.fullmatch(variable)):
            entries = lists.setdefault((variable, action), [])
            entries.insert(len(entries) if action == "append" else 0, value)
    env = {
        variable: entries[0] if action == "set" else {action: ":".join(entries)}
        for (variable, action), entries in lists.items()
    }
    package = SitePackage(name, version, str(root), tag, more={"env": env} if env else {})
    package.name = family_name(package.name)
    return package
