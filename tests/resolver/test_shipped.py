import pytest

import hpcstack
from hpcstack.api.environments import environment_graph, open_locker
from hpcstack.host.profile import Gpu, Profile
from hpcstack.recipes.repository import Repository
from hpcstack.spec.matching import matches_node
from hpcstack.spec.parser import parse_specs
from hpcstack.support.shipped_data import SHIPPED_ENVIRONMENTS
from tests.host.test_doctor import lay_out


@pytest.mark.parametrize("name", [each.name for each in Repository() if each.releases])
def test_every_shipped_recipe_resolves(bench, name):
    for program in ("g++", "gfortran"):
        bench.program(program, "12.2.0")
    needed = [each.spec for each in Repository().get(name).depends if each.external]
    bench.toys.configure(externals={s.name: {"spec": str(s), "prefix": "."} for s in needed})
    assert bench.resolve(name).roots[0].name == name


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("ompi", "ompi@5.0.10 ucx@1.19:"),
        ("ompi@4.1", "ompi@4.1.8 ucx@1.19:"),
        ("ucc", "ucc@1.8: ucx@1.19:"),
        ("mpich", "mpich@4.3"),
        ("python", "python@3.13"),
        ("gcc", "gcc@14:"),
    ],
)
def test_the_defaults_are_current_releases(bench, request_, expected):
    nodes = bench.nodes(request_)
    assert [str(s) for s in parse_specs(expected) if not matches_node(nodes[s.name], s)] == []


def test_a_new_ucc_refuses_an_old_ucx(bench):
    assert "ucx@1.16:" in str(bench.refusal("ucc@1.8 ^ucx@1.13"))


@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED_ENVIRONMENTS.glob("*.toml")))
def test_every_shipped_environment_resolves_for_glibc_2_41(bench, name):
    for program in ("gcc", "g++", "gfortran"):
        bench.program(program, "14.2.0")
    locker = open_locker(name, profile=Profile(1, "haswell", glibc="2.41"))
    assert environment_graph(locker).roots


def test_every_mpi_runs_the_check_of_reductions(bench):
    [shared] = Repository().virtuals(["mpi"])
    checks = {check for each in shared.checks for check in each.then}
    for recipe in Repository().providers("mpi"):
        assert checks and checks <= set(bench.nodes(recipe.name)[recipe.name].checks)


def test_swapped_letters_get_the_name_that_was_meant():
    assert Repository().unknown("opmi").hint == "did you mean 'ompi'?"


def test_the_listed_default_of_a_recipe_that_prefers_its_binary_is_that_binary(toys):
    binary = toys.tarball("prebuilt", {"x": ""}) | {"when": "+binary", "proven": True}
    source = toys.tarball("source", {"x": ""}) | {"when": "~binary"}
    versions = {"2.0": {"sources": [binary]}, "1.0": {"sources": [source]}}
    toys.recipe("app", versions, variants={"binary": {"default": True}})
    recipe = Repository([toys.repo]).get("app")
    assert (str(recipe.default_release.version), recipe.is_default_proven) == ("2.0", True)


@pytest.mark.parametrize("root", ["ucx", "ucc+rccl", "ompi@4.1", "ompi@5", "mpich", "libfabric"])
def test_rocm_is_found_on_the_host_and_reaches_the_dependencies(bench, monkeypatch, root):
    assert "[externals]" in str(bench.refusal(f"{root}+rocm"))
    prefix, recipe = bench.toys.folder / "rocm", Repository().get("rocm").detect
    for name in (*recipe.files, *(n for each in recipe.variants.values() for n in each)):
        lay_out(prefix, {name.replace("*", ""): ""})
    version = "#define HIP_VERSION_MAJOR 6\n#define HIP_VERSION_MINOR 4\n"
    lay_out(prefix, {recipe.version_file: version}), monkeypatch.setenv("ROCM_PATH", str(prefix))
    nodes = bench.nodes(f"{root}+rocm")
    assert str(nodes["rocm"]) == "rocm@6.4+hipcc+rccl"
    assert all(node.variants.get("rocm", True) for node in nodes.values())


