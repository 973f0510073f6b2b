import pytest

from tests.helpers.environments import locked, manifest


@pytest.fixture
def stack(toys):
    toys.recipe("lib", ["1.0", "2.0", "3.0"], variants={"big": {"default": False}})
    toys.recipe("fast", provides=["net"])
    toys.recipe("slow", ["1.0", "2.0"], provides=["net"])
    toys.recipe("app", depends=["lib", "net"])
    return toys


def resolved(toys, packages, spec="app"):
    toys.configure(packages=packages)
    nodes = toys.nodes(spec).values()
    return " ".join(
        sorted(f"{n['name']}@{n['version']}" + "+big" * n["variants"].get("big", 0) for n in nodes)
    )


@pytest.mark.parametrize(
    ("packages", "expected"),
    [
        ({"lib": {"require": "@:2+big"}}, "lib@2.0+big"),
        ({"lib": {"require": [{"any_of": ["@9", "@1", "@2"]}]}}, "lib@1.0"),
        ({"lib": {"require": [{"any_of": "+big", "when": "@3"}, "@3"]}}, "lib@3.0+big"),
        ({"lib": {"conflict": "@3"}}, "lib@2.0"),
        ({"lib": {"prefer": [{"any_of": ["@9", "@2"]}, "+big"]}}, "lib@2.0+big"),
        ({"lib": {"prefer": "@9"}}, "lib@3.0"),
        ({"all": {"require": "+big"}}, "lib@3.0+big"),
        ({"all": {"require": "+big"}, "lib": {"require": "@2"}}, "lib@2.0 "),
        ({"all": {"prefer": "%clang@99"}}, "lib@3.0"),
        ({"net": {"require": "slow@1"}}, "slow@1.0"),
        ({"net": {"prefer": "slow"}}, "slow@2.0"),
        ({"all": {"require": "^slow"}}, "slow@2.0"),
        ({"fast": {"buildable": False}}, "slow@2.0"),
    ],
)
def test_the_settings_steer_the_choices(stack, packages, expected):
    assert expected in resolved(stack, packages) + " "


def test_a_spec_overrules_a_preference_and_not_a_requirement(stack):
    assert "lib@1.0" in resolved(stack, {"lib": {"prefer": "@2"}}, "app ^lib@1")
    stack.configure(packages={"lib": {"require": "@2"}})
    said = stack.fails("spec", "app ^lib@1")
    assert "config.toml:" in said and "for lib, the settings require @2" in said
    assert "hpcstack install app ^lib@2.0" in said


def test_required_flags_and_targets_reach_a_dependency(stack):
    stack.configure(packages={"lib": {"require": ["cflags=-O1", "target=x86_64_v2"]}})
    nodes = stack.nodes("app")
    assert (nodes["lib"]["flags"], nodes["lib"]["target"]) == ({"cflags": "-O1"}, "x86_64_v2")
    assert not nodes["app"]["flags"]


def test_what_may_not_be_built_is_explained(stack):
    stack.configure(packages={"net": {"buildable": False}})
    assert "buildable = false forbids building" in stack.fails("spec", "app")


def test_a_misspelled_variant_is_an_error_at_its_line(stack):
    stack.configure(packages={"lib": {"prefer": "+bog"}})
    assert "config.toml:2: lib has no variant 'bog'" in stack.fails("spec", "app")


def test_a_changed_table_locks_its_package_again(stack):
    assert locked(manifest(stack, specs=["app"]))["lib"].version == "3.0"
    path = manifest(stack, specs=["app"], settings={"packages": {"lib": {"prefer": "@2"}}})
    assert locked(path)["lib"].version == "2.0"


def test_unknown_names_get_warnings(stack):
    stack.configure(
        packages={"lob": {"require": "@1"}, "net": {"prefer": "slaw"}, "all": {"require": "+bigg"}}
    )
    said = stack.run("spec", "app").err
    assert "package 'lob'" in said and "package 'slaw'" in said and "variant +bigg" in said


def test_a_later_layer_replaces_only_the_keys_that_it_has(stack):
    (site := stack.folder / "site").mkdir()
    (site / "config.toml").write_text('from_a_later_release = 1\n[packages.lib]\nrequire = "@2"\n')
    stack.configure(upstreams=[str(site)], packages={"lib": {"prefer": "+big"}})
    lib = stack.nodes("app")["lib"]
    assert (lib["version"], lib["variants"]) == ("2.0", {"big": True})
