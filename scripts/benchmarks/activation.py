"""Times the activation of an environment of 30 packages."""

from pathlib import Path

from scripts.benchmarks.timing import HPCSTACK, timed
from tests.helpers.environments import manifest
from tests.helpers.toys import Toys

PACKAGES, RUNS = 30, 40
FOLDERS = 'cd "$PREFIX"; mkdir -p bin lib/pkgconfig share/man include; touch bin/x'


def measure(folder: Path) -> None:
    toys = Toys(folder)
    names = [f"package{number}" for number in range(PACKAGES)]
    for name in names:
        toys.recipe(name, run=FOLDERS, env={f"{name.upper()}_DIR": "{prefix}"})
    path = str(manifest(toys, specs=names))
    toys.run("env", "install", path)
    script = toys.run("env", "script", path).line
    timed("bash, doing nothing", ["bash", "-c", ":"], toys.environ, RUNS)
    timed("bash, sourcing the job script", ["bash", "-c", '. "$0"', script], toys.environ, RUNS)
    timed("env activate", [HPCSTACK, "env", "activate", path], toys.environ, RUNS)
