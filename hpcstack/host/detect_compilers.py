"""Finds the compilers on the PATH, each with the variables that it needs from the user's shell."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from hpcstack.host.compiler_trials import remember, remembered, trial_failure
from hpcstack.host.compilers import FAMILIES, cray_family, programs_in, version_of
from hpcstack.host.programs import is_program, is_system_path, which
from hpcstack.host.shell_variables import (
    environment_with,
    needed_variables,
    shell_variables,
    withheld_variables,
)
from hpcstack.spec.build_steps import EnvChange
from hpcstack.spec.hash import with_hash
from hpcstack.spec.node import External, Node

_CRAY_WRAPPERS = {"c": "cc", "cxx": "CC", "fortran": "ftn"}
# With Cray's other variables, the wrappers would link its MPI and LibSci into every package.
_CRAY_VARIABLES = re.compile(r"PE_ENV|CRAY_CPU_TARGET|CRAYPE_(DIR|VERSION|LINK_TYPE)")


class _Candidate(NamedTuple):
    family: str
    folder: Path
    programs: dict[str, str]

    @property
    def is_cray_wrapper(self) -> bool:
        return Path(self.programs["c"]).name == _CRAY_WRAPPERS["c"]


def find_compilers(path: Sequence[Path], root: Path, notes: list[str]) -> list[Node]:
    """The compilers in order of preference. `notes` gets the reasons for passing one over."""
    found: dict[tuple[str, str], Node] = {}
    wrapped: set[tuple[str, str]] = set()
    for candidate in _candidates(path):
        if node := _compiler(candidate, path, root, notes):
            key = node.name, node.version
            # The compiler behind Cray's wrappers replaces them, if it is on the PATH too.
            if key not in found or key in wrapped:
                found[key] = node
                wrapped = wrapped | {key} if candidate.is_cray_wrapper else wrapped - {key}
    gfortran = next(
        (n for n in found.values() if n.name == "gcc" and "fortran" in n.programs), None
    )
    return [_with_fortran(node, gfortran) for node in found.values()]


def _with_fortran(node: Node, gcc: Node | None) -> Node:
    """Gives a clang without flang the Fortran compiler of gcc."""
    if node.name != "clang" or "fortran" in node.programs or gcc is None:
        return node
    assert node.external and gcc.external
    env = tuple(dict.fromkeys((*gcc.external.env, *node.external.env)))
    programs = node.programs | {"fortran": gcc.programs["fortran"]}
    return replace(node, programs=programs, external=replace(node.external, env=env))


def _candidates(path: Sequence[Path]) -> Iterator[_Candidate]:
    """By family, and then Cray's cc before gcc, and gcc before gcc-12."""
    names = tuple(each["c"] for each in FAMILIES.values())
    listings = {
        folder: [entry for entry in os.listdir(folder) if entry.startswith(names)]
        for folder in path
        if os.access(folder, os.R_OK)
    }
    seen = set()
    for family in FAMILIES:
        if family == cray_family(os.environ.get("PE_ENV", "")) and (ftn := which("ftn", path)):
            wrappers = {key: ftn.with_name(name) for key, name in _CRAY_WRAPPERS.items()}
            if all(map(is_program, wrappers.values())):
                yield _Candidate(family, ftn.parent, {k: str(v) for k, v in wrappers.items()})
        for folder, suffix in _places(family, listings):
            programs = programs_in(folder, family, suffix)
            real = os.path.realpath(programs.get("c", ""))
            if "c" in programs and real not in seen and not real.endswith("ccache"):
                seen.add(real)
                yield _Candidate(family, folder, programs)


def _places(family: str, listings: Mapping[Path, list[str]]) -> Iterator[tuple[Path, str]]:
    name = FAMILIES[family]["c"]
    yield from ((folder, "") for folder, entries in listings.items() if name in entries)
    for folder, entries in listings.items():
        suffixes = (entry[len(name) :] for entry in entries if entry.startswith(f"{name}-"))
        numbered = (each for each in suffixes if each[1:].isdecimal())
        yield from ((folder, each) for each in sorted(numbered, key=int))


def _compiler(
    candidate: _Candidate, path: Sequence[Path], root: Path, notes: list[str]
) -> Node | None:
    family, folder, programs = candidate
    env: tuple[EnvChange, ...] | None = ()
    # The system's own compiler needs no variables, so it is not tried.
    shell = [] if is_system_path(folder) else shell_variables(root)
    if not (version := version_of(family, programs["c"], environment_with(shell))):
        notes.append(f"{programs['c']} is passed over, because it does not print its version")
        return None
    if not is_system_path(folder):
        # A runtime library may lie beside the compiler without being on LD_LIBRARY_PATH.
        own = (folder.parent / name for name in ("lib", "lib64"))
        shell[:0] = [EnvChange("LD_LIBRARY_PATH", str(e), "prepend") for e in own if e.is_dir()]
        always = _always_needed(candidate, path, shell)
        if (env := _variables(candidate, version, shell, always)) is None:
            candidate = _without_broken_languages(candidate, environment_with(shell), notes)
            if "c" not in candidate.programs:
                return None
            env = _variables(candidate, version, shell, always)
    external = External(str(folder.parent), env=env or (), found=True)
    return with_hash(Node(family, version, external=external, programs=candidate.programs))


def _always_needed(
    candidate: _Candidate, path: Sequence[Path], shell: list[EnvChange]
) -> list[EnvChange]:
    """The variables whose lack a small trial would not show, such as the module's binutils."""
    folders = (each.parent for name in ("as", "ld") if (each := which(name, path)))
    own = (f for f in folders if not is_system_path(f) and not (f.parent / "conda-meta").exists())
    cray = (e for e in shell if candidate.is_cray_wrapper and _CRAY_VARIABLES.fullmatch(e.name))
    return [*cray, *(EnvChange("PATH", str(folder), "prepend") for folder in dict.fromkeys(own))]


def _variables(
    candidate: _Candidate, version: str, shell: list[EnvChange], always: list[EnvChange]
) -> tuple[EnvChange, ...] | None:
    family, _, programs = candidate

    def has_version(environ: Mapping[str, str]) -> bool:
        return version_of(family, programs["c"], environ) == version

    def works(environ: Mapping[str, str]) -> bool:
        return has_version(environ) and not trial_failure(programs, environ)

    key = version, [(each, os.stat(each).st_mtime_ns) for each in programs.values()], always
    env = remembered(key)
    # A value such as a licence server's address may have changed in the shell.
    if env is not None and all(each in shell for each in env if each.action == "set"):
        return env
    if (env := needed_variables(works, shell, always)) is not None:
        remember(key, env)
    return env


def _without_broken_languages(
    candidate: _Candidate, environ: Mapping[str, str], notes: list[str]
) -> _Candidate:
    working = {}
    for language, program in candidate.programs.items():
        if not (failure := trial_failure({language: program}, environ)):
            working[language] = program
            continue
        if secrets := [name for name in withheld_variables() if name in failure]:
            failure += f"; hpcstack does not record {secrets[0]}, which may be a secret"
        notes.append(f"{program} is passed over, because it cannot link a program: {failure}")
        if language == "c":
            break
    return candidate._replace(programs=working)
