"""Finds a node's compilers, and the include and library folders of its dependencies."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from hpcstack.build.compiler_wrappers import Toolchain
from hpcstack.host.cpu_targets import target_flags
from hpcstack.host.programs import output_of
from hpcstack.host.shell_variables import environment_with
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import EdgeType, Node
from hpcstack.store.layout import is_system, lib_dirs
from hpcstack.store.store import Store
from hpcstack.support.paths import find_library

LINKED: frozenset[EdgeType] = frozenset({"link"})


def is_stub_folder(folder: Path | str) -> bool:
    """Whether it holds stubs, which would hide the driver's own library at run time."""
    return "stubs" in Path(folder).parts[-2:]


def is_system_folder(folder: Path) -> bool:
    return os.path.realpath(folder) in _system_folders()


@cache
def _system_folders() -> frozenset[str]:
    folders = (each for top in ("/", "/usr") for each in lib_dirs(Path(top)))
    return frozenset(map(os.path.realpath, folders))


def linked_nodes(graph: Graph, node: Node) -> list[Node]:
    """Returns the node's transitive link dependencies, nearest first."""
    return graph.closure([node], LINKED)[-2::-1]


def runtime_folders(store: Store, node: Node, *, own: bool = True) -> list[Path]:
    """Returns the folders of a node's libraries, without system folders and stubs.

    Without `own`, it returns only the folders that an external's variables name.
    """
    prefix = store.prefix(node)
    folders = lib_dirs(prefix) if own and not is_system(prefix) else []
    if own and node.external:
        # A vendor may keep its libraries one folder further down, as in lib/intel64.
        names = (name for each in node.facts.libraries.values() for name in each)
        folders += [found.parent for name in names if (found := find_library(prefix, name))]
    recorded = _recorded_variables(node).get("LD_LIBRARY_PATH", "")
    folders += [Path(each) for each in recorded.split(":") if each]
    return [
        each
        for each in dict.fromkeys(folders)
        if not is_stub_folder(each) and not is_system_folder(each)
    ]


def _recorded_variables(node: Node) -> dict[str, str]:
    return environment_with(node.external.env if node.external else ())


def compiler_folders(store: Store, compiler: Node) -> list[Path]:
    """Returns the folders of the compiler's runtime libraries, such as libstdc++."""
    prefix, programs = store.prefix(compiler), compiler.programs
    # A compiler detected in ~/.local or /usr/local shares its prefix with other software.
    is_detected = bool(compiler.external and compiler.external.found)
    folders = runtime_folders(store, compiler, own=not is_detected)
    runtimes = {"libstdc++.so.6": prefix / programs.get("cxx", programs["c"])}
    # The Fortran compiler may be that of another installation, as with clang and gfortran.
    if (fortran := prefix / programs.get("fortran", "")).parent != (prefix / programs["c"]).parent:
        runtimes |= {"libgfortran.so": fortran} if "fortran" in programs else {}
    for name, program in runtimes.items():
        if is_system(program.parent.parent):
            continue
        path = output_of([program, f"-print-file-name={name}"], _recorded_variables(compiler))
        library = Path(path.strip())
        if library.is_absolute() and not is_system_folder(library.resolve().parent):
            folders.append(Path(os.path.normpath(library)).parent)
    return list(dict.fromkeys(folders))


def toolchain_for(
    store: Store,
    compiler: Node,
    against: Sequence[Node],
    *,
    like: Node,
    own_folders: Iterable[Path] = (),
) -> Toolchain:
    """Makes a toolchain for these dependencies, with the target and the flags of `like`."""
    prefixes = [store.prefix(each) for each in against]
    includes = [each / "include" for each in prefixes if not is_system(each)]
    libraries = list(dict.fromkeys(f for each in against for f in runtime_folders(store, each)))
    recorded = _recorded_variables(compiler)
    return Toolchain(
        {key: store.prefix(compiler) / program for key, program in compiler.programs.items()},
        target_flags(like.target, compiler) if like.target else (),
        like.flags,
        [each for each in includes if each.is_dir()],
        libraries,
        list(dict.fromkeys([*own_folders, *libraries, *compiler_folders(store, compiler)])),
        {name: recorded[name] for name in ("LD_LIBRARY_PATH",) if name in recorded},
    )
