import copy
import json
import re
import textwrap
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import tomli
import yaml

from hpcstack import HpcstackError, Settings
from hpcstack.environments.manifest.model import load_environment
from hpcstack.environments.spack.convert import from_spack
from hpcstack.host.platform import this_platform
from hpcstack.recipes.repository import Repository

SPACK = """\
spack:
  definitions:
  - compilers: [gcc@11, gcc@12]
  - tools: [cmake@3.20, emacs]
  - tools: [ninja]
    when: platform == "darwin"
  - mpis: [openmpi@4.1+cuda, zlib]
  specs:
  - $tools
  - py-mpi4py ^openmpi
  - hwloc+frobnicate arch=linux-rhel8-zen2
  - matrix:
    - [$mpis]
    - [$%compilers]
    exclude: [zlib %gcc@11]
  packages::
    all:
      variants: ++cuda cuda_arch=80 +quux
      compiler: [gcc@12]
      providers:
        mpi: [openmpi, mvapich2]
    hwloc:
      version: [2.10]
    slurm:
      buildable: false
      externals:
      - {spec: slurm@23.02, prefix: /usr}
    cuda:
      externals:
      - {spec: cuda@12.4, modules: [cuda/12.4]}
  compilers:
  - compiler:
      spec: gcc@=12.3.0
      paths: {cc: /opt/gcc/bin/gcc}
      modules: []
  view: true
"""


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_spack_environment_is_carried_over(toys, start, end):
    (toys.folder / "spack.yaml").write_bytes((start + SPACK.replace("\n", end)).encode())
    said = toys.run("env", "create", "site.toml", "--from", "spack.yaml").err
    assert tomli.loads((toys.folder / "site.toml").read_text()) == {
        "description": "From spack.yaml",
        "specs": ["cmake@3.20", "mpi4py ^ompi", "hwloc target=zen2"],
        "variants": "+cuda cuda_arch=80",
        "view": True,
        "settings": {
            "providers": {"mpi": ["ompi"]},
            "packages": {
                "all": {"prefer": ["%gcc@12"]},
                "hwloc": {"prefer": ["@2.10"]},
                "slurm": {"buildable": False},
            },
        },
        "externals": {
            "slurm": {"spec": "slurm@23.02", "prefix": "/usr"},
            "cuda": {"spec": "cuda@12.4", "modules": ["cuda/12.4"], "buildable": True},
            "gcc": {
                "spec": "gcc@12.3.0",
                "prefix": "/opt/gcc",
                "programs": {"c": "/opt/gcc/bin/gcc"},
                "buildable": True,
            },
        },
        "lines": {
            "gcc-11": {"specs": ["ompi@4.1+cuda %gcc@11"]},
            "gcc-12": {"specs": ["ompi@4.1+cuda %gcc@12", "zlib %gcc@12"]},
        },
    }
    for left_out in ("emacs", "darwin", "frobnicate", "quux", "mvapich2", "rhel8"):
        assert left_out in said.partition("Left out")[2]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("spack:\n  specs: [zlib\n", "spack.yaml:3: not valid YAML"),
        ("packages: {}", "no 'spack:' section"),
        ("spack: " + "[" * 5000, "nested deeper"),
        ("spack:\n  specs:\n  - matrix: [&a [+a, +b, +c, +d]" + ", *a" * 20 + "]", "limit of"),
        ("spack:\n  specs: &a [*a]", "recursive|limit of"),
        ("spack:\n  specs: [no-such-package]", "no spec of"),
    ],
)
def test_a_bad_spack_file_is_explained(tmp_path, text, said):
    (tmp_path / "spack.yaml").write_text(text)
    with pytest.raises(HpcstackError, match=said):
        from_spack(tmp_path / "spack.yaml", Repository())


