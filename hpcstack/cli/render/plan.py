"""Formats an install plan as text."""

import shlex
from collections.abc import Iterator

import click

from hpcstack.cli.render.graph import source_notes
from hpcstack.cli.render.output import align, bold, dim, duration, plural
from hpcstack.installer.plan import Plan, Task
from hpcstack.installer.timeline import Timeline
from hpcstack.settings import Settings
from hpcstack.spec.variants import show_variants
from hpcstack.store.expand_placeholders import recipe_env

_COLOURS = {"build": "green", "unpack": "green", "check": "yellow"}


def plan_lines(plan: Plan) -> list[str]:
    def row(task: Task) -> list[str]:
        node = task.node
        notes = source_notes(node) if task.action in ("build", "external") else []
        notes += [f"from {task.cache_hit.cache}"] if task.cache_hit else []
        notes += [f"changed: {task.why}"] if task.why and not task.if_changed else []
        notes += [f"only if the headers of {task.why} change"] if task.if_changed else []
        notes += [f"in {task.upstream}"] if task.upstream else []
        colour = _COLOURS.get(task.action)
        action = click.style(task.action, fg=colour, dim=not colour)
        variants = "" if node.external else show_variants(node.variants).strip()
        more = "  ".join(filter(None, [variants, f"({'; '.join(notes)})" if notes else ""]))
        return [action, bold(node.label), dim("" if node.external else node.hash), more]

    building, present = len(plan.nodes("build")), len(plan.nodes("installed", "check"))
    cached = f"{len(plan.nodes('unpack'))} from a cache, " if plan.nodes("unpack") else ""
    title = f"{plural(building, 'package')} to build, {cached}{present} already installed"
    return [title, *align(map(row, plan.tasks), "  ")]


def estimate_line(plan: Plan, history: Timeline) -> str:
    """Estimates the time from the longest chain of builds, or returns "" without a history."""
    ends: dict[str, float] = {}
    for task in plan.tasks:
        below = (ends.get(edge.hash, 0) for edge in task.node.dependencies)
        own = history.estimate(task.node) if task.action == "build" else 0
        ends[task.node.hash] = max(below, default=0) + (own or 0)
    new = [node for node in plan.nodes("build") if history.estimate(node) is None]
    if len(new) == len(plan.nodes("build")):
        return ""
    more = f", not counting {plural(len(new), 'package')} never built here" if new else ""
    return f"Based on earlier builds, this takes about {duration(max(ends.values()))}{more}."


def command_lines(plan: Plan, settings: Settings) -> Iterator[str]:
    """Yields every command that the plan would run."""
    from hpcstack.build.build_plan import steps_for
    from hpcstack.build.environment import BuildContext
    from hpcstack.build.stage import Stage, stage_candidates
    from hpcstack.context import store_of
    from hpcstack.fetch.redact_urls import redact_address
    from hpcstack.host.resource_limits import usable_cpus

    jobs, store = settings.jobs or usable_cpus(), store_of(settings)
    for node in plan.nodes("build"):
        stage = Stage(next(stage_candidates(settings)) / node.slug)
        build, folder = BuildContext(store, plan.graph, node, stage), None
        yield f"\n# {node}"
        for each in node.artifacts():
            yield f"# fetch {redact_address(each.address)}" + (each.commit and f" at {each.commit}")
        inherited = (c for each in build.visible for c in recipe_env(store, plan.graph, each))
        for change in (*inherited, *build.own_changes(jobs)):
            before = f'"${change.name}":' if change.action == "append" else ""
            after = f':"${change.name}"' if change.action == "prepend" else ""
            yield f"export {change.name}={before}{shlex.quote(change.value)}{after}"
        for step in steps_for(build, jobs):
            if step.folder != folder:
                yield f"cd {shlex.quote(str(folder := step.folder))}"
            yield f"{step}{step.condition and f'  # {step.condition}'}"
        for check in node.checks:
            yield f"# check: {check.label}" + (f" (needs {check.needs})" if check.needs else "")
            yield from [shlex.join(["sh", "-ec", check.run])] if check.run else []
