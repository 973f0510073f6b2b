"""An install from start to end: plan, fetch, pin and execute."""

import contextlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from hpcstack.context import Context
from hpcstack.fetch.fetched import Fetched
from hpcstack.installer.check_build_tools import check_build_tools
from hpcstack.installer.graph_source import GraphSource
from hpcstack.installer.options import InstallOptions
from hpcstack.installer.plan import Plan, plan_for
from hpcstack.installer.refresh import needing_refresh, refresh_installed
from hpcstack.installer.relocation_check import check_relocatable
from hpcstack.installer.reporter import Reporter
from hpcstack.installer.timeline import TimelineRecorder
from hpcstack.installer.warnings import report_plan
from hpcstack.recipes.build_systems import BUILD_SYSTEMS
from hpcstack.spec.graph import Graph
from hpcstack.spec.source import Artifact
from hpcstack.store.lease import Leases
from hpcstack.store.permissions import writing_to_root

if TYPE_CHECKING:
    from hpcstack.installer.executor import Executor


def install(source: GraphSource, context: Context, options: InstallOptions) -> Plan:
    """Installs the source's graph, and returns the plan that was carried out."""
    with prepare_install(source, context, options) as prepared:
        prepared.execute()
    return prepared.plan


@contextlib.contextmanager
def prepare_install(
    source: GraphSource, context: Context, options: InstallOptions
) -> Iterator["PreparedInstall"]:
    """Plans, fetches and pins. Inside the `with`, gc cannot remove the packages of the plan."""
    store = context.store
    context.host.refuse_foreign_cpu()
    store.upstreams.require()

    def make_plan(graph: Graph) -> Plan:
        plan = plan_for(
            graph, store, partial(source.is_outdated, graph), context.caches, source.rebuild
        )
        check_relocatable(plan, store)
        check_build_tools(plan, source.requests, context.repository, store)
        return plan

    plan = make_plan(source.graph())
    stale = needing_refresh(plan, store, context.modules, options.explicit)
    is_current = not plan.pending and not any(stale)
    options = replace(options, reporter=(recorder := TimelineRecorder(options.reporter)))
    if options.dry_run or (is_current and not options.environment):
        # Nothing is written, so this also works in a root that the user can only read.
        yield PreparedInstall(plan, source, context, options, recorder, is_writing=False)
        return

    from hpcstack.installer.fetch_sources import PlanFetcher  # noqa: PLC0415
    from hpcstack.installer.preflight import check_before_building  # noqa: PLC0415

    fetcher = PlanFetcher(context.settings, context.availability, context.caches, recorder)
    while True:
        if plan.pending:
            fetcher.refuse_unreachable(plan)
            _executor(context, options).check()
            with writing_to_root(context.settings):
                check_before_building(plan, context, recorder, create=True)
        if fetcher.fetch(plan):
            with writing_to_root(context.settings), pinned(plan.graph, context.leases, recorder):
                # Before the pin, gc could remove a package that the plan counts as installed.
                plan = make_plan(plan.graph)
                if fetcher.has_all(plan):
                    yield PreparedInstall(plan, source, context, options, recorder, fetcher.fetched)
                    return
        plan = make_plan(source.without_unreachable())


class PreparedInstall(Struct, frozen=True):
    """A plan whose sources are all on this machine."""

    plan: Plan
    source: GraphSource
    context: Context
    options: InstallOptions
    recorder: TimelineRecorder
    fetched: Mapping[Artifact, Fetched] = {}
    is_writing: bool = True

    def execute(self) -> None:
        """Reports the plan. Except in a dry run, it then builds, checks and writes module files."""
        plan, context, options = self.plan, self.context, self.options
        report_plan(plan, self.source.requests, context, options)
        if options.dry_run:
            return
        refresh_installed(plan, context.store, context.leases, context.modules, options.explicit)
        try:
            if plan.pending:
                with self.recorder.saving(plan, context.settings.root):
                    _executor(context, options).execute(plan, self.fetched)
        finally:
            if self.is_writing:
                context.site_modules.update()
        # An environment reports this itself, because its pip list may have the requirements.
        if not options.environment and any(
            n.facts.provides_pip or (n.build and BUILD_SYSTEMS[n.build.system].takes_wheels)
            for n in plan.nodes("build", "unpack")
        ):
            from hpcstack.installer.python_requirements import unmet_requirements  # noqa: PLC0415

            for label, missing in unmet_requirements(plan.graph, context.store).items():
                options.reporter.warning(
                    f"{label} requires {', '.join(missing)}, which no dependency provides; if an "
                    "import fails, install it in an environment whose pip list has that"
                )


def pinned(graph: Graph, leases: Leases, reporter: Reporter) -> AbstractContextManager[None]:
    hashes = [node.hash for node in graph if not node.external]
    return leases.pin(hashes, lambda holder: reporter.waiting(None, str(holder)))


def _executor(context: Context, options: InstallOptions) -> "Executor":
    # Importing the builders would double the time of an install that has nothing to do.
    if options.slurm:
        from hpcstack.installer.slurm.executor import SlurmExecutor  # noqa: PLC0415

        return SlurmExecutor(context, options)
    from hpcstack.installer.executor import Executor  # noqa: PLC0415

    return Executor(context, options)
