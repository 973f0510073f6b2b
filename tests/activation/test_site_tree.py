from pathlib import Path

import pytest

from tests.helpers.environments import manifest
from tests.helpers.module_systems import LMOD_LUA, LMOD_TCL, every_module_system
from tests.helpers.toys import Toys, calling

HIERARCHY = {"hierarchy": ["compiler", "mpi"], "build_paths": True}


def names(toys):
    folder = Path(toys.run("module", "dir", "--format", "lua", "--site").line)
    return sorted(str(path.relative_to(folder))[:-4] for path in folder.rglob("[!.]*.lua"))


@pytest.fixture
def two_mpis(toys):
    """Each MPI has an mpicc. foo is built with both, and says which one."""
    files, run = (
        {"mpicc": '#!/bin/sh\nexec cc "$@"\n'},
        'mkdir "$PREFIX/bin"; cp mpicc "$PREFIX/bin"',
    )
    (toys.repo / "mpi").mkdir()
    (toys.repo / "mpi/virtual.toml").write_text('description = "A toy without checks"\n')
    for name in ("one", "two"):
        toys.recipe(name, files=files, run=run, provides=["mpi"])
    recipe = toys.library("foo", depends=["mpi"])
    recipe.write_text(recipe.read_text().replace("$VERSION", "${MPI_PREFIX##*/}"))
    toys.configure(modules=HIERARCHY)
    return toys


@pytest.mark.parametrize("system", [LMOD_LUA, LMOD_TCL], ids=["lua", "tcl"])
def test_lmod_reveals_and_swaps_the_packages_of_a_hierarchy(two_mpis, system):
    two_mpis.run("install", "foo ^one", "foo ^two")
    (two_mpis.folder / "t.c").write_text(calling("foo"))
    core = two_mpis.run("module", "dir", "--format", system.format, "--site").line
    result = system.run(
        core,
        f"cd {two_mpis.folder}",
        "module load gcc; if module load foo >/dev/null; then exit 1; fi",
        "module load one foo; mpicc t.c -lfoo; ./a.out",
        "module swap one two >/dev/null; ./a.out",
    )
    assert [line.partition("-")[0] for line in result.stdout.split()] == ["one", "two"]


def test_the_tree_has_the_packages_of_an_upstream(two_mpis):
    two_mpis.run("install", "one")
    user = Toys(two_mpis.folder, "user")
    user.configure(upstreams=[str(two_mpis.root)], modules={"name": "{name}/{version}"})
    assert names(user) == ["one/1.0"]


@every_module_system
def test_names_have_no_hash_unless_two_builds_share_one(toys, system):
    toys.library("base")
    toys.program("app", "base", variants={"big": {"default": False}})
    toys.configure(modules={"name": "{name}/{version}"})
    toys.run("install", "app")
    assert names(toys) == ["app/1.0"]
    toys.run("install", "app+big")
    big = toys.prefix("app+big")
    assert names(toys) == ["app/1.0", f"app/1.0-{big.name[-12:-5]}"]
    folder = toys.run("module", "dir", "--format", system.format, "--site").line
    result = system.run(folder, "module load app", "app", "echo $LOADEDMODULES")
    assert result.stdout.split() == ["1.0", "app/1.0"]
    toys.run("module", "default", "app+big")
    assert str(big) in system.run(folder, "module load app/1.0", "command -v app").stdout
    toys.run("uninstall", "app+big", "-y")
    assert names(toys) == ["app/1.0"]


def test_patterns_name_dependencies_and_follow_a_change_of_the_settings(two_mpis):
    two_mpis.run("install", "foo ^one", "two")
    two_mpis.configure(
        modules={"name": "{name}/{version}-{mpi.name}", "names": {"two": "mpi/second"}}
    )
    assert names(two_mpis) == ["foo/1.0-one", "mpi/second"]


def test_wrong_settings_are_explained(toys):
    assert "no [modules] table" in toys.fails("module", "dir", "--site")
    for name in ("../{name}", "{name}/{prefix}"):
        toys.configure(modules={"name": name})
        assert "config.toml:2" in toys.fails("module", "dir", "--site")


def test_a_manifest_cannot_rename_the_roots_modules(toys):
    toys.recipe("base")
    toys.configure(modules={})
    path = manifest(toys, specs=["base"], settings={"modules": {"name": "mine/{name}"}})
    assert "[modules] is ignored" in toys.run("env", "install", path).err
    assert [path.parent.name for path in toys.root.glob("modules/*/site/lua/*/*")] == ["base"]


def test_a_name_that_is_also_a_folder_gets_its_version(toys):
    toys.recipe("base"), toys.recipe("other", ["2.0"])
    toys.configure(modules={"names": {"other": "base"}})
    toys.run("install", "other")
    toys.run("install", "base")
    assert names(toys) == ["base/1.0", "base/2.0"]


@pytest.mark.parametrize("system", [LMOD_LUA, LMOD_TCL], ids=["lua", "tcl"])
def test_names_of_three_parts_have_a_default_and_exclude_each_other(toys, system):
    toys.recipe("base", ["1.0", "2.0"])
    toys.configure(modules={"name": "{name}/{version}/{compiler.name}"})
    toys.run("install", "base@1", "base@2")
    folder = toys.run("module", "dir", "--format", system.format, "--site").line
    show = "echo $LOADEDMODULES"
    result = system.run(
        folder, "module load base", show, "module load base/1.0/gcc >/dev/null", show
    )
    assert result.stdout.split() == ["base/2.0/gcc", "base/1.0/gcc"]