def converted(folder, sections, specs="[zlib]"):
    (folder / "spack.yaml").write_text(
        f"spack:\n  specs: {specs}\n{textwrap.indent(sections, '  ')}\n"
    )
    conversion = from_spack(folder / "spack.yaml", Repository())
    return tomli.loads(conversion.manifest), "\n".join(conversion.left_out)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (
            "openmpi: {require: ['@4.1.8', ^hwloc@2.9]}",
            {"ompi": {"require": ["@4.1.8", "^hwloc@2.9"]}},
        ),
        (
            "zlib: {require: 'cflags=-O1 target=x86_64_v2'}",
            {"zlib": {"require": ["cflags=-O1", "target=x86_64_v2"]}},
        ),
        (
            "zlib: {version: [1.2.3, 1.3.1]}",
            {"zlib": {"prefer": [{"any_of": ["@1.2.3", "@1.3.1"]}]}},
        ),
        ("ucx: {variants:\u00a0+cuda ~verbs}", {"ucx": {"prefer": ["+cuda", "~verbs"]}}),
        (
            "mpi: {require: [{one_of: [openmpi@4, mpich]}]}",
            {"mpi": {"require": [{"any_of": ["ompi@4", "mpich"]}]}},
        ),
        (
            "ucx: {conflict: [{spec: +cuda, when: '@:1.12'}]}",
            {"ucx": {"conflict": [{"any_of": ["+cuda"], "when": "@:1.12"}]}},
        ),
        ("ucx: {conflict: [+cuda+unknown]}", None),
        ("ucx: {require: [{spec: +cuda, when: +unknown}]}", None),
        ("ucx: {require: [{any_of: [+cuda, +unknown]}]}", None),
        ("mpi: {buildable: false}", {"mpi": {"buildable": False}}),
    ],
)
def test_rules_keep_their_meaning(tmp_path, written, expected):
    content, left_out = converted(tmp_path, f"packages:\n  {written}")
    assert content.get("settings", {}).get("packages") == expected
    assert ("unknown" in left_out) == (expected is None)


def test_an_external_is_an_offer_unless_its_package_may_not_be_built(tmp_path):
    content, left_out = converted(
        tmp_path,
        """packages:
          mpi: {buildable: false, require: acme-mpi}
          ucx: {externals: [{spec: ucx@1.10.1~cuda cuda_arch=none, prefix: /sw/ucx, id: net}]}
          acme-mpi:
            externals: [{spec: acme-mpi@8 %gcc@12.3.0, prefix: /sw/mpi, dependencies: [{id: net}]}]
        """,
    )
    assert content["externals"] == {
        "ucx": {"spec": "ucx@1.10.1~cuda", "prefix": "/sw/ucx", "buildable": True},
        "acme-mpi": {
            "spec": "acme-mpi@8 %gcc@12.3.0",
            "prefix": "/sw/mpi",
            "depends": ["ucx"],
            "provides": ["mpi"],
        },
    }
    assert not left_out


def test_specs_that_are_not_unified_get_matrix_entries_if_they_clash(tmp_path):
    specs = "[zlib, openmpi@4.1, openmpi@5.0, osu-micro-benchmarks ^mpich]"
    content, _ = converted(tmp_path, "concretizer: {unify: false}", specs)
    assert content["specs"] == ["zlib"]
    assert [each["specs"] for each in content["lines"].values()] == [
        ["ompi@4.1"],
        ["ompi@5.0"],
        ["osu-micro-benchmarks ^mpich"],
    ]


def test_python_packages_without_a_recipe_go_into_the_pip_list(tmp_path):
    content, left_out = converted(
        tmp_path, "", "[py-einops@0.8, 'py-tqdm@4.1:4.66', py-rich@=13.7.1+x]"
    )
    assert content["pip"] == ["einops==0.8.*", "tqdm<4.67,>=4.1", "rich==13.7.1"]
    assert content["specs"] == ["python"] and "+x of py-rich" in left_out


