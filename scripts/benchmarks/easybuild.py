"""hpcstack beside EasyBuild, which needs Lmod."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from scripts.benchmarks.timing import HPCSTACK, report, run_once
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

    def beside(
        mine: list[str], other: list[str], runs: int, what: str = "", *, anew: bool = False
    ) -> None:
        """The two take turns, so that a slow minute of the machine falls on both."""
        our_runs, their_runs = [], []
        for _ in range(1 + runs):
            for each in (toys.root, prefix) if anew else ():
                shutil.rmtree(each, ignore_errors=True)
            our_runs.append(run_once([HPCSTACK, *mine], ours))
            their_runs.append(run_once([venv / "bin/eb", *other], theirs))
        # The first round only warms the caches.
        quick = report(what or " ".join(mine), our_runs[1:])
        slow = report(f"eb {other[0]}", their_runs[1:])
        print(f"  {slow / quick:.1f} times faster")

    beside(["--version"], ["--version"], 21)
    beside(["spec", "ompi@4.1.4"], ["OpenMPI-4.1.4-GCC-12.2.0.eb", "-D", "--robot"], 21)
    last = _chain(toys, folder / "easyconfigs")
    chain = ["install", last], [f"{last}-1.0.eb", f"--robot={folder}/easyconfigs"]
    beside(*chain, 5, f"{CHAIN} packages in a chain", anew=True)
    beside(*chain, 21, "the same, with nothing to do")
