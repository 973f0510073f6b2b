"""Importing a large Spack tree, and working with its packages as externals."""

import random
from pathlib import Path

from scripts.benchmarks.timing import HPCSTACK, report, run_once, timed
from tests.helpers.spack_tree import SpackTree
from tests.helpers.toys import Toys

_STACKS, _NAMES = 4, 500


def measure(folder: Path) -> None:
    toys, tree = Toys(folder), SpackTree(folder / "spack")
    for stack in range(_STACKS):
        choose, keys = random.Random(0), [tree.add(f"openmpi@4.1.{stack}", fabrics=["none"])]
        for index in range(1, _NAMES):
            below = choose.sample(keys, min(len(keys), 4))
            switches = {f"feature{each}": each % 2 == 0 for each in range(6)}
            keys.append(tree.add(f"p{index}@1.{stack}", below, libs=["shared"], **switches))
    toys.recipe("app", depends=[f"p{_NAMES - 1}", "mpi"])
    command = [HPCSTACK, "external", "import", "--spack", tree.folder, "--save"]
    for source in ("each prefix", "the database"):
        samples = []
        for _ in range(3):
            toys.configure()
            samples.append(run_once(command, toys.environ))
        report(f"import {len(tree.nodes)} packages from {source}", samples)
        tree.write_database()
    count = sum(node["external"] for node in toys.nodes("app").values())
    timed(f"spec, on {count} of those packages", [HPCSTACK, "spec", "app"], toys.environ, 5)
    timed("spec mpi4py", [HPCSTACK, "spec", "mpi4py"], toys.environ, 5)
    timed("location of one", [HPCSTACK, "location", "p9@1.0"], toys.environ, 5)
