"""Which source a node gets: stand-ins, and git refs."""

import subprocess

import pytest

from hpcstack.support.errors import HpcstackError
from tests.resolver.bench import source


def test_a_stand_in_serves_only_when_upstream_is_out_of_reach_and_is_then_lent(bench):
    bench.recipe("gen", {"1.0": {"url": "file:///gen.tar"}})
    stand_in = source("other", url="file:///other.tar", depends=["gen"])
    bench.recipe("lib", {"1.0": {"fallback": [stand_in]}})
    upstream = bench.nodes("lib")
    bench.toys.configure(offline=True, stand_ins=False)
    assert bench.nodes("lib") == upstream
    bench.toys.configure(offline=True)
    assert set(bench.nodes("lib")) - set(upstream) == {"gen"}
    installed = bench.install("lib")
    assert installed.source.stand_in and installed.hash != upstream["lib"].hash
    bench.toys.configure()
    assert bench.nodes("lib")["lib"] == installed


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_the_order_of_unrelated_sources_does_not_choose_a_dependency(bench, order):
    bench.recipe("kit", ["1.0", "2.0"])
    sources = [source(f"for{n}", when=f"^kit@{n}", fallback=[source(f"copy{n}")]) for n in order]
    bench.toys.recipe("lib", {"1.0": {"sources": sources}}, depends=["kit"])
    nodes = bench.nodes("lib")
    assert nodes["kit"].version == "2.0"
    assert nodes["lib"].source.artifacts[0].sha256 == source("for2")["sha256"]


@pytest.mark.parametrize("labels", ["ab", "ba"])
@pytest.mark.parametrize("conditions", [("@1", "@1"), ("%gcc", "@1"), ("@1", "%gcc")])
def test_the_first_of_two_sources_that_both_apply_is_used(bench, labels, conditions):
    sources = [source(label, when=when) for label, when in zip(labels, conditions, strict=True)]
    bench.toys.recipe("lib", {"1.0": {"sources": sources}})
    assert bench.nodes("lib")["lib"].source.artifacts[0].sha256 == source(labels[0])["sha256"]


def test_an_installed_binary_is_reused_unless_the_source_is_asked_for(bench):
    sources = [source("prebuilt", when="+binary")]
    bench.recipe("lib", {"1.0": {"sources": sources}}, variants={"binary": {"default": False}})
    binary = bench.install("lib+binary")
    assert bench.nodes("lib")["lib"] == binary
    assert not bench.nodes("lib~binary")["lib"].source.binary


def test_a_condition_on_a_virtuals_version_holds_for_arguments_too(bench):
    bench.recipe("alpha", provides=["comm@3.1"])
    args = [{"when": f"^comm@{n}", "then": f"V{n}=1"} for n in (3, 4)]
    bench.recipe("app", depends=["comm"], build={"system": "make", "args": args})
    assert bench.nodes("app")["app"].build.args == ("V3=1",)


def test_a_git_ref_is_pinned_to_its_commit(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{bench.bin}:{bench.real_path}")

    def git(*words):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", *who, *words], cwd=tmp_path, text=True).strip()

    git("init", "-q", "-b", "fix/it", "clone")
    git("-C", "clone", "commit", "-q", "--allow-empty", "-m", "one")
    bench.recipe("lib", git=(tmp_path / "clone").as_uri())
    bench.recipe("app", depends=["lib@1"])
    first = bench.nodes("lib@git.fix/it")["lib"]
    assert first.source.artifacts[0].commit == git("-C", "clone", "rev-parse", "HEAD")
    git("-C", "clone", "commit", "-q", "--allow-empty", "-m", "two")
    assert bench.nodes("lib@git.fix/it")["lib"].hash != first.hash
    assert bench.nodes("app ^lib@git.fix/it=1.5")["lib"].version == "1.5"
    assert "app needs lib@1" in str(bench.refusal("app ^lib@git.fix/it"))
    for text, phrase in [
        ("lib@git.gone", "gone"),
        ("app@git.main", "names no git repository"),
        ("lib@git.fix/it lib@git.other", "at both"),
    ]:
        with pytest.raises(HpcstackError, match=phrase):
            bench.resolve(text)


def test_an_unasked_binary_is_no_way_round_an_architecture_that_cannot_be_built(bench):
    variants = {"binary": {"default": False}, "cuda_arch": {"when": "~binary"}}
    conflicts = [{"when": "cuda_arch=70", "reason": "too old"}]
    sources = [source("prebuilt", when="+binary")]
    bench.recipe("lib", {"1.0": {"sources": sources}}, variants=variants, conflicts=conflicts)
    with pytest.raises(HpcstackError, match="too old"):
        bench.nodes("lib cuda_arch=70")
    assert bench.nodes("lib+binary cuda_arch=70")["lib"].source.binary


def test_offline_only_a_whole_commit_id_can_be_asked_for(bench):
    bench.recipe("lib", git="https://example.org/lib.git")
    bench.toys.configure(offline=True)
    commit = "ab" * 20
    assert bench.nodes(f"lib@git.{commit}")["lib"].source.artifacts[0].commit == commit
    with pytest.raises(HpcstackError, match="cannot be pinned"):
        bench.resolve("lib@git.main")
