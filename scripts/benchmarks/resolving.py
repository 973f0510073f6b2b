"""Resolving in large made-up repositories."""

import hashlib
import random
from pathlib import Path

from scripts.benchmarks.timing import HPCSTACK, timed
from tests.helpers.toys import Toys

VERSIONS = ("1.0", "1.1", "2.0", "2.1", "3.0")


def _fill(toys: Toys, nodes: int, recipes: int) -> None:
    """Each recipe has five versions, two variants, a conflict and up to five dependencies."""
    chance = random.Random(1)
    for number in range(recipes):
        end = nodes if number < nodes else recipes
        tree = [each for each in (2 * number + 1, 2 * number + 2) if each < end]
        later = chance.sample(range(number + 1, end), min(3, end - number - 1))
        whens = ({}, {"when": "+extra"}, {"when": "@2:"})
        depends = [{"on": f"p{each}"} for each in tree] + [
            {"on": f"p{each}@{chance.choice((':2', '1.1:', '2'))}", **when}
            for each, when in zip(later, whens, strict=False)
        ]
        sources = {
            each: {
                "url": f"https://example.org/p{number}-{each}.tar",
                "sha256": hashlib.sha256(f"{number}-{each}".encode()).hexdigest(),
            }
            for each in VERSIONS
        }
        toys.recipe(
            f"p{number}",
            sources,
            depends=depends,
            variants={"shared": {"default": True}, "extra": {"default": False}},
            conflicts=[{"when": "@:1 +extra", "reason": "it came with version 2"}],
        )


def measure(folder: Path) -> None:
    seconds = []
    for nodes in (20, 200):
        (folder / str(nodes)).mkdir()
        toys = Toys(folder / str(nodes))
        _fill(toys, nodes, 10 * nodes)
        assert sum(not node["external"] for node in toys.nodes("p0").values()) == nodes
        label = f"{nodes} nodes out of {10 * nodes} recipes"
        seconds.append(timed(label, [HPCSTACK, "spec", "p0"], toys.environ, 5))
    print(f"  ten times the size takes {seconds[1] / seconds[0]:.1f} times as long")
