"""A stack from source, by hpcstack and by plain scripts, and whether the results are equal."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import hpcstack
from hpcstack.context import create_context
from hpcstack.fetch.fetcher import Fetcher
from hpcstack.host.resource_limits import usable_cpus
from hpcstack.spec.graph import Graph
from hpcstack.store.store import Store
from hpcstack.support.files import walk_files
from scripts.benchmarks.plain_script import TUNING, package_script, search_paths
from scripts.benchmarks.timing import HPCSTACK, timed

# What differs between any two builds: when, where, and with which command lines.
_INCIDENTAL = re.compile(
    r"(?i)date|timestamp|user|host|cli\b|configure_(flags|params)|config_flags|compiler|_CC\b|_CXX\b"
    r"|^option:build:ldflags:"
)


def compare(folder: Path, spec: str, trial: str) -> None:
    """Both sides start with the sources on the disk. `trial` is the check of the scripts."""
    with mock.patch.dict(os.environ, HPCSTACK_ROOT=str(folder / "ours")):
        _compare(folder, spec, trial)


def _compare(folder: Path, spec: str, trial: str) -> None:
    hpcstack.create_mirror(folder / "mirror", spec, host_tools=False)
    settings, graph = hpcstack.Settings.load(), hpcstack.resolve(spec)
    built = [node for node in graph if not node.external]
    fetcher = Fetcher(settings.root, create_context(settings).availability)
    fetched = fetcher.fetch_all([each for node in built for each in node.source.artifacts])
    tarballs = {artifact: file.path for artifact, file in fetched.items()}
    ours, plain = Store(folder / "ours"), Store(folder / "hand")

    def run(label: str, script: str) -> float:
        (path := folder / f"{label}.sh").write_text(script)
        return timed(f"  {label}", ["bash", "-e", path], os.environ, 1, warm_up=False)

    quick = timed(
        "hpcstack, with its checks", [HPCSTACK, "install", spec], os.environ, 1, warm_up=False
    )
    subprocess.run([HPCSTACK, "timeline"], check=True)
    slow = 0.0
    # A script names the libraries of its dependencies, so it is written when they are installed.
    for node in built:
        slow += run(node.name, package_script(graph, plain, node, tarballs, usable_cpus()))
    slow += run("trial", "\n".join([*search_paths(plain, built), f"cd {plain.root}", trial]))
    print(f"the plain scripts took {slow:.0f} s")
    print(f"  hpcstack took {quick / slow:.2f} of that, on {usable_cpus()} cores")
    print("\n".join(differences(graph, ours, plain)) or "  the results are equal")


def differences(graph: Graph, ours: Store, plain: Store) -> Iterator[str]:
    """Of the installed files' names, the headers, the libraries' symbols and `ompi_info`."""
    for node in (each for each in graph if not each.external):
        mine, other = (set(_facts(each.prefix(node), each.root)) for each in (ours, plain))
        print(f"  {node.name}: {len(mine & other)} facts in common")
        yield from (
            f"  {node.name}, only ours:  {each[:200]}" for each in sorted(mine - other)[:20]
        )
        yield from (
            f"  {node.name}, only plain: {each[:200]}" for each in sorted(other - mine)[:20]
        )


def _facts(prefix: Path, root: Path) -> Iterator[str]:
    def lines(text: str) -> Iterator[str]:
        kept = (each for each in text.splitlines() if not _INCIDENTAL.search(each))
        return (each.replace(str(root), "ROOT").replace(f" {TUNING}", "") for each in kept)

    def output(*command: object) -> str:
        # Open MPI 5 does not start without a HOME.
        environ = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": libraries, "HOME": os.devnull}
        return subprocess.check_output(list(map(str, command)), text=True, env=environ)

    libraries = ":".join(map(str, root.glob("opt/*/lib")))
    # hpcstack removes libtool's .la files from every package.
    for path in (p for p in walk_files(prefix, frozenset({".hpcstack"})) if p.suffix != ".la"):
        name = path.relative_to(prefix)
        yield f"file {name}"
        if path.suffix == ".h":
            yield from (f"{name}: {line}" for line in lines(path.read_text(errors="replace")))
        elif ".so" in path.suffixes and not path.is_symlink():
            yield from (f"{name}: {each}" for each in output("nm", "-Dj", path).split())
    if (prefix / "bin/ompi_info").exists():
        # Open MPI 5.0.7 prints uninitialised values, which change from one run to the next.
        runs = (output(prefix / "bin/ompi_info", "--all", "--parsable") for _ in range(3))
        yield from set.intersection(*(set(lines(each)) for each in runs))
