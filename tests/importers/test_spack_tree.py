import shutil

import pytest
import tomli

from tests.helpers.site import site_library
from tests.helpers.spack_tree import SpackTree


def imported(toys, *words):
    tables = tomli.loads(toys.run("external", "import", *words).out)["externals"]
    return {table["spec"].partition("@")[0]: table | {"label": k} for k, table in tables.items()}


@pytest.mark.parametrize("has_database", [True, False])
@pytest.mark.parametrize("version", [3, 4, 5])
def test_a_package_is_built_and_run_on_a_spack_tree(toys, version, has_database):
    tree = SpackTree(toys.folder / "spack/opt/spack", version)
    low, tool = tree.add("low@1.2"), tree.add("tool@3")
    high = tree.add("high@2.0", [low, (tool, ["build"], [])], shared=True, api="v2")
    site_library(
        tree.prefixes[high], "high", "from Spack", [site_library(tree.prefixes[low], "low", "1.2")]
    )
    if has_database:
        tree.write_database()
    tables = imported(toys, "--spack", toys.folder / "spack", "high")
    assert list(tables) == ["low", "high"]
    assert tables["high"] == {
        "label": f"high-2.0-{high[:7]}",
        "spec": "high@2.0+shared api=v2 %gcc@12.2.0",
        "prefix": str(tree.prefixes[high]),
        "depends": [tables["low"]["label"]],
        "buildable": True,
    }
    toys.configure(jobs=2)
    toys.run("external", "import", "--spack", tree.folder, "--save")
    saved = (toys.root / "config.toml").read_text()
    assert (
        "declared already" in toys.run("external", "import", "--spack", tree.folder, "--save").err
    )
    assert (toys.root / "config.toml").read_text() == saved and saved.startswith("jobs = 2\n")
    toys.program("app", "high", depends=["high+shared"])
    toys.run("install", "app")
    assert toys.run("run", "app", "--", "app").line == "from Spack"


def test_names_variants_and_virtuals_become_hpcstacks(toys):
    tree = SpackTree(toys.folder / "tree")
    mpi = tree.add(
        "openmpi@4.1.6", [tree.add("ucx@1.16.0", cuda_arch=["none"])], fabrics=["ucx"], romio=True
    )
    acme = tree.add("acme-blas@git.abc123=2.0")
    tree.add("solver@1", [(mpi, ["link"], ["mpi"]), (acme, ["link"], ["blas", "iconv"])])
    tables = imported(toys, "--spack", tree.folder)
    assert "+ucx" in tables["ompi"]["spec"] and "~cuda" in tables["ompi"]["spec"]
    assert "none" not in tables["ucx"]["spec"]
    assert (tables["acme-blas"]["spec"], tables["acme-blas"]["provides"]) == (
        "acme-blas@2.0 %gcc@12.2.0",
        ["blas"],
    )


def test_packages_that_cannot_run_here_are_listed(toys):
    tree = SpackTree(toys.folder / "tree")
    gone = tree.add("gone@1")
    tree.add("above@1", [gone])
    tree.add("old@1", system="centos7")
    tree.add("power@1", target="ppc64le")
    tree.add("fine@1")
    tree.write_database()
    shutil.rmtree(tree.prefixes[gone])
    result = toys.run("external", "import", "--spack", tree.folder)
    assert [each.partition("-")[0] for each in tomli.loads(result.out)["externals"]] == ["fine"]
    for said in ("installed: gone", "left out: above", "operating system: old", "node's: power"):
        assert said in result.err


def test_a_damaged_database_does_not_stop_the_import(toys):
    tree = SpackTree(toys.folder / "tree")
    tree.add("fine@1")
    tree.write_database()
    (tree.folder / ".spack-db/index.json").write_text('{"database": ')
    assert list(imported(toys, "--spack", tree.folder)) == ["fine"]


def test_a_wrong_request_is_explained(toys):
    SpackTree(toys.folder / "tree").add("fine@1")
    assert "not a Spack install tree" in toys.fails("external", "import", "--spack", toys.repo)
    assert "did you mean" in toys.fails("external", "import", "--spack", "tree", "fime")
    assert "versions 1" in toys.fails("external", "import", "--spack", "tree", "fine@2")
    assert "expected one source" in toys.run("external", "import", status=2).err
