"""From the command line to real shells and module systems, under a root with a space."""

import os
import subprocess
from pathlib import Path

import pytest

import hpcstack
from tests.helpers.environments import manifest, output_in
from tests.helpers.module_systems import ENVIRONMENT_MODULES, LMOD_LUA, LMOD_TCL
from tests.helpers.programs import require
from tests.helpers.shells import AWKWARD_VALUES, SNAPSHOT, Terminal, every_shell
from tests.helpers.toys import PROGRAM, Toys, calling

either_system = pytest.mark.parametrize(
    "system", [LMOD_LUA, ENVIRONMENT_MODULES], ids=lambda s: s.name
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    toys = Toys(tmp_path_factory.mktemp("site"), "the root")
    toys.library("base")
    toys.program("app", "base")
    toys.path = manifest(toys, specs=["app"], env=AWKWARD_VALUES)
    toys.run("env", "install", toys.path)
    return toys


def has_the_values(environment):
    return {name: environment.get(name) for name in AWKWARD_VALUES} == AWKWARD_VALUES


@every_shell
def test_activating_twice_and_deactivating_restores_the_shell(site, shell):
    outcome = shell.run(
        shell.evaluate(*PROGRAM, "shell-init", "--shell", shell.name),
        SNAPSHOT,
        f"hpcstack env activate {shell.words(site.path)}",
        shell.evaluate(*PROGRAM, "env", "activate", site.path, "--shell", shell.name),
        "app",
        SNAPSHOT,
        "hpcstack env deactivate",
        SNAPSHOT,
        env={"HPCSTACK_ROOT": str(site.root), "LD_LIBRARY_PATH": ""},
    )
    before, during, after = outcome.snapshots
    assert outcome.stdout == "1.0\n" and has_the_values(during) and after == before
    assert during["PATH"].count("/app-1.0-") == 1


@every_shell
def test_a_job_sources_the_ready_script_with_no_program_at_hand(site, shell):
    script = hpcstack.job_script(site.path, shell.name, settings=hpcstack.Settings.load(site.root))
    outcome = shell.run(shell.export("PATH", "/nowhere"), shell.source(script), "app", SNAPSHOT)
    assert outcome.stdout == "1.0\n" and has_the_values(outcome.snapshots[0])


@either_system
def test_an_environment_has_a_module(site, system):
    folder = site.run("module", "dir", "--format", system.format).line
    outcome = system.run(folder, "module load env/stack", "app", SNAPSHOT, "module purge", SNAPSHOT)
    during, after = outcome.snapshots
    assert "1.0" in outcome.stdout and has_the_values(during) and "QUOTES" not in after


def test_on_a_terminal_it_starts_a_subshell(site):
    environ = site.environ | {"SHELL": require("bash"), "TERM": "dumb"}
    with Terminal([*PROGRAM, "env", "activate", str(site.path)], environ, site.folder) as terminal:
        terminal.expect("Starting a subshell")
        terminal.expect(r"\(stack\)")
        terminal.type("echo is $(app)\n")
        terminal.expect(r"is 1\.0")


def test_dev_compiles_a_users_program_with_a_bare_library(site, tmp_path):
    (tmp_path / "mine.c").write_text(calling("base"))
    script = "$CC mine.c -lbase -o one && cc mine.c -lbase -o two && env -i ./one && env -i ./two"
    for loading in (["-e", site.path], ["base"]):
        assert (
            site.run("run", "--dev", *loading, "--", "sh", "-c", script, cwd=tmp_path).out
            == "1.0\n1.0\n"
        )
    site.run("run", "-e", site.path, "--", "cc", "mine.c", "-lbase", cwd=tmp_path, status=1)


def test_system_programs_keep_their_libraries(toys):
    decoy = 'mkdir "$PREFIX/lib"; echo "int x;" | $CC -shared -x c - -o "$PREFIX/lib/libz.so.1"'
    toys.recipe("squeeze", run=decoy, shadows_system=True)
    path = manifest(toys, specs=["squeeze"])
    hpcstack.install_environment(path)
    libraries = output_in(path, "ldd", require("git"))
    assert "libz.so.1" in libraries and str(toys.root) not in libraries

    toys.configure(library_path="all")
    toys.run("module", "refresh")
    assert "LD_LIBRARY_PATH" in hpcstack.module_file("squeeze").read_text()
    assert "LD_LIBRARY_PATH" in hpcstack.job_script(path).read_text()


def test_a_running_job_keeps_its_state_until_gc(toys):
    toys.library("base", ["1.0", "2.0"])
    toys.program("app", "base")
    path = manifest(toys, specs=["app ^base@1"])
    hpcstack.install_environment(path)
    job, script = hpcstack.activated(path), hpcstack.job_script(path)
    old = script.resolve().parent

    toys.recipe("broken", run="exit 1")
    manifest(toys, specs=["app ^base@2", "broken"])
    toys.fails("env", "install", path, "--keep-going")
    assert output_in(path, "app") == "1.0"

    manifest(toys, specs=["app ^base@2"])
    hpcstack.install_environment(path)
    assert output_in(path, "app") == "2.0" and hpcstack.job_script(path) == script
    assert subprocess.check_output(["app"], env=job, text=True) == "1.0\n"
    assert hpcstack.gc().states == (old,) and not old.exists()


@pytest.mark.parametrize("system", [LMOD_TCL, ENVIRONMENT_MODULES], ids=lambda s: s.name)
def test_a_compiler_that_only_a_site_module_provides(toys, system):
    prefix, modules = toys.folder / "site/gcc-99", toys.folder / "site/modules"
    (prefix / "bin").mkdir(parents=True)
    (modules / "gcc").mkdir(parents=True)
    Path(prefix, "bin/gcc").write_text(
        '#!/bin/sh\n: "${SITE_LICENCE:?}"\n[ "$1" != -dumpfullversion ] || exec echo 99.1.0\n'
        f"""exec {require("gcc")} "$@" -UVERSION '-DVERSION="from the site"'\n"""
    )
    os.chmod(prefix / "bin/gcc", 0o755)
    (modules / "gcc/99").write_text(
        f"#%Module\nprepend-path PATH {prefix}/bin\nsetenv SITE_LICENCE ok\n"
    )
    toys.library("base")
    toys.program("app", "base")
    externals = {"gcc": {"spec": "gcc@99.1", "modules": ["gcc/99"]}}
    path = manifest(toys, specs=["app"], compiler="gcc@99", externals=externals)

    toys.run("env", "lock", path, env=system.environment(modules))
    # The lockfile has what the module changed, so building needs no module system.
    toys.run("env", "install", path)
    assert output_in(path, "app") == "from the site"


def test_a_library_that_a_site_module_provides(toys):
    toys.library("base", ["3.0"])
    hpcstack.install("base")
    prefix = toys.folder / "site/base"
    prefix.parent.mkdir()
    hpcstack.location("base").rename(prefix)
    (toys.folder / "site/modules/base").mkdir(parents=True)
    module = f"#%Module\nprepend-path LD_LIBRARY_PATH {prefix}/lib\nsetenv BASE_SITE yes\n"
    (toys.folder / "site/modules/base/3").write_text(module)
    toys.program("app", "base")
    path = manifest(
        toys, specs=["app"], externals={"base": {"spec": "base@3", "modules": "base/3"}}
    )

    toys.run(
        "env", "install", path, env=ENVIRONMENT_MODULES.environment(toys.folder / "site/modules")
    )
    assert toys.installed() == ["app@1.0"]
    assert output_in(path, "sh", "-c", 'echo $BASE_SITE; env -i "$(command -v app)"') == "yes\n3.0"


def test_the_quick_way_in_prints_what_the_usual_one_does(toys):
    toys.library("base", ["1.0", "2.0"])
    lines = {"old": {"specs": ["base@1"]}, "new": {"specs": ["base@2"]}}
    paths = [manifest(toys, f"{each}/stack", lines=lines, env={"IN": each}) for each in "ab"]
    (toys.root / "envs").mkdir(parents=True)
    for path in (*paths, manifest(toys, "root/envs/named", specs=["base"])):
        hpcstack.install_environment(path)
    for words in (["named"], ["--shell", "fish", "a/stack.toml:old"], [f"{paths[1]}:new", "--dev"]):
        timed = {"PYTHONPROFILEIMPORTTIME": "1"}
        quick = toys.run("env", "activate", *words, env=timed)
        usual = toys.run("--debug", "env", "activate", *words, env=timed)
        assert quick.out == usual.out and "click" in usual.err and "click" not in quick.err
