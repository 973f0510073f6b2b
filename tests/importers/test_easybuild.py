import pytest
import tomli

from tests.helpers.site import site_library

_LUA = {
    "root": 'local root = "{}"',
    "load": 'depends_on("{}")',
    "path": 'prepend_path("{}", pathJoin(root, "{}"))',
    "set": 'setenv("{}", "{}")',
    "use": 'prepend_path("MODULEPATH", "{}")',
}
_TCL = {
    "root": "#%Module\nset root {}",
    "load": "if {{ ![ is-loaded {0} ] }} {{\n    module load {0}\n}}",
    "path": "prepend-path\t{}\t\t$root/{}",
    "set": 'setenv\t{}\t\t"{}"',
    "use": 'module use "{}"',
}


def module(prefix, syntax, path, software, loads=(), reveals=""):
    name, version = software.split("/")
    (root := prefix / "software" / software).mkdir(parents=True, exist_ok=True)
    lines = [syntax["root"].format(root), *map(syntax["load"].format, loads)]
    lines += [syntax["use"].format(prefix / "modules/all" / reveals)] * bool(reveals)
    lines += [
        syntax["path"].format(*each) for each in (("PATH", "bin"), ("LD_LIBRARY_PATH", "lib"))
    ]
    lines += [syntax["set"].format(f"EBVERSION{name.upper()}", version.partition("-")[0])]
    lines += [syntax["set"].format(f"{name.upper()}_MODE", "fast")]
    file = prefix / "modules/all" / (path + ".lua" * (syntax is _LUA))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(lines) + "\n")
    return root


def imported(toys, prefix):
    return tomli.loads(toys.run("external", "import", "--easybuild", prefix).out)["externals"]


@pytest.mark.parametrize("syntax", [_LUA, _TCL], ids=["lua", "tcl"])
def test_a_package_is_built_and_run_on_an_easybuild_prefix(toys, syntax):
    prefix = toys.folder / "eb"
    low = site_library(module(prefix, syntax, "low/1.2", "low/1.2"), "low", "1.2")
    high = module(prefix, syntax, "High/2.0-x", "High/2.0-x", ["low/1.2"])
    site_library(high, "high", "from EasyBuild", [low])
    assert imported(toys, prefix)["high-2.0-x"] == {
        "spec": "high@2.0",
        "prefix": str(high),
        "depends": ["low-1.2"],
        "buildable": True,
        "env": {"LD_LIBRARY_PATH": {"prepend": f"{high}/lib"}, "HIGH_MODE": "fast"},
    }
    toys.run("external", "import", "--easybuild", prefix, "--save")
    toys.program("app", "high")
    toys.run("install", "app")
    assert (
        toys.run("run", "app", "--", "sh", "-c", "app; echo $LOW_MODE").out
        == "from EasyBuild\nfast\n"
    )


@pytest.mark.parametrize("syntax", [_LUA, _TCL], ids=["lua", "tcl"])
def test_a_hierarchy_gives_each_package_its_compiler_and_its_mpi(toys, syntax):
    prefix, core, gcc = toys.folder / "eb", "Compiler/GCCcore/13.2.0", "Compiler/GCC/13.2.0"
    mpi = "MPI/GCC/13.2.0/OpenMPI/4.1.6"
    module(prefix, syntax, "Core/GCCcore/13.2.0", "GCCcore/13.2.0", reveals=core)
    module(prefix, syntax, "Core/GCC/13.2.0", "GCC/13.2.0", ["GCCcore/13.2.0"], gcc)
    module(prefix, syntax, f"{core}/UCX/1.15.0", "UCX/1.15.0-GCCcore-13.2.0")
    module(prefix, syntax, f"{gcc}/OpenMPI/4.1.6", "OpenMPI/4.1.6-GCC-13.2.0", ["UCX/1.15.0"], mpi)
    module(prefix, syntax, f"{mpi}/ScaLAPACK/2.2.0", "ScaLAPACK/2.2.0-gompi-2023b")
    tables = imported(toys, prefix)
    ompi, ucx = "ompi-4.1.6-gcc-13.2.0", "ucx-1.15.0-gcccore-13.2.0"
    assert {label: table.get("depends") for label, table in tables.items()} == {
        "gcc-13.2.0": None,
        ucx: ["gcc-13.2.0"],
        ompi: ["gcc-13.2.0", ucx],
        "site-scalapack-2.2.0-gompi-2023b": [ompi],
    }
    assert "+ucx" in tables[ompi]["spec"] and tables[ompi]["spec"].endswith("%gcc@13.2.0")
    assert tables["site-scalapack-2.2.0-gompi-2023b"]["provides"] == ["scalapack"]


def test_a_folder_without_modules_is_explained(toys):
    assert "no module files that EasyBuild wrote" in toys.fails(
        "external", "import", "--easybuild", toys.repo
    )


def test_short_versions_and_modules_that_extend_their_namesake_are_kept(toys):
    prefix = toys.folder / "eb"
    module(prefix, _LUA, "Java/11.0.20", "Java/11.0.20")
    (prefix / "modules/all/Java/.modulerc.lua").write_text('module_version("Java/11.0.20", "11")\n')
    module(prefix, _LUA, "R/4.2", "R/4.2", ["Java/11", "elsewhere/1"])
    (module(prefix, _LUA, "R/4.2-extra", "R/4.2-extra", ["R/4.2"]) / "bin").mkdir()
    result = toys.run("external", "import", "--easybuild", prefix)
    tables = tomli.loads(result.out)["externals"].values()
    assert {each["spec"]: each.get("depends") for each in tables} == {
        "java@11.0.20": None,
        "r@4.2": ["java-11.0.20"],
        "r-extra@4.2": ["r-4.2"],
    }
    assert "loads elsewhere/1" in result.err
