"""Finds externals on this machine, and checks whether the machine can build and run packages."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from hpcstack.api.arguments import Specs, as_names, as_specs, require_either
from hpcstack.api.environments import environment_graph, open_locker
from hpcstack.api.maintenance import scope_of
from hpcstack.build.exec.sandbox import Sandbox
from hpcstack.build.stage import choose_stage
from hpcstack.context import Context, create_context
from hpcstack.environments.python.provided_packages import newer_wheel_hint
from hpcstack.environments.python.venv import added_with_pip, newer_wheel_warnings
from hpcstack.environments.state.generations import installed_generations
from hpcstack.host.detect_externals import find_copies
from hpcstack.host.health import Diagnostic, hardware_diagnostics
from hpcstack.host.inventory import Host
from hpcstack.host.profile import Profile, this_profile
from hpcstack.host.shell_conflicts import shadowing_problems
from hpcstack.installer.compatibility import as_problem, compatibility_diagnostics
from hpcstack.installer.graph_source import SpecSource
from hpcstack.maintenance.remedies import verify_error
from hpcstack.maintenance.verify import verify_scope
from hpcstack.resolver.request import Request
from hpcstack.settings import Settings
from hpcstack.spec.node import Node
from hpcstack.support.errors import HpcstackError, UsageError

_SYSTEM_PREFIXES = ("/usr/local", "/usr")


def find_externals(
    names: str | Sequence[str] = (),
    *,
    prefixes: Path | str | Sequence[Path | str] = (),
    settings: Settings | None = None,
) -> list[Node]:
    """Returns the compilers and other externals found on this machine. It changes no settings."""
    context = create_context(settings or Settings.load())
    wanted = [context.repository.get(name) for name in as_names(names)]
    prefixes = [prefixes] if isinstance(prefixes, Path | str) else prefixes
    own_names = {recipe.name for recipe in wanted}
    found = [each for each in context.host.compilers if not names or each.name in own_names]
    for recipe in wanted or context.repository.readable():
        if recipe.detect:
            folders = (*map(str, prefixes), *recipe.detect.folders, *_SYSTEM_PREFIXES)
            wider = replace(recipe, detect=replace(recipe.detect, folders=folders))
            found += find_copies(wider, context.host.path, context.settings.root)
    return found


def doctor(
    specs: Specs | None = None,
    *,
    environment: str | Path | None = None,
    settings: Settings | None = None,
    profile: Profile | None = None,
) -> list[Diagnostic]:
    """Checks this node and shell, and whether specs or an environment can build and run there."""
    if specs or environment:
        require_either(specs, environment)
    locker = open_locker(environment, settings, profile) if environment else None
    context = locker.context if locker else create_context(settings or Settings.load(), profile)
    wanted = as_specs(specs) if specs else ()
    receipts = context.store.receipts()
    prefixes = [context.store.prefix(each.node) for each in receipts]
    shadowing = list(shadowing_problems(os.environ, context.settings.root, prefixes))
    results = [
        *_check_build_tools(context.host),
        *_check_externals(context),
        *hardware_diagnostics(this_profile(), other=None if profile == this_profile() else profile),
        *_check_stage_and_sandbox(context.settings),
        *(shadowing or [Diagnostic("shell", "ok", "no variable shadows an installed package")]),
        *_check_store(environment, context),
        *_check_venvs(context, {each.node.hash: each.node for each in receipts}),
    ]
    if not wanted and not locker:
        return results
    try:
        source = SpecSource(Request(wanted), context.inputs)
        graph = environment_graph(locker) if locker else source.graph()
        return [*results, *compatibility_diagnostics(graph, context)]
    except UsageError:
        raise
    except HpcstackError as error:
        return [*results, as_problem("build", error)]


def _check_build_tools(host: Host) -> Iterator[Diagnostic]:
    words = {"c": "C", "cxx": "C++", "fortran": "Fortran"}
    for compiler in (each for each in host.compilers if each.hash not in host.broken):
        text = f"{compiler.label}: {', '.join(words[each] for each in compiler.programs)}"
        if "cxx" in compiler.programs:
            yield Diagnostic("compiler", "ok", text)
        else:
            yield Diagnostic("compiler", "note", f"{text}, but no C++", "install its C++ compiler")
    for text in host.passed_over.get("", ()):
        fix = "make it work, or declare it with its modules or its env under [externals]"
        yield Diagnostic("compiler", "note", text, fix)
    if not host.compilers:
        fix = "install gcc and g++, or load your site's compiler module"
        yield Diagnostic("compiler", "problem", "no compiler is on the PATH", fix)
    for tool in (each for each in ("make", "perl") if not host.which(each)):
        fix = f"install {tool}, or load its module"
        yield Diagnostic(tool, "problem", f"{tool} is not on the PATH", fix)


def _check_externals(context: Context) -> Iterator[Diagnostic]:
    """Checks the externals that builds link to, both declared and detected."""
    host = context.host
    declared = [
        n for name in host.declared_names for n in host.declared(context.repository.get(name))
    ]
    optional = list(filter(host.is_optional, declared))
    for node in (each for each in declared if not host.is_optional(each)):
        try:
            host.with_modules(node)
            yield Diagnostic("external", "ok", f"{node} in {context.store.prefix(node)}")
        except HpcstackError as error:
            yield as_problem("external", error)
    errors = [host.broken[node.hash].message for node in optional if node.hash in host.broken]
    if optional:
        text = f"{len(optional) - len(errors)} of {len(optional)} buildable externals are usable"
        fix = "import the site's packages again, or remove these declarations" if errors else ""
        yield Diagnostic(
            "external", "note" if errors else "ok", "\n".join([text, *errors[:5]]), fix
        )
    for recipe in context.repository.readable():
        if not (recipe.detect and recipe.detect.link) or host.is_bound(recipe.name):
            continue
        if not context.host.found(recipe):
            later = "installed when needed" if recipe.releases else "hpcstack cannot install it"
            yield Diagnostic(recipe.name, "ok", f"not on the host; {later}")
        for node in context.host.found(recipe):
            text = f"{node.version} in {context.store.prefix(node)}"
            parts = {name: bool(node.variants[name]) for name in recipe.detect.variants}
            if lacks := [name for name, is_there in parts.items() if not is_there]:
                fix = f"hpcstack installs its own {recipe.name} if a package needs these parts"
                fix = fix if recipe.releases else "install these parts if a package needs them"
                yield Diagnostic(recipe.name, "note", f"{text} lacks {', '.join(lacks)}", fix)
            else:
                yield Diagnostic(recipe.name, "ok", f"{text}, with {', '.join(parts)}")


def _check_stage_and_sandbox(settings: Settings) -> Iterator[Diagnostic]:
    try:
        folder, skipped = choose_stage(settings)
        text = "; ".join([str(folder), *skipped])
        fix = 'fix the skipped folder, or set stage = "FOLDER"' if skipped else ""
        yield Diagnostic("stage", "note" if skipped else "ok", text, fix)
        sandbox = Sandbox.choose(settings.sandbox)
    except HpcstackError as error:
        yield as_problem("stage", error)
        return
    if sandbox.obstacle:
        fix = "install bubblewrap and allow user namespaces; builds also work without a sandbox"
        yield Diagnostic("sandbox", "note", sandbox.obstacle, fix)
    else:
        yield Diagnostic("sandbox", "ok", sandbox.program or "off in the settings")


def _check_store(environment: str | Path | None, context: Context) -> Iterator[Diagnostic]:
    """Looks for lost files in the environment if it is installed, or else in the whole store."""
    try:
        scope = scope_of(None, environment, context)
    except HpcstackError:
        scope = scope_of(None, None, context)
    damaged = [each for each in verify_scope(scope, context, deep=False) if each.problems]
    for each in damaged:
        more = f", and {len(each.problems) - 1} more" if len(each.problems) > 1 else ""
        text = f"{each.prefix.name}: {each.problems[0]}{more}"
        commands = verify_error(text, [each], context.store, ()).commands
        yield Diagnostic("store", "problem", text, f"run: {' && '.join(commands)}")
    if scope.names and not damaged:
        yield Diagnostic("store", "ok", "no file is missing")


def _check_venvs(context: Context, installed: dict[str, Node]) -> Iterator[Diagnostic]:
    """Finds wheels that duplicate a package of their environment, or that need a newer one."""
    for folder, state in installed_generations(context.settings.root, context.host.platform):
        nodes = [installed[key] for key in state.packages if key in installed]
        provided = {canonicalize_name(name): n for n in nodes for name in n.facts.provides_pip}
        for name in provided.keys() & added_with_pip(folder.current / "venv"):
            text = f"{state.module} has the wheel {name}, a second {provided[name].label}"
            yield Diagnostic("venv", "problem", text, f"in that environment: pip uninstall {name}")
        for wheel, text in newer_wheel_warnings(folder.current / "venv", nodes):
            fix = newer_wheel_hint(wheel, context.repository)
            yield Diagnostic("venv", "problem", f"in {state.module}, {text}", fix)
