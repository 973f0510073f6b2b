"""The packages of the `foss` environment from source, beside plain scripts."""

from pathlib import Path

import tomli

from scripts.benchmarks.from_source import compare
from scripts.benchmarks.timing import CHECKOUT


def measure(folder: Path) -> None:
    manifest = tomli.loads((CHECKOUT / "envs/foss.toml").read_text())
    # The figures stay comparable when a recipe gets a newer default.
    (folder / "ours").mkdir()
    (folder / "ours/config.toml").write_text("prefer_proven = true\n")
    # The target is the compiler's default, which is what the plain scripts get.
    specs = " ".join(f"{each} target=x86_64" for each in manifest["specs"])
    compare(folder, specs, manifest["tests"][0]["run"])
