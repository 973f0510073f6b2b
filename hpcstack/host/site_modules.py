"""Loads the site's modules (Lmod or Environment Modules), and records the variables they change."""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from hpcstack.spec.build_steps import EnvChange
from hpcstack.support.errors import HpcstackError

TIMEOUT = 120

_PATH = ("/usr/bin", "/bin")
_PROBE = "/hpcstack-probe"
# The variables for the user and the module system's setup, but not for loaded modules.
_KEPT = (
    r"HOME|USER|LOGNAME|MODULEPATH|MODULEPATH_ROOT|MODULESHOME|MODULERCFILE|MODULE_VERSION"
    r"|MODULES_(CMD|SITECONFIG)"
    r"|LMOD_(CMD|DIR|PKG|ROOT|RC|CONFIG_DIR|PACKAGE_PATH|MODULERC(FILE)?|SYSHOST|SYSTEM_NAME|sys)"
)
_BOOKKEEPING = (
    r"_*(LMOD|MODULES)_.*|_ModuleTable.*|LOADEDMODULES|_LMFILES_.*|MODULEPATH|.*_mod(share|quar)"
    r"|_|PWD|OLDPWD|SHLVL|ENV|BASH_ENV|_site_.*"
)
# The arguments are the module command, then the names. Environment Modules 3 exits with 0 when
# it fails, so the script also checks the list of loaded modules. The module command can read each
# variable _site_NAME as NAME.
_SCRIPT = """
_command=$1; shift
_module() {
  for _each in ${!_site_@}; do
    _plain=${_each#_site_}
    [[ ${!_plain+set} ]] || export "$_plain=${!_each}" 2>/dev/null
  done
  "$_command" bash "$@" </dev/null
}
for _name do
  _before=${LOADEDMODULES-}
  _code=$(_module load "$_name") && eval "$_code" >&2 &&
    [[ ${LOADEDMODULES-} != "$_before" || :$_before == *:"$_name"* || -z $_code && $_before ]] ||
    { printf %s "$_name"; exit 1; }
done
/usr/bin/env -0
"""


def is_shell_state(name: str) -> bool:
    """Whether a variable belongs to the shell or to the module system, and not to a program."""
    is_variable = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)
    return not is_variable or bool(re.fullmatch(_BOOKKEEPING, name))


def load_modules(names: Sequence[str], environ: Mapping[str, str]) -> tuple[EnvChange, ...]:
    """The changes that loading `names` in order makes, whatever the user has loaded."""
    if not names:
        return ()
    command, (clean, site) = _module_command(names, environ), _start_variables(environ)
    # A modulefile may read the variables of the site's login profile. But it may also leave out a
    # variable that the shell already has, so the changes without those variables count too.
    loaded = _load(command, names, clean | site)
    # The user's own value of a variable that the modules change must not become part of the result.
    if own := site.keys() & {f"_site_{name}" for name in loaded if loaded[name] != clean.get(name)}:
        site = {name: value for name, value in site.items() if name not in own}
        loaded = _load(command, names, clean | site)
    with contextlib.suppress(HpcstackError):
        loaded = _load(command, names, clean) | loaded
    changed = {
        name: value
        for name, value in sorted(loaded.items())
        if value != clean.get(name) and not is_shell_state(name)
    }
    # On an unset variable, set and prepend look the same. A second load over a marker shows which.
    probes = {**dict.fromkeys(changed, _PROBE), "PATH": ":".join((*_PATH, _PROBE))}
    probed = _load(command, names, clean | site | probes) if changed else {}
    changes = (_changes(name, value, probed.get(name, "")) for name, value in changed.items())
    return tuple(chain.from_iterable(changes))


