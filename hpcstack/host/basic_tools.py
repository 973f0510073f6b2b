"""Finds make, perl and patch as the user's shell does, with the variables that they need."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from hpcstack.host.programs import is_program, is_system_path, run_program, search_path
from hpcstack.host.shell_variables import needed_variables, shell_variables
from hpcstack.spec.build_steps import EnvChange

# A perl from a module finds the site's extra modules only through this variable.
_ALWAYS = {"perl": "PERL5LIB"}


def basic_tools(names: Iterable[str], root: Path) -> Iterator[tuple[Path, tuple[EnvChange, ...]]]:
    """Yields the first copy of each on the user's PATH that works in a build, and its variables."""
    path = search_path(root)
    for name in names:
        for program in filter(is_program, (folder / name for folder in path)):
            env = () if is_system_path(program.parent) else _variables(program, root)
            if env is not None:
                yield program, env
                break


def _variables(program: Path, root: Path) -> tuple[EnvChange, ...] | None:
    shell = shell_variables(root)
    always = [each for each in shell if each.name == _ALWAYS.get(program.name)]
    return needed_variables(lambda env: not run_program([program, "-v"], env).error, shell, always)
