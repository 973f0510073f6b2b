"""All steps of a build in order: patches, edits, scripts and the build system's own steps."""

import re
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

from hpcstack.build.environment import BuildContext
from hpcstack.build.patches import adapt_patch
from hpcstack.build.prefix.remove_and_link import link_libraries, remove_files
from hpcstack.build.source_edits import apply_edit
from hpcstack.build.step import Step, script_steps
from hpcstack.recipes.build_systems import BUILD_SYSTEMS
from hpcstack.spec.node import Node

_GROUP = re.compile(r"\\\\|\\([1-9][0-9]?)(?=\{)")


def reserves_jobs(node: Node) -> bool:
    """Whether the build runs a tool that cannot share job slots, and is told how many to use."""
    assert node.build and node.source
    build = node.build
    scripts = (node.source.prepare, *build.prepare, build.run, *build.finish)
    scripts += tuple(node.files[name].text for name in build.files)
    texts = (*build.args, *(each.value for each in build.env), *(e.new for e in build.edits))
    return (
        BUILD_SYSTEMS[build.system].reserves_jobs
        or any(re.search(r"\bJOBS\b", s) for s in scripts)
        or any("{jobs}" in t for t in texts)
    )


def patch_path(context: BuildContext, index: int) -> Path:
    return context.stage / f"patches/{index + 1}.patch"


def steps_for(context: BuildContext, jobs: int) -> Iterator[Step]:
    yield from source_steps(context, jobs)
    yield from build_steps(context, jobs)


def source_steps(context: BuildContext, jobs: int) -> Iterator[Step]:
    """The steps that turn the downloaded files into the source to build."""
    source = context.stage.source
    assert context.node.source
    yield from script_steps("prepare", source, context.node.source.prepare)
    for index, patch in enumerate(context.node.patches):
        options = (f"-p{patch.strip}", "--forward", "--batch", "--no-backup-if-mismatch")
        path, folder = patch_path(context, index), source / patch.subdir
        about = "adapt the patch to the source's line ends, or skip it if it is already applied"
        yield Step("patch", folder, (about,), partial(adapt_patch, context, patch, path))
        yield Step("patch", folder, ("patch", *options, "-i", str(path)))
    yield from _edits(context, jobs, installed=False)


def build_steps(context: BuildContext, jobs: int) -> Iterator[Step]:
    build, source = context.build, context.stage.source
    yield from script_steps("prepare", source, *build.prepare)
    args = tuple(context.expand(each, jobs) for each in build.args)
    system = import_module(f"hpcstack.build.systems.{build.system.replace('-', '_')}")
    yield from system.steps(context, source / build.subdir, args)
    yield from script_steps("finish", source, *build.finish)
    for verb, action, patterns in (
        ("remove", remove_files, build.remove),
        ("make .so links to", link_libraries, build.library_links),
    ):
        if patterns:
            about = f"{verb} {' '.join(patterns)}"
            yield Step(
                "finish", context.prefix, (about,), partial(action, context.prefix, patterns)
            )
    yield from _edits(context, jobs, installed=True)


def _delimited(reference: re.Match[str]) -> str:
    return rf"\g<{reference[1]}>" if reference[1] else reference[0]


def _edits(context: BuildContext, jobs: int, *, installed: bool) -> Iterator[Step]:
    phase, folder = ("finish", context.prefix) if installed else ("patch", context.stage.source)
    for edit in (each for each in context.build.edits if each.installed == installed):
        # In `\1{version}`, the version's digits must not become part of the group's number.
        template = _GROUP.sub(_delimited, edit.new) if edit.is_regex else edit.new
        new = context.expand(template, jobs)
        about = f"in {', '.join(edit.files)}, replace {edit.old!r} with {new!r}"
        yield Step(
            phase, folder, (about,), partial(apply_edit, edit, new, folder, context.unmatched_edits)
        )
