"""Resolving in large made-up repositories."""

from pathlib import Path

from scripts.benchmarks.timing import HPCSTACK, timed
from tests.helpers.toys import Toys
from tests.resolver.large import write_recipes


def measure(folder: Path) -> None:
    seconds = []
    for nodes in (20, 200):
        (folder / str(nodes)).mkdir()
        toys = Toys(folder / str(nodes))
        write_recipes(toys.repo, 10 * nodes, nodes)
        assert sum(not node["external"] for node in toys.nodes("p0").values()) == nodes
        label = f"{nodes} nodes out of {10 * nodes} recipes"
        seconds.append(timed(label, [HPCSTACK, "spec", "p0"], toys.environ, 5))
    print(f"  ten times the size takes {seconds[1] / seconds[0]:.1f} times as long")
