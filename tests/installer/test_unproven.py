"""What is offered when an unproven source fails, and the command that proves sources."""

import shlex

import pytest

import hpcstack

RUN = 'grep good state; cp state "$PREFIX"'
CHECKS = [{"run": 'grep good "$PREFIX/state"'}]


def source(toys, label, state="good", **keys):
    return toys.tarball(label, {"state": state, "label": label}) | keys


def follow_hint(toys, error, offer="To use a proven source"):
    commands = error.partition(f"{offer}:\n")[2].splitlines()
    for command in commands:
        toys.run(*shlex.split(command)[1:])
    return [each.strip() for each in commands]


@pytest.fixture
def stack(toys):
    versions = {
        "2.1": source(toys, "c", "bad"),
        "2.0": source(toys, "b", proven=True),
        "1.0": source(toys, "a", proven=True),
    }
    toys.recipe("lib", versions, run=RUN)
    toys.recipe("app", depends=["lib"])
    return toys


def test_the_default_is_the_newest_version_even_if_an_older_one_is_proven(stack):
    assert stack.nodes("lib")["lib"]["version"] == "2.1"
    assert stack.nodes("lib", "--prefer-proven")["lib"]["version"] == "2.0"
    assert stack.run("list", "toy lib").out.split()[:3] == ["lib", "2.1", "unproven"]


@pytest.mark.parametrize(
    ("asked", "offered"),
    [("lib", "lib@2.0"), ("lib@2.1", "lib@2.0"), ("app", "app ^lib@2.0")],
)
def test_a_failed_unproven_version_offers_the_nearest_proven_one(stack, asked, offered):
    assert follow_hint(stack, stack.fails("install", asked)) == [f"hpcstack install {offered}"]
    assert "lib@2.0" in stack.installed()


def test_a_proven_fallback_source_of_the_same_version_is_offered_with_the_flag(toys):
    fallback = [source(toys, "repacked", proven=True)]
    toys.recipe("lib", {"1.0": source(toys, "own", "bad", fallback=fallback)}, run=RUN)
    error = toys.fails("install", "lib")
    assert follow_hint(toys, error) == ["hpcstack install lib --prefer-proven"]


@pytest.mark.parametrize("spec", ["app", "lib@2.1"])
def test_an_environment_is_offered_commands_that_work(stack, spec):
    (stack.folder / "e.toml").write_text(f'specs = ["{spec}"]\n')
    assert follow_hint(stack, stack.fails("env", "install", "e.toml"))
    assert "lib@2.0" in stack.installed()


@pytest.mark.parametrize("broken", [{"run": "exit 1"}, {"checks": [{"run": "false"}]}])
def test_a_lockfile_that_fails_is_offered_the_recipe_that_was_fixed_since(toys, broken):
    toys.recipe("lib", **broken), toys.recipe("app", depends=["lib"])
    (toys.folder / "e.toml").write_text('specs = ["app"]\n')
    assert "earlier recipe" not in toys.fails("env", "install", "e.toml")
    toys.recipe("lib")
    assert follow_hint(toys, toys.fails("env", "install", "e.toml"), "To use the current one")
    assert toys.installed() == ["app@1.0", "lib@1.0"]


def test_a_variant_that_an_update_would_change_is_not_called_another_recipe(toys):
    build = {"system": "script", "run": "exit 1", "prepare": [{"when": "+x", "then": "true"}]}
    toys.recipe("lib", variants={"x": {"default": False}}, build=build)
    (toys.folder / "e.toml").write_text('specs = ["lib"]\n')
    toys.run("env", "lock", "e.toml")
    toys.recipe("lib", variants={"x": {"default": True}}, build=build)
    error = toys.fails("env", "install", "e.toml")
    assert "lib@1.0 failed" in error and "earlier recipe" not in error


def test_a_failed_proven_source_offers_nothing(toys):
    versions = {"2.0": source(toys, "b", "bad", proven=True), "1.0": source(toys, "a", proven=True)}
    toys.recipe("lib", versions, run=RUN)
    assert "unproven" not in toys.fails("install", "lib")


def test_a_variant_whose_dependency_is_unreachable_is_offered_to_be_dropped(stack):
    stack.recipe("far", {"1.0": {"url": "file:///nowhere/far.tar", "sha256": "0" * 64}})
    stack.recipe(
        "top", variants={"far": {"default": False}}, depends=[{"on": "far", "when": "+far"}]
    )
    assert stack.fails("install", "top+far").endswith("reachable:\n  hpcstack install top\n")


def test_a_dry_run_with_refresh_keeps_what_is_known_to_be_unreachable(stack):
    (stack.folder / "sources/c.tar").unlink()
    stack.run("install", "lib")
    stack.run("uninstall", "-y", "lib")
    assert "lib@2.1" in stack.run("install", "lib", "-n", "--refresh").out
    assert stack.nodes("lib")["lib"]["version"] == "2.0"


def test_prove_builds_each_default_from_upstream_and_says_what_became_of_it(stack):
    gone = {"url": "file:///nowhere/far.tar", "sha256": "0" * 64}
    old = source(stack, "far-1", proven=True)
    stack.recipe("far", {"2.0": gone | {"fallback": [source(stack, "x")]}, "1.0": old})
    path = stack.recipe("new", {"1.0": source(stack, "n")}, run=RUN, checks=CHECKS)
    stack.recipe("part", checks=[{"run": "true", "needs": "gdrdrv"}])
    stack.recipe("never", conflicts=[{"when": "@1", "reason": "no"}])
    stack.run("install", "lib@1")
    names = ["app", "far", "lib", "never", "new", "part"]
    assert {(p.node.label if p.node else p.name): p.outcome for p in hpcstack.prove(names)} == {
        "app@1.0": "not built",
        "far@2.0": "unreachable",
        "lib@2.1": "failed",
        "never": "not built",
        "new@1.0": "proven",
        "part@1.0": "partly checked",
    }
    assert f"add proven = true at {path}:" in stack.run("prove", "new").out
    assert "1 of 2 sources proven" in stack.fails("prove", "new", "far")