@pytest.mark.parametrize(("network", "switch"), [("efa", "efa"), ("slingshot", "cxi")])
def test_the_plug_in_for_nccl_gets_a_libfabric_for_the_network(bench, network, switch):
    prefix = bench.toys.folder / "cray"
    files = Repository().get("libcxi").detect.files
    lay_out(prefix, {name.replace("*", "64"): "" for name in files})
    bench.toys.configure(externals={"libcxi": {"spec": "libcxi@1.0", "prefix": str(prefix)}})
    profile = Profile(1, "haswell", networks=(network,))
    nodes = {n.name: n for n in hpcstack.resolve("aws-ofi-nccl ^nccl+binary", profile=profile)}
    assert {name for name, on in nodes["libfabric"].variants.items() if on} == {"cuda", switch}
    assert ("libcxi" in nodes) == (switch == "cxi")


def test_a_vendors_libfabric_is_found_with_its_network(bench):
    files = dict.fromkeys(["include/rdma/fabric.h", "include/rdma/fi_cxi_ext.h"], "")
    files |= {"lib64/libfabric.so": "", "lib64/pkgconfig/libfabric.pc": "Version: 1.22.0rc1\n"}
    lay_out(prefix := bench.toys.folder / "cray", files)
    found = hpcstack.find_externals("libfabric", prefixes=prefix)[0]
    assert (found.version, found.variants["cxi"], found.variants["efa"]) == ("1.22.0", True, False)


def test_the_recipes_resolve_for_a_gh200(bench):
    for program in ("gcc", "g++", "gfortran"):
        bench.program(program, "14.2.0")
    gh200 = Profile(1, "neoverse_v2", glibc="2.34", gpus=(Gpu("GH200", "90"),), driver="580.65")
    assert environment_graph(open_locker("dgx", profile=gh200)).roots
    for name in ("torch", "transformer-engine", "nvshmem+binary", "nccl+binary", "cmake+binary"):
        graph = hpcstack.resolve(name, profile=gh200)
        assert {node.target for node in graph if not node.external} == {"aarch64"}


@pytest.mark.parametrize(
    ("request_", "advice"),
    [
        ("petsc ^intel-oneapi-mkl", "hpcstack external find intel-oneapi-mkl"),
        ("petsc ^cray-mpich", "it then provides mpi"),
        ("hdf5+szip", "always builds ~szip"),
    ],
)
def test_a_refusal_in_spacks_words_names_the_next_step(request_, advice):
    with pytest.raises(hpcstack.HpcstackError) as caught:
        hpcstack.resolve(request_)
    assert advice in str(caught.value)


@pytest.mark.parametrize("has_ltdl", [True, False])
def test_the_hosts_libtool_is_used_only_with_the_macros_of_libltdl(bench, has_ltdl):
    bench.program("libtoolize", ""), bench.program("m4", "m4 (GNU M4) 1.4.19")
    files = {"libtool.m4": "", "ltversion.m4": "m4_define([LT_PACKAGE_VERSION], [2.4.7])"}
    lay_out(bench.bin.parent / "share/aclocal", files | ({"ltdl.m4": ""} if has_ltdl else {}))
    assert bool(bench.nodes("libtool", as_tools=True)["libtool"].external) == has_ltdl


def test_the_components_of_open_mpi_are_loaded_without_a_driver(bench):
    bench.program("g++", "12.2.0")
    checks = bench.nodes("ompi@5+cuda~fortran")["ompi"].checks
    [check] = [each for each in checks if "unable to open" in "".join(each.reject)]
    assert check.driver_stubs and not check.needs


def test_the_launcher_of_open_mpi_5_leaves_out_the_systems_libnl(bench):
    bench.program("g++", "12.2.0")
    args = bench.nodes("ompi@5~fortran")["ompi"].build.args
    [left_out] = [each for each in args if each.startswith("--enable-mca-no-build=")]
    assert "prtereachable-netlink" in left_out.split(",")
