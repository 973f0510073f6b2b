import shutil
import subprocess

import pytest

from tests.helpers.environments import manifest
from tests.helpers.module_systems import LMOD_LUA
from tests.helpers.programs import require
from tests.helpers.toys import Toys


@pytest.fixture
def site(toys):
    """A root with the library base. `toys` is a user's root that has it as its upstream."""
    site = Toys(toys.folder, "site")
    toys.library("base", ["1.0", "2.0"])
    toys.program("app", "base")
    site.run("install", "base@1.0")
    toys.configure(upstreams=[str(site.root)])
    return site


def state_of(root):
    return {path: path.lstat().st_mtime_ns for path in root.rglob("*")}


def own_packages(toys):
    return sorted(path.name.rsplit("-", 1)[0] for path in (toys.root / "opt").glob("[!.]*"))


def test_a_user_builds_on_the_site_and_never_writes_to_it(toys, site):
    before = state_of(site.root)
    assert f"in {site.root}" in toys.run("install", "app").err
    assert own_packages(toys) == ["app-1.0"]
    assert toys.run("run", "app", "--", "app").line == "1.0"
    assert str(site.root) in toys.run("find", "base").out
    folder = toys.run("module", "dir", "--format", "lua").line
    assert "1.0" in LMOD_LUA.run(folder, "module load app", "app").stdout
    for command in (
        ["verify"],
        ["test", "base"],
        ["module", "refresh"],
        ["gc", "-y"],
        ["repair", "-y"],
    ):
        toys.run(*command)
    assert "needed by app" in toys.fails("uninstall", "base", "-y")
    toys.run("uninstall", "app", "-y")
    toys.run("gc", "-y")
    assert not list((toys.root / "upstream").iterdir())
    assert not list(toys.root.glob("modules/*/lua/base/*"))
    assert "read-only upstream" in toys.fails("uninstall", "base", "-y")
    assert state_of(site.root) == before


def test_a_package_that_the_user_named_keeps_its_module(toys, site):
    script = toys.run("module", "file", "base").line
    toys.run("gc", "-y")
    assert str(site.prefix("base")) in subprocess.getoutput(f". {script}; env")


def test_the_sites_build_is_reused_after_its_recipe_has_changed(toys, site):
    recipe = toys.repo / "base/package.toml"
    recipe.write_text(recipe.read_text().replace("-shared", "-O1 -shared"))
    toys.run("install", "app")
    assert own_packages(toys) == ["app-1.0"]


def test_upstreams_are_chained_and_pass_on_their_externals(toys, site):
    (toys.folder / "vendor").mkdir()
    site.configure(
        externals={"vendor": {"spec": "vendor@3", "prefix": str(toys.folder / "vendor")}}
    )
    toys.run("install", "app")
    third = Toys(toys.folder, "third")
    third.configure(upstreams=[str(toys.root)])
    assert "warning" not in third.run("install", "app").err and not own_packages(third)
    assert third.run("run", "app", "--", "app").line == "1.0"
    assert third.prefix("vendor") == toys.folder / "vendor"


def test_an_upstream_of_a_manifest_is_known_to_all_commands(toys, site):
    toys.configure()
    path = manifest(toys, specs=["app"], settings={"upstreams": [str(site.root)]})
    toys.run("env", "install", path)
    toys.run("gc", "-y")
    toys.run("verify")
    assert own_packages(toys) == ["app-1.0"]
    assert toys.run("run", "-e", path, "--", "app").line == "1.0"
    toys.run("env", "lock", path, "--update")
    assert toys.nodes("-e", path)["base"]["version"] == "1.0"


def test_a_package_that_the_site_removes_is_reported_and_rebuilt(toys, site):
    toys.run("install", "app")
    site.run("uninstall", "base", "-y")
    assert f"the upstream {site.root} no longer has it" in toys.fails("run", "app", "--", "app")
    result = toys.run("verify", status=1)
    assert "which is gone" in result.out + result.err
    toys.run("repair", "-y")
    toys.run("verify")
    assert own_packages(toys) == ["app-1.0", "base-1.0"]
    assert toys.run("run", "app", "--", "app").line == "1.0"


def test_a_package_that_the_site_changes_is_reported(toys, site):
    toys.run("install", "app")
    prefix = site.prefix("base")
    (prefix / "include/base.h").write_text("const char *base(void); /* edited */\n")
    assert f"HPCSTACK_ROOT={site.root} hpcstack verify" in toys.fails("verify")
    toys.fails("repair", "-y")
    assert "edited" in (prefix / "include/base.h").read_text()

    # The site builds it anew, and the same hash gives another header.
    files = prefix / ".hpcstack/files.json"
    files.write_text(files.read_text().replace("include/base.h", "include/other.h"))
    assert "other headers or libraries" in toys.run("install", "app", "--dry-run").out


def test_an_upstream_that_is_out_of_reach_stops_an_install(toys, site):
    shutil.move(site.root, toys.folder / "unmounted")
    assert f"the upstream {site.root} does not exist" in toys.fails("install", "app")
    site.root.mkdir()
    assert "is not a root of hpcstack" in toys.fails("spec", "app")


@pytest.mark.parametrize("has_upstream", [True, False])
def test_a_cache_holds_what_was_built_on_an_upstream(toys, site, has_upstream):
    require("ssh-keygen")
    key, cache = toys.folder / "key", toys.folder / "cache"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    toys.run("install", "app")
    toys.run("cache", "push", cache, "app", "--key", key)
    other = Toys(toys.folder, "new")
    other.configure(upstreams=[str(site.root)] * has_upstream)
    shutil.rmtree(toys.root)
    assert (
        "0 packages to build"
        in other.run("install", "app", "--cache", cache, "--trust", f"{key}.pub").err
    )
    assert own_packages(other) == ["app-1.0", "base-1.0"][: 2 - has_upstream]
    assert subprocess.check_output(other.prefix("app") / "bin/app", text=True) == "1.0\n"
    other.run("verify")
