import subprocess

import pytest

from tests.helpers.environments import manifest
from tests.helpers.site import site_library


def external(toys, spec, **keys):
    prefix = toys.folder / "sw" / spec.replace(" ", "")
    prefix.mkdir(parents=True, exist_ok=True)
    return {"spec": spec, "prefix": str(prefix), **keys}


def chosen(toys, *words):
    nodes = toys.nodes(*words).items()
    return {name: node["version"] + "e" * node["external"] for name, node in nodes}


@pytest.fixture
def net(toys):
    """The virtual net, with the provider fast, and the package app that needs version 3 of it."""
    toys.recipe("fast", provides=["net@4"])
    toys.recipe("app", depends=["net@3:"])
    return toys


def test_an_external_without_a_recipe_provides_a_virtual_and_brings_its_dependencies(toys):
    low = site_library(toys.folder / "low", "low", "low 1")
    wire = site_library(toys.folder / "wire", "wire", "the vendor's", [low])
    toys.library("open", provides=["net"])
    toys.program("app", "wire", depends=["net"])
    toys.configure(
        externals={
            "acme": {
                "spec": "acme@8.1",
                "prefix": str(wire),
                "provides": ["net"],
                "depends": ["low"],
            },
            "low": {"spec": "low@1", "prefix": str(low)},
        }
    )
    assert "warning" not in toys.run("install", "app").err
    assert toys.installed() == ["app@1.0"]
    assert toys.run("run", "app", "--", "app").line == "the vendor's"
    assert toys.run("run", "net", "--", "low-version").line == "low 1"
    assert toys.prefix("acme") == wire
    assert [row["external"] for row in toys.run("find", "acme", "--json").json] == [True]
    assert "low@1" in toys.run("find", "--externals").out
    toys.run("verify")
    toys.run("env", "install", path := manifest(toys, specs=["acme"]))
    toys.run("module", "refresh")
    assert toys.run("run", "-e", path, "--", "low-version").line == "low 1"


def test_a_known_mpi_needs_no_provides(toys):
    toys.recipe("app", depends=["mpi"])
    toys.configure(externals={"cray-mpich": external(toys, "cray-mpich@8.1.30")})
    assert chosen(toys, "app") == {"app": "1.0", "cray-mpich": "8.1.30e"}


def test_a_binding_provider_comes_before_an_installed_build(net):
    net.run("install", "app")
    net.configure(externals={"acme": external(net, "acme@8", provides="net")})
    assert chosen(net, "app") == {"app": "1.0", "acme": "8e"}
    assert "warning" not in net.run("spec", "app", "^fast").err


@pytest.mark.parametrize(
    ("provides", "reason"),
    [
        ({"provides": "net@2"}, "app needs net@3:"),
        ({}, 'add provides = ["net"]'),
        (None, "has no recipe"),
    ],
)
def test_a_named_provider_that_cannot_serve_is_explained(net, provides, reason):
    externals = {} if provides is None else {"acme": external(net, "acme@8", **provides)}
    net.configure(externals=externals, providers={"net": ["acme"]})
    for command in (
        ["spec", "app"],
        ["install", "app"],
        ["env", "lock", manifest(net, specs=["app"])],
    ):
        said = net.run(*command).err
        assert "fast provides net, because acme cannot" in said and reason in said


def test_an_external_that_nothing_uses_is_reported(net):
    net.configure(externals={"acme": external(net, "acme@8"), "fast": external(net, "fast@1")})
    said = net.run("install", "app").err
    assert "no package uses the external acme" in said and "external fast" not in said
    path = manifest(net, specs=["fast"], externals={"app": external(net, "app@1")})
    assert "externals of the manifest: app" in net.run("env", "lock", path).err


def test_a_buildable_external_is_used_only_where_it_fits(toys):
    toys.recipe("lib", ["1.0", "2.0"], variants={"big": {"default": False}})
    gone = {"spec": "lib@1.9", "prefix": str(toys.folder / "gone"), "buildable": True}
    toys.configure(externals={"a": external(toys, "lib@1.5", buildable=True), "b": gone})
    assert chosen(toys, "lib") == {"lib": "1.5e"}
    for spec in ("lib@2", "lib+big", "lib cflags=-O1"):
        assert chosen(toys, spec) == {"lib": "2.0"}
    assert "is built, because the external" in toys.run("install", "lib@2").err


