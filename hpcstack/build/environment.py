"""The environment variables of a build or a check. The user's variables are not inherited."""

import os
import shlex
import shutil
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from hpcstack.activation.package_changes import package_changes
from hpcstack.build.compiler_cache import CompilerCache
from hpcstack.build.compiler_wrappers import Toolchain, write_shim
from hpcstack.build.stage import Stage
from hpcstack.build.toolchain import linked_nodes, toolchain_for
from hpcstack.host.basic_tools import basic_tools
from hpcstack.host.compilers import debug_flags, family_name
from hpcstack.host.programs import SYSTEM_PATH, is_program, is_system_path
from hpcstack.host.shell_variables import environment_with
from hpcstack.recipes.implicit_dependencies import PATCH_TOOL
from hpcstack.settings import Settings
from hpcstack.spec.accelerators import ACCELERATORS
from hpcstack.spec.build_steps import Build, EnvChange, SourceEdit
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import ALL_DEPS, RUNTIME_DEPS, External, Node
from hpcstack.spec.variable_edits import apply_changes
from hpcstack.store.expand_placeholders import expand, library_paths, link_flags, recipe_env
from hpcstack.store.layout import variable_stem
from hpcstack.store.store import Store
from hpcstack.support.errors import HpcstackError
from hpcstack.support.files import link_atomically

# Every host needs these tools. They may be anywhere on the user's PATH.
_BASIC_TOOLS = ("make", "perl", PATCH_TOOL)
_FIXED_VARIABLES = {
    "LC_ALL": "C",
    "PYTHONNOUSERSITE": "1",
    "PIP_CONFIG_FILE": os.devnull,
    "PIP_NO_INDEX": "1",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}
# A check that uses a GPU must use only the GPUs of its batch job.
_DEVICE_VARIABLES = [name for each in ACCELERATORS for name in each.device_variables]


