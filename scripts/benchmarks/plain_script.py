"""The shell script that a person would write for a graph, with the same sources and options.

One package after another: configure, make -j, make install.
"""

import pickle
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace

from hpcstack.build.build_plan import steps_for
from hpcstack.build.environment import BuildContext
from hpcstack.build.stage import Stage
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import Node
from hpcstack.spec.source import Artifact
from hpcstack.store.store import Store
from scripts.benchmarks.timing import CHECKOUT

Tarballs = Mapping[Artifact, Path]

# It changes no result, and nobody types it.
TUNING = "--disable-dependency-tracking"
# The step of `prepare` that names this is only for speed.
WAVES = "waves.mk"
# So is the edit that names this.
NO_WAITING = "WRAPPER_EXTRA"
_SEARCHED = {
    "PATH": "bin",
    "CPATH": "include",
    "LIBRARY_PATH": "lib",
    "LD_LIBRARY_PATH": "lib",
    "PKG_CONFIG_PATH": "lib/pkgconfig",
}
_COMPILERS = {"CC": "gcc", "CXX": "g++", "FC": "gfortran"}
_RUN_ACTIONS = "import pickle, sys\nfor each in pickle.loads(bytes.fromhex(sys.argv[1])): each()"


def package_script(graph: Graph, store: Store, node: Node, tarballs: Tarballs, jobs: int) -> str:
    return "\n".join(_lines(graph, store, node, tarballs, jobs)) + "\n"


def search_paths(store: Store, nodes: Iterable[Node]) -> Iterator[str]:
    """Sets what a site's modules would."""
    for node in (each for each in nodes if not each.external):
        for name, folder in _SEARCHED.items():
            yield f"export {name}={store.prefix(node)}/{folder}${{{name}:+:${name}}}"


def _lines(graph: Graph, store: Store, node: Node, tarballs: Tarballs, jobs: int) -> Iterator[str]:
    build = replace(
        node.build,
        args=tuple(each for each in node.build.args if each != TUNING),
        prepare=tuple(each for each in node.build.prepare if WAVES not in each),
        fast_shell=False,
        parallel_subdirs=False,
        edits=tuple(each for each in node.build.edits if NO_WAITING not in each.old),
        targets=(),
        install_targets=("install",),
    )
    stage = Stage(store.root / "stage" / node.slug)
    context = BuildContext(store, graph, replace(node, build=build), stage)
    stage.create()
    of_recipes = re.compile(r"(.*_)?PREFIX|.*_LIBS|VERSION|JOBS|HPCSTACK_(CC|CXX|FC)")
    own = {each.name for each in build.env}
    given = context.environment(jobs).items()
    variables = _COMPILERS | {k: v for k, v in given if k in own or of_recipes.fullmatch(k)}
    yield from (f"export {name}={shlex.quote(value)}" for name, value in variables.items())
    yield f"export RECIPE_DIR={CHECKOUT}/packages/{node.name}"
    yield from search_paths(store, context.visible)
    for artifact in node.source.artifacts:
        folder = stage.source / artifact.into
        yield f"mkdir -p $PREFIX {folder}"
        yield f"tar -xf {tarballs[artifact]} --strip-components=1 --no-same-owner -C {folder}"
    for is_action, steps in groupby(steps_for(context, jobs), lambda step: bool(step.action)):
        if is_action:
            # A person would use sed and rm here. One process does as well, and takes no longer.
            actions = pickle.dumps([step.action for step in steps]).hex()
            yield shlex.join([sys.executable, "-I", "-c", _RUN_ACTIONS, actions])
            continue
        for step in steps:
            flags = f"MAKEFLAGS=-j{jobs} " * (step.phase == "build")
            yield f"cd {step.folder}; {flags}{shlex.join(step.command)}"