def variables_after(names: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
    """All variables of a clean shell that has loaded `names`, also the module system's own."""
    clean, site = _start_variables(environ)
    loaded = _load(_module_command(names, environ), names, clean | site)
    return {name: value for name, value in loaded.items() if name not in site}


def without_modules(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns `environ` without the folders that its loaded modules have added to MODULEPATH."""
    if not environ.get("LOADEDMODULES"):
        return dict(environ)
    script = 'eval "$("$0" bash --force purge)" >&2; printf %s "$MODULEPATH"'
    command = ["bash", "--norc", "-c", script, _module_command((), environ)]
    done = subprocess.run(command, env=environ, capture_output=True, timeout=TIMEOUT)
    return {**environ, "MODULEPATH": os.fsdecode(done.stdout)}


def available_modules(environ: Mapping[str, str]) -> list[str]:
    """The names that `module avail` shows."""
    command = [_module_command((), environ), "bash", "-t", "avail"]
    done = subprocess.run(
        command, env=_start_variables(environ)[0], capture_output=True, timeout=TIMEOUT
    )
    # A line may be a folder, a package without its version, or end in marks such as (default).
    lines = map(str.strip, done.stderr.decode(errors="replace").splitlines())
    names = (re.fullmatch(r"(\w[^\s(]*[^\s(/:])(\s*[(<].*)?", line) for line in lines)
    return [found[1] for found in names if found and "(@" not in found[0]]


def _start_variables(environ: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The variables of a clean shell, and the user's own in the form that _SCRIPT passes on."""
    clean = {name: value for name, value in environ.items() if re.fullmatch(_KEPT, name)}
    site = {f"_site_{name}": value for name, value in environ.items() if not is_shell_state(name)}
    return clean | {"PATH": ":".join(_PATH)}, site


def _changes(name: str, value: str, probed: str) -> Iterator[EnvChange]:
    entries = probed.split(":")
    if _PROBE not in entries or probed == _PROBE:
        yield EnvChange(name, value)
        return
    added = set(value.split(":")) - {"", *(_PATH if name == "PATH" else ())}
    middle = entries.index(_PROBE)
    yield from (EnvChange(name, e, "prepend") for e in reversed(entries[:middle]) if e in added)
    yield from (EnvChange(name, e, "append") for e in entries[middle + 1 :] if e in added)


def _module_command(names: Sequence[str], environ: Mapping[str, str]) -> str:
    for name in names:
        if not re.fullmatch(r"[^-\s\0][^\0\n]*", name):
            message = f"{name!r} is not a module's name"
            raise HpcstackError(message, hint="write NAME/VERSION", code="invalid-setting")
    candidates = [environ.get("LMOD_CMD"), environ.get("MODULES_CMD"), "modulecmd"]
    if home := environ.get("MODULESHOME"):
        files = ("libexec/lmod", "libexec/modulecmd.tcl", "bin/modulecmd", "modulecmd.tcl")
        candidates += [os.path.join(home, file) for file in files]
    for candidate in filter(None, candidates):
        if found := shutil.which(candidate, path=environ.get("PATH", "")):
            return found
    listed = ", ".join(names) or "modules"
    raise HpcstackError(
        f"cannot load {listed}: this shell has neither Lmod nor Environment Modules",
        details=["looked at LMOD_CMD, MODULES_CMD, MODULESHOME, and for modulecmd on the PATH"],
        hint="run hpcstack from a shell in which 'module' works, or give the external a prefix",
        code="broken-external",
    )


def _load(command: str, names: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
    try:
        done = subprocess.run(
            ["bash", "--norc", "-c", _SCRIPT, "bash", command, *names],
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT,
        )
    except subprocess.TimeoutExpired as error:
        raise HpcstackError(
            f"loading {', '.join(names)} took more than {TIMEOUT} seconds",
            hint="check that 'module load' works in this shell",
            code="broken-external",
        ) from error
    if done.returncode:
        lines = map(str.strip, done.stderr.decode(errors="replace").splitlines())
        raise HpcstackError(
            f"the site's module {os.fsdecode(done.stdout) or names[0]} cannot be loaded",
            details=[line for line in lines if line][:8],
            hint="find its name with 'module avail', and list the modules that it needs before it",
            code="broken-external",
        )
    pairs = (item.partition("=") for item in os.fsdecode(done.stdout).split("\0") if item)
    return {name: value for name, _, value in pairs}
