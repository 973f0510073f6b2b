"""hpcstack beside EasyBuild, which needs Lmod."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from scripts.benchmarks.timing import HPCSTACK, timed
from tests.helpers.toys import Toys

EASYBUILD = "easybuild==5.4.1"
CHAIN = 20
LMOD = os.environ.get("LMOD_CMD", "/usr/share/lmod/lmod/libexec/lmod")
MAKEFILE = """\
{name}: {name}.c
\t$(CC) {name}.c -o {name}
install:
\tmkdir -p $(PREFIX)/bin && cp {name} $(PREFIX)/bin
"""
EASYCONFIG = """\
easyblock = "ConfigureMake"
name = "{name}"
version = "1.0"
homepage = "https://example.org"
description = "The toy {name}"
toolchain = SYSTEM
sources = ["{name}-1.0.tar"]
checksums = ["{sha256}"]
dependencies = {dependencies}
skipsteps = ["configure"]
installopts = "PREFIX=%(installdir)s"
sanity_check_paths = {{"files": ["bin/{name}"], "dirs": []}}
sanity_check_commands = ["{name}"]
moduleclass = "tools"
"""


def _chain(toys: Toys, easyconfigs: Path) -> str:
    """Each package compiles one program, and is checked by running it. Returns the last."""
    easyconfigs.mkdir()
    below: list[str] = []
    for name in (f"link{number}" for number in range(CHAIN)):
        files = {
            f"{name}.c": "int main(void) { return 0; }\n",
            "Makefile": MAKEFILE.format(name=name),
        }
        source = toys.tarball(f"{name}-1.0", files)
        checks = [{"files": [f"bin/{name}"], "run": name}]
        toys.recipe(name, {"1.0": source}, build={"system": "make"}, depends=below, checks=checks)
        needs = [(each, "1.0") for each in below]
        text = EASYCONFIG.format(name=name, sha256=source["sha256"], dependencies=needs)
        (easyconfigs / f"{name}-1.0.eb").write_text(text)
        below = [name]
    return below[0]


def measure(folder: Path) -> None:
    venv, prefix, toys = folder / "venv", folder / "easybuild", Toys(folder)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", EASYBUILD], check=True)
    ours = toys.environ
    theirs = ours | {
        "PATH": f"{venv}/bin:{os.path.dirname(LMOD)}:{ours['PATH']}",
        "LMOD_CMD": LMOD,
        "EASYBUILD_PREFIX": str(prefix),
        "EASYBUILD_SOURCEPATH": str(folder / "sources"),
        "EASYBUILD_TMPDIR": str(folder / "home"),
    }
    if os.geteuid() == 0:
        theirs["EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES"] = "1"

    def beside(mine: list[str], other: list[str], runs: int, what: str = "", **options) -> None:
        quick = timed(what or " ".join(mine), [HPCSTACK, *mine], ours, runs, **options)
        slow = timed(f"eb {other[0]}", [venv / "bin/eb", *other], theirs, runs, **options)
        print(f"  {slow / quick:.1f} times faster")

    def empty_both() -> None:
        for each in (toys.root, prefix):
            shutil.rmtree(each, ignore_errors=True)

    beside(["--version"], ["--version"], 15)
    beside(["spec", "ompi@4.1.4"], ["OpenMPI-4.1.4-GCC-12.2.0.eb", "-D", "--robot"], 7)
    last = _chain(toys, folder / "easyconfigs")
    chain = ["install", last], [f"{last}-1.0.eb", f"--robot={folder}/easyconfigs"]
    beside(*chain, 3, f"{CHAIN} packages in a chain", warm_up=False, before=empty_both)
    beside(*chain, 7, "the same, with nothing to do")
