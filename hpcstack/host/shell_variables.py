"""Finds the variables of the user's shell that a detected program needs in order to work."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from hpcstack.host.programs import SYSTEM_PATH
from hpcstack.host.site_modules import is_shell_state
from hpcstack.spec.build_steps import EnvChange
from hpcstack.spec.variable_edits import apply_changes

_LIST = re.compile(r".*(PATH|_DIRS)|PERL5LIB")
# A build has its own values of these variables.
_REPLACED = re.compile(r"HOME|TMPDIR|LANG|LC_.*")
# These are never recorded: names of secrets, and URLs with a login.
_SECRET = re.compile(r"^\w*(TOKEN|SECRET|PASSW|CREDENTIAL|_KEY=)|://[^/\s]*@", re.IGNORECASE)

Trial = Callable[[Mapping[str, str]], bool]


def shell_variables(root: Path) -> list[EnvChange]:
    """The user's variables, with one change for each entry of a list. The root is left out."""
    changes, own = [], os.path.realpath(root)
    for name, value in sorted(os.environ.items()):
        if is_shell_state(name) or _REPLACED.fullmatch(name) or _SECRET.search(f"{name}={value}"):
            continue
        if not _LIST.fullmatch(name):
            changes.append(EnvChange(name, value))
            continue
        usual = SYSTEM_PATH.split(":") if name == "PATH" else []
        entries = (e for e in dict.fromkeys(value.split(":")) if os.path.isabs(e))
        foreign = (e for e in entries if not Path(os.path.realpath(e)).is_relative_to(own))
        changes += [EnvChange(name, e, "prepend") for e in foreign if e not in usual][::-1]
    return changes


def withheld_variables() -> list[str]:
    return [name for name, value in os.environ.items() if _SECRET.search(f"{name}={value}")]


def environment_with(changes: Sequence[EnvChange]) -> dict[str, str]:
    """A build's plain environment, after these changes."""
    return apply_changes(changes, {"PATH": SYSTEM_PATH})


def needed_variables(
    works: Trial, candidates: Sequence[EnvChange], always: Sequence[EnvChange] = ()
) -> tuple[EnvChange, ...] | None:
    """The fewest candidates with which a trial works, or None if it fails even with all of them.

    The result is stored in lockfiles, so it must not hold the other variables, which may be secret.
    """
    ordered = list(dict.fromkeys([*candidates, *always]))

    def chosen(subset: Sequence[EnvChange]) -> tuple[EnvChange, ...]:
        return tuple(each for each in ordered if each in subset or each in always)

    def is_enough(subset: Sequence[EnvChange]) -> bool:
        return works(environment_with(chosen(subset)))

    def fewest(kept: list[EnvChange], rest: list[EnvChange]) -> list[EnvChange]:
        """Bisects `rest`. The trial fails with `kept` alone, and works with both."""
        if len(rest) <= 1:
            return rest
        first, second = rest[: len(rest) // 2], rest[len(rest) // 2 :]
        for half in (second, first):
            if is_enough(kept + half):
                return fewest(kept, half)
        second = fewest(kept + first, second)
        return fewest(kept + second, first) + second

    if is_enough([]):
        return chosen([])
    if not is_enough(ordered):
        return None
    needed = fewest([], ordered)
    # One trial may have failed by chance, as when a licence server is busy.
    for change in list(needed):
        if is_enough(others := [each for each in needed if each != change]):
            needed = others
    return chosen(needed)
