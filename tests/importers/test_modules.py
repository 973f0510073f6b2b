import pytest
import tomli

from tests.helpers.module_systems import tcl_module_systems
from tests.helpers.site import site_library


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