@dataclass(frozen=True)
class BuildContext:
    """The node that is being built, with its graph and its stage."""

    store: Store
    graph: Graph
    node: Node
    stage: Stage
    compiler_cache: CompilerCache | None = None
    unmatched_edits: list[SourceEdit] = field(default_factory=list)
    # The installer reports these to the user after the build.
    warnings: list[str] = field(default_factory=list)

    @property
    def prefix(self) -> Path:
        return self.store.prefix(self.node)

    @property
    def build(self) -> Build:
        assert self.node.build
        return self.node.build

    @cached_property
    def compiler(self) -> Node:
        compiler = self.graph.compiler(self.node)
        assert compiler
        return compiler

    @cached_property
    def has_compiler(self) -> bool:
        """False on a machine that has the package from a cache, and lacks what compiled it."""
        return is_program(self.store.prefix(self.compiler) / self.compiler.programs["c"])

    @cached_property
    def visible(self) -> list[Node]:
        """The direct dependencies and their runtime dependencies, in topological order."""
        return self.graph.closure(
            self.graph.children(self.node, ALL_DEPS - {"compiler"}), RUNTIME_DEPS
        )

    @cached_property
    def interpreter_prefixes(self) -> list[Path]:
        """The prefixes that the `#!` line of an installed script may name."""
        return [self.store.prefix(each) for each in (self.node, *self.visible)]

    def toolchain(self, *, checking: bool = False) -> Toolchain:
        if not (checking or self.has_compiler):
            raise HpcstackError(
                f"the compiler of {self.node.label} is gone",
                hint="restore it, or resolve again (for an environment: env lock --update)",
                code="no-compiler",
            )
        against = [self.node] * checking + linked_nodes(self.graph, self.node)
        own = () if checking else (self.prefix / "lib", self.prefix / "lib64")
        like = self.node
        if (checkout := like.developed_in) and not checking:
            flags = debug_flags(family_name(self.compiler.name), self.stage.source, Path(checkout))
            cppflags = f"{shlex.join(flags)} {like.flags.get('cppflags', '')}"
            like = replace(like, flags=like.flags | {"cppflags": cppflags})
        return toolchain_for(self.store, self.compiler, against, like=like, own_folders=own)

    def expand(self, text: str, jobs: int) -> str:
        compiler = self.graph.compiler(self.node)
        programs = compiler.programs if compiler else {}
        names = {"cc": "c", "cxx": "cxx", "fc": "fortran"}
        values = {"jobs": str(jobs), "source": str(self.stage.source)} | {
            key: str(self.store.prefix(compiler) / programs[name])
            if compiler and name in programs
            else ""
            for key, name in names.items()
        }
        return expand(self.store, text, self.graph, self.node, values)

    def own_changes(self, jobs: int) -> list[EnvChange]:
        return [EnvChange(e.name, self.expand(e.value, jobs), e.action) for e in self.build.env]

    def environment(self, jobs: int, *, checking: bool = False) -> dict[str, str]:
        """Returns the variables, and writes the wrappers that come first on the PATH."""
        stage, toolchain = self.stage, self.toolchain(checking=checking)
        tools = stage.check_tools if checking else stage.tools
        changes = list(self.compiler.external.env) if self.compiler.external else []
        changes += self._dependency_changes([*self.visible, *[self.node] * checking])
        changes.append(EnvChange("PATH", str(tools), "prepend"))
        if checking:
            # The package under test wins even over the wrappers, as it does for a user.
            changes.append(EnvChange("PATH", str(self.prefix / "bin"), "prepend"))
        elif self.build.pip:
            changes.append(EnvChange("PYTHONPATH", str(stage / "pip"), "prepend"))
            changes.insert(0, EnvChange("PATH", str(stage / "pip/bin"), "prepend"))
        environ = environment_with(changes) | _FIXED_VARIABLES
        if self.compiler_cache and not checking:
            toolchain = replace(toolchain, launcher=self.compiler_cache.program)
            environ |= self.compiler_cache.variables(self.compiler, stage.folder)
        self._write_tools(toolchain, tools, environ["PATH"])
        environ |= toolchain.variables(tools) | self._prefixes()
        environ |= self._link_flags([*self._providers, *[self.node] * checking])
        # Only a dependency's mpicc: an MPI's own checks must show that it finds the real compiler.
        if any(os.path.exists(self.store.prefix(each) / "bin/mpicc") for each in self._providers):
            environ |= toolchain.mpi_variables(tools)
        environ |= {"HOME": str(stage / "home"), "TMPDIR": str(stage / "tmp"), "JOBS": str(jobs)}
        environ |= {"PREFIX": str(self.prefix), "VERSION": self.node.version}
        environ["RECIPE_DIR"] = str(stage / ("check" if checking else "recipe"))
        # The root may lie in a git checkout, which a build must not mistake for its own.
        ceilings = (stage.folder.parent, self.prefix.parent)
        environ["GIT_CEILING_DIRECTORIES"] = os.pathsep.join(map(str, ceilings))
        if checking:
            environ["PYTHONDONTWRITEBYTECODE"] = "1"
            return environ | {
                name: os.environ[name] for name in _DEVICE_VARIABLES if name in os.environ
            }
        if self.build.fast_shell and (dash := shutil.which("dash", path=SYSTEM_PATH)):
            environ["CONFIG_SHELL"] = dash
        return apply_changes(self.own_changes(jobs), environ)

    def link_driver_stubs(self) -> Path:
        """Makes a folder in which each dependency's stub library has the driver library's name."""
        folder = self.stage.lay_out("driver-stubs", {})
        for node in self.visible:
            for name in node.facts.driver_libs:
                pattern = f"lib*/stubs/{name.partition('.so')[0]}.so"
                if stub := next(self.store.prefix(node).glob(pattern), None):
                    link_atomically(folder / name, str(stub))
        return folder

    def _link_flags(self, nodes: list[Node]) -> dict[str, str]:
        return {
            f"{variable_stem(virtual)}_LIBS": link_flags(library_paths(self.store, each, virtual))
            for each in nodes
            for virtual in each.facts.libraries
        }

    @property
    def _providers(self) -> list[Node]:
        return [each for each in self.visible if each.facts.provides]

    def _host_tools(self) -> list[Node]:
        """The host's build tools. Their folders hold more, so they stay off the PATH."""
        linked = {each.hash for each in linked_nodes(self.graph, self.node)}
        return [n for n in self.visible if n.external and n.external.found and n.hash not in linked]

    def _dependency_changes(self, nodes: list[Node]) -> list[EnvChange]:
        plain, tools = Settings(self.store.root, library_path="none"), self._host_tools()
        return [
            change
            for each in nodes
            for change in (
                # A tool's own variables stay in its shim.
                recipe_env(self.store, self.graph, replace(each, external=_bare(each)))
                if each in tools
                else package_changes(self.store, self.graph, each, plain)
            )
        ]

    def _prefixes(self) -> dict[str, str]:
        return {
            f"{variable_stem(name)}_PREFIX": str(self.store.prefix(each))
            for each in self.visible
            for name in (each.name, *each.facts.provides)
        }

    def _write_tools(self, toolchain: Toolchain, folder: Path, path: str) -> None:
        toolchain.write(folder)
        # A dependency's copy of a basic tool comes before the user's.
        from_system = (n for n in _BASIC_TOOLS if _is_system_or_absent(shutil.which(n, path=path)))
        programs = list(basic_tools(from_system, self.store.root))
        programs += [
            (Path(program), tool.external.env)
            for tool in self._host_tools()
            if tool.external
            for program in tool.programs.values()
        ]
        for program, env in programs:
            first = shutil.which(program.name, path=path)
            if env or not first or not (program.exists() and program.samefile(first)):
                write_shim(folder, program, env)


def _bare(tool: Node) -> External | None:
    return tool.external and replace(tool.external, env=())


def _is_system_or_absent(program: str | None) -> bool:
    return program is None or is_system_path(Path(program).parent)
