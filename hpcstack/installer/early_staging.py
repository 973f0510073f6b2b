"""Chooses the builds whose stages are filled early, and fills them under their leases."""

import contextlib
from collections.abc import Iterator, Mapping

import networkx

from hpcstack.build.builder import Builder
from hpcstack.build.early_stages import early_script
from hpcstack.build.environment import BuildContext
from hpcstack.build.exec.jobserver import JobLease
from hpcstack.build.stage import Stage
from hpcstack.installer.plan import Task
from hpcstack.installer.worker import Worker
from hpcstack.store.lease import Lease


def early_builds(
    tasks: Mapping[str, Task], waits: "networkx.DiGraph[str]"
) -> Iterator[tuple[str, set[str]]]:
    """Yields each build that can be staged while its last dependencies are being built.

    With it come the tasks that must finish first.
    """
    for key, task in tasks.items():
        node = task.node
        if task.action != "build" or task.is_repair or task.if_changed or node.developed_in:
            continue
        below = set(waits.successors(key))
        needs = {each for child in below for each in waits.successors(child)}
        if early_script(node):
            needs |= below - {edge.hash for edge in node.dependencies if edge.types == ("link",)}
        if below - needs:
            yield key, needs


def stage_early(worker: Worker, task: Task, job_lease: JobLease) -> None:
    node, services = task.node, worker.services
    services.pool.wait(job_lease)
    worker.raise_if_stopping()
    with _if_free(worker.context.leases.named(node.slug)) as lease:
        if lease:
            stage = Stage(worker.stages / node.slug)
            context = BuildContext(worker.context.store, worker.graph, node, stage)
            Builder(context, services, job_lease, lambda _: None, lease.confirm, ()).stage_early()


def discard_early_stages(worker: Worker) -> None:
    """Removes the stages of the packages that the install did not build after all."""
    early = worker.services.early_stages
    for slug in list(early.waiting):
        with _if_free(worker.context.leases.named(slug)) as lease:
            if lease:
                early.discard(slug)


@contextlib.contextmanager
def _if_free(lease: Lease) -> Iterator[Lease | None]:
    try:
        yield None if lease.try_acquire() else lease
    finally:
        lease.release()
