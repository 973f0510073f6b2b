"""The `autotools` build system: configure, make and make install."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from hpcstack.build.environment import BuildContext
from hpcstack.build.libtool_speedups import speed_up_libtool
from hpcstack.build.step import Step
from hpcstack.build.systems.make import make_steps
from hpcstack.build.systems.parallel_configure import HELPER, connect_scripts
from hpcstack.host.programs import SYSTEM_PATH

_SUBDIRS = Path(__file__).with_name("subdirs.mk")
# What fails here may only have come too early. The usual make tries it again, and reports errors.
_COMPILE_AHEAD = """\
for goal in sources objects archives; do
  make -k --no-print-directory -f Makefile -f "$0" "hpcstack-$goal" 2>>"$0.log" || true
done"""


def steps(context: BuildContext, folder: Path, args: tuple[str, ...]) -> Iterator[Step]:
    build = context.build
    shell = ("dash",) if build.fast_shell and shutil.which("dash", path=SYSTEM_PATH) else ()
    command = (*shell, f"./{build.configure}", f"--prefix={context.prefix}", *args)
    if build.parallel_subdirs:
        helper = context.stage / HELPER.name
        connect = partial(connect_scripts, folder, helper, build.background_configure)
        yield Step("configure", folder, (f"connect each configure to {helper}",), connect)
        command = ("sh", str(helper), "run", *command)
    yield Step("configure", folder, command, parallel=build.parallel_subdirs)
    if build.fast_shell or build.parallel_subdirs:
        about = "put shortcuts into each libtool script"
        yield Step("configure", folder, (about,), lambda: speed_up_libtool(folder))
    if build.parallel_subdirs:
        rules = context.stage / _SUBDIRS.name
        yield Step("build", folder, (f"write {rules}",), partial(_copy_rules, rules))
        yield Step("build", folder, ("sh", "-c", _COMPILE_AHEAD, str(rules)), parallel=True)
    yield from make_steps(context, folder)


def _copy_rules(target: Path) -> None:
    shutil.copyfile(_SUBDIRS, target)
