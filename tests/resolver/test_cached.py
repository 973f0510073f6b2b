"""Builds in a binary cache lend their choices, as installed ones do."""

import pytest
from msgspec.structs import replace

from tests.resolver.bench import source


@pytest.fixture
def stack(bench):
    bench.recipe("low", ["1.0", "2.0", "3.0"], variants={"x": {"default": False}})
    bench.recipe("app", ["1.0", "2.0"], depends=["low"])
    bench.recipe("gcc", ["14.1.0"])
    return bench


def test_a_cached_build_lends_all_its_choices(stack):
    app = stack.cache("app@1 %clang target=x86_64_v2 ^low@1+x")
    assert stack.resolve("app").roots == (app,)
    assert str(stack.nodes("app ^low~x")["low"]) == "low@3.0~x"
    assert stack.nodes("app", use_installed=False)["app"].version == "2.0"


def test_what_is_installed_beats_what_is_cached(stack):
    stack.cache("low@2")
    low = stack.install("low@1")
    assert stack.nodes("app")["low"] == low
    stack.cached.append(low)
    assert stack.nodes("app")["low"] == low


def test_a_cached_build_out_of_reach_beats_a_source_in_reach(bench):
    bench.recipe("lib", {"1.0": {}, "2.0": {"url": "file:///lib.tar"}})
    lib = bench.cache("lib@1")
    bench.toys.configure(offline=True)
    assert bench.resolve("lib").roots == (lib,)


def test_a_build_for_another_platform_or_cpu_lends_nothing(stack):
    low = stack.resolve("low@1").roots[0]
    stack.cached += [replace(low, platform="other1-glibc2.17-x86_64"), replace(low, target="zen4")]
    assert stack.nodes("low")["low"].version == "3.0"


def test_a_provider_is_taken_installed_then_cached(bench):
    for name in ("alpha", "beta", "gamma"):
        bench.recipe(name, provides=["comm"])
    bench.cache("beta")
    assert bench.resolve("comm").roots[0].name == "beta"
    bench.install("gamma")
    assert bench.resolve("comm").roots[0].name == "gamma"


def test_a_cached_binary_is_not_taken_unasked_while_a_source_is_in_reach(bench):
    versions = {each: {"sources": [source(f"prebuilt{each}", when="+binary")]} for each in "12"}
    bench.recipe("lib", versions, variants={"binary": {"default": False}})
    binary = bench.cache("lib@1+binary")
    assert not bench.nodes("lib")["lib"].source.binary
    assert bench.nodes("lib+binary")["lib"] == binary
    bench.toys.configure(offline=True)
    assert bench.nodes("lib")["lib"] == binary


def test_a_build_whose_compiler_is_absent_lends_nothing(stack):
    stack.cache("app@1 %clang")
    (stack.bin / "clang").unlink()
    assert stack.nodes("app")["app"].version == "2.0"


def test_a_cached_compiler_must_be_asked_for_or_installed(stack):
    app = stack.cache("app@1 %gcc@14")
    assert stack.nodes("app")["app"].version == "2.0"
    assert stack.resolve("app %gcc@14").roots == (app,)
    stack.install("gcc@14")
    assert stack.resolve("app").roots == (app,)
