import shlex

import pytest
import tomli

from tests.helpers.module_systems import LMOD_TCL, tcl_module_systems
from tests.helpers.site import site_library
from tests.helpers.toys import PROGRAM


@pytest.fixture
def modules(toys):
    """high loads low. hidden is visible only after low."""
    folder, low = toys.folder / "modules", site_library(toys.folder / "low", "low", "1.2")
    high = site_library(toys.folder / "high", "high", "from a module", [low])
    hidden = site_library(toys.folder / "hidden", "hidden", "3")
    files = {
        "core/low/1.2": f"prepend-path PATH {low}/bin\nprepend-path MODULEPATH {folder}/more",
        "core/lib/high/2.0-gcc": f"module load low\nprepend-path PATH {high}/bin",
        "core/site/1": "setenv SITE here",
        "more/hidden/3": f"prepend-path PATH {hidden}/bin",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(f"#%Module\n{text}\n")
    return folder / "core"


@tcl_module_systems
def test_a_package_is_built_and_run_on_the_sites_modules(toys, modules, system):
    env = system.environment(modules)
    said = toys.run("external", "import", "--modules", "--save", env=env).err
    assert "site/1, which adds no folder" in said
    assert tomli.loads((toys.root / "config.toml").read_text())["externals"]["high-2.0-gcc"] == {
        "spec": "high@2.0",
        "prefix": str(toys.folder / "high"),
        "depends": ["low-1.2"],
        "buildable": True,
        "modules": ["lib/high/2.0-gcc"],
    }
    toys.program("app", "high")
    toys.run("install", "app", env=env)
    assert toys.run("run", "app", "--", "app").line == "from a module"


@tcl_module_systems
def test_a_module_of_a_hierarchy_is_loaded_after_those_before_it(toys, modules, system):
    env = system.environment(modules)
    tables = tomli.loads(toys.run("external", "import", "--modules", "low", "hidden", env=env).out)
    hidden = tables["externals"]["hidden-3"]
    assert (hidden["modules"], hidden["depends"]) == (["low/1.2", "hidden/3"], ["low-1.2"])
    assert "cannot be loaded" in toys.fails("external", "import", "--modules", "hidden", env=env)


@pytest.mark.parametrize("names", ["", "low hidden other hidden"])
def test_modules_of_one_name_stay_apart_whatever_the_user_has_loaded(toys, modules, names):
    other, hidden = (site_library(toys.folder / n, n, "1") for n in ("other", "second"))
    files = {
        "core/other/1": f"prepend-path PATH {other}/bin\nmodule use {modules.parent}/b",
        "b/hidden/3": f"prepend-path PATH {hidden}/bin",
    }
    for name, text in files.items():
        (modules.parent / name).parent.mkdir(parents=True)
        (modules.parent / name).write_text(f"#%Module\n{text}\n")
    command = f"{shlex.join(PROGRAM)} external import --modules {names} 2>/dev/null"
    result = LMOD_TCL.run(modules, "module load low", command, env=toys.environ)
    tables = tomli.loads(result.stdout)["externals"].values()
    found = {each["prefix"]: each["depends"] for each in tables if each["spec"] == "hidden@3"}
    assert found == {str(toys.folder / "hidden"): ["low-1.2"], str(hidden): ["other-1"]}


def test_a_package_is_built_if_its_imported_module_is_gone(toys, modules):
    env = LMOD_TCL.environment(modules)
    toys.run("external", "import", "--modules", "low", "--save", env=env)
    (modules / "low/1.2").unlink()
    toys.library("low")
    assert "low/1.2 cannot be loaded" in toys.run("spec", "low", env=env).err
    assert not toys.nodes("low")["low"]["external"]
    assert "low/1.2 cannot be loaded" in toys.fails("spec", "low@1.2", env=env)