def test_included_files_are_merged_below_the_environment(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/packages.yaml").write_text(
        "packages: {zlib: {version: ['1.2']}, ucx: {version: ['1.1']}}"
    )
    sections = (
        "include: [$env/site]\npackages:\n  zlib: {version: ['1.3']}\n  ucx:: {buildable: true}"
    )
    assert converted(tmp_path, sections)[0]["settings"]["packages"] == {
        "zlib": {"prefer": [{"any_of": ["@1.3", "@1.2"]}]},
        "ucx": {"buildable": True},
    }


def test_the_compilers_of_spack_1_come_over(tmp_path):
    sections = (
        "toolchains: {mine: [{spec: '%c=gcc@13', when: '%c'}, {spec: '%cxx=gcc@13', when: '%cxx'}]}"
    )
    content, left_out = converted(
        tmp_path, sections, "['zlib %mine', 'ucx %c,cxx=llvm@18 %cmake@3.30 %fortran=gcc']"
    )
    assert content["specs"] == ["zlib %gcc@13", "ucx %clang@18 ^cmake@3.30"]
    assert "%gcc in ucx" in left_out and "mine" not in left_out


@pytest.mark.parametrize(
    ("sections", "rules"),
    [
        ("packages: {c: {require: [llvm]}, cxx: {require: [llvm]}}", {"require": ["%clang"]}),
        (
            "packages: {all: {providers: {c: [llvm, gcc]}}}",
            {"prefer": [{"any_of": ["%clang", "%gcc"]}]},
        ),
        ("packages: {all: {require: [{spec: '%c=gcc@12', when: '%c'}]}}", {"require": ["%gcc@12"]}),
        (
            "compilers:\n- compiler: {spec: clang@15, modules: [a]}\n"
            "- compiler: {spec: gcc@12, modules: [b]}",
            {"prefer": [{"any_of": ["%gcc@12", "%clang@15"]}]},
        ),
    ],
)
def test_the_choice_of_the_compiler_comes_over(tmp_path, sections, rules):
    content, left_out = converted(tmp_path, sections)
    assert (content["settings"]["packages"]["all"], left_out) == (rules, "")


def test_only_the_first_build_stage_can_become_the_stage(tmp_path):
    content, left_out = converted(tmp_path, "config: {build_stage: [$tempdir/stage, ~/stage]}")
    assert "settings" not in content and "$tempdir" in left_out and "~/stage" in left_out
    content, _ = converted(tmp_path, "config: {build_stage: [/scratch/$user]}")
    assert content["settings"] == {"stage": "/scratch/$USER"}


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, (*path, key))
    else:
        yield path


def test_no_key_of_spack_is_dropped_silently(tmp_path):
    """Each value of a file with all of Spack's keys is listed, or has an effect on the result."""
    text = Path(__file__).with_name("all_spack_keys.yaml").read_text()
    document = yaml.load(
        text.replace("THIS_SYSTEM", this_platform().rsplit("-", 2)[0]), yaml.BaseLoader
    )
    (tmp_path / "checkout").mkdir()
    (tmp_path / "more.yaml").write_text("packages: {xz: {version: ['5.4']}}")
    repository = Repository()

    def result(content):
        (tmp_path / "spack.yaml").write_text(json.dumps(content))
        return from_spack(tmp_path / "spack.yaml", repository)

    whole, silent = result(document), []
    listed = [line.partition(": ")[0] for line in whole.left_out]
    for path in leaves(document):
        changed = copy.deepcopy(document)
        parent = reduce(getitem, path[:-1], changed)
        parent[path[-1]] = {"true": "false", "false": "true"}.get(parent[path[-1]], "other")
        keys = [key for key in path[1:] if isinstance(key, str)]
        is_listed = any(
            words[0] == keys[0] and (keys[-1] in words or words[-1] in keys)
            for words in (re.findall(r"[^:() ,]+", each) for each in listed)
        )
        if not is_listed and result(changed) == whole:
            silent.append(path)
    assert not silent, "\n".join(map(str, silent))
    (tmp_path / "site.toml").write_text(whole.manifest)
    assert load_environment(tmp_path / "site.toml", Settings(tmp_path / "root")).has_view