@pytest.fixture
def two_stacks(toys):
    """The site has io for two providers of net, and fft only for the older io's provider."""
    toys.recipe("app", depends=["io", "fft"])
    tables = {
        "one": external(toys, "one@1", provides="net"),
        "two": external(toys, "two@1", provides="net"),
        "io-one": external(toys, "io@1", depends="one"),
        "io-two": external(toys, "io@2", depends="two"),
        "fft": external(toys, "fft@1", depends="one"),
    }
    toys.configure(
        externals={label: table | {"buildable": True} for label, table in tables.items()}
    )
    return toys


def test_externals_on_different_providers_are_not_mixed(two_stacks):
    assert chosen(two_stacks, "app") == {"app": "1.0", "io": "1e", "fft": "1e", "one": "1e"}
    assert "only one provider of net" in two_stacks.fails("spec", "app", "^io@2")
    assert "different providers of net" in two_stacks.run("run", "io@2", "fft", "--", "true").err
    assert "matches 2 externals" in two_stacks.fails("location", "io")


def test_an_external_can_be_named_by_its_hash(two_stacks):
    [row] = two_stacks.run("find", "io@1", "--json").json
    assert chosen(two_stacks, f"/{row['hash']}") == {"io": "1e", "one": "1e"}


def test_a_provider_may_wrap_another(toys):
    toys.recipe("app", depends=["blas"])
    tables = {
        "flexiblas": external(toys, "flexiblas@3", depends="openblas"),
        "openblas": external(toys, "openblas@0.3"),
    }
    toys.configure(externals=tables)
    assert set(chosen(toys, "app", "^flexiblas")) == {"app", "flexiblas", "openblas"}


def test_a_build_follows_the_compiler_of_the_sites_packages(toys):
    toys.recipe("lib")
    toys.recipe("app", depends=["lib"])
    tables = {"lib": external(toys, "lib@1.0 %gcc@99.1.0", buildable=True)}
    toys.configure(externals=tables)
    assert "gcc@99.1.0 built lib@1.0" in toys.run("spec", "app").err

    tables["gcc"] = external(toys, "gcc@99.1.0", buildable=True)
    (program := toys.folder / "sw/gcc@99.1.0/bin/gcc").parent.mkdir()
    program.write_text(
        '#!/bin/sh\n[ "$1" != -dumpfullversion ] || exec echo 99.1.0\nexec /usr/bin/gcc "$@"\n'
    )
    program.chmod(0o755)
    toys.configure(externals=tables)
    nodes = toys.nodes("app")
    assert nodes["lib"]["external"] and nodes["app"]["compiler"] == "gcc@99.1.0"
    host = subprocess.check_output(["gcc", "-dumpfullversion"], text=True).strip()
    assert not toys.nodes("app", f"%gcc@{host}")["lib"]["external"]


@pytest.mark.parametrize(("depends", "said"), [("nowhere", "which is no label"), ("acme", "cycle")])
def test_a_wrong_dependency_of_an_external_is_explained(toys, depends, said):
    toys.configure(externals={"acme": external(toys, "acme@8", depends=depends)})
    assert said in toys.fails("spec", "acme")


def test_an_installed_binary_is_reused_and_an_update_says_that_it_flips(toys):
    source, binary = (toys.tarball(name, {"share/x": name}) for name in ("source", "binary"))
    toys.recipe(
        "tool",
        {"1.0": source | {"sources": [binary | {"when": "+binary"}]}},
        variants={"binary": {"default": False}},
    )
    toys.recipe("app", depends=[{"on": "tool", "type": "build"}])
    toys.run("install", "tool+binary")
    assert "1 package to build" in (said := toys.run("install", "app").err)
    assert "prebuilt" not in said
    toys.run("env", "lock", path := manifest(toys, specs=["app"]))
    assert (
        "tool@1.0 changes from +binary to ~binary" in toys.run("env", "lock", path, "--update").err
    )


def test_a_sites_release_comes_before_its_development_build(toys):
    toys.configure(
        externals={v: external(toys, f"lib@{v}", buildable=True) for v in ("develop", "1")}
    )
    assert chosen(toys, "lib") == {"lib": "1e"}
    assert "is an external" in toys.fails("module", "file", "lib@1")
