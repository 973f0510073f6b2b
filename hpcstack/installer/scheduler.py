"""Runs a plan's tasks in parallel. The task with the longest remaining path has priority."""

import queue
import threading
from collections.abc import Iterable

import networkx

from hpcstack.build.exec.jobserver import JobLease
from hpcstack.build.exec.process import Cancelled
from hpcstack.installer.early_staging import discard_early_stages, early_builds, stage_early
from hpcstack.installer.plan import Plan, Task
from hpcstack.installer.timeline import Timeline, last_timeline
from hpcstack.installer.worker import Worker
from hpcstack.spec.node import ALL_DEPS, HASHED_DEPS
from hpcstack.support.errors import HpcstackError, os_error

_QUICK_SECONDS = 10
# With this before a node's hash, the key stands for filling the node's stage.
_EARLY = "early:"


def run_tasks(plan: Plan, worker: Worker) -> list[HpcstackError]:
    """Returns the failures. After one, running builds finish, and only `keep_going` starts more."""
    tasks, pool = {task.node.hash: task for task in plan.pending}, worker.services.pool
    waits = task_dependencies(plan)
    history = last_timeline(worker.context.settings.root)
    seconds = {key: _estimated_seconds(task, history, pool.total) for key, task in tasks.items()}
    priority: dict[str, float] = {}
    for key in networkx.topological_sort(waits):
        after = max((priority[each] for each in waits.predecessors(key)), default=0)
        priority[key] = seconds[key] + after
    for key, needs in list(early_builds(tasks, waits)):
        tasks[_EARLY + key], priority[_EARLY + key] = tasks[key], priority[key]
        waits.add_edge(key, _EARLY + key)
        waits.add_edges_from((_EARLY + key, each) for each in needs)
    ended: queue.SimpleQueue[tuple[str, BaseException | None]] = queue.SimpleQueue()
    threads: dict[str, threading.Thread] = {}
    job_leases: dict[str, JobLease] = {}
    failures: list[HpcstackError] = []

    def work(key: str, job_lease: JobLease) -> None:
        try:
            perform = stage_early if key.startswith(_EARLY) else Worker.perform
            perform(worker, tasks[key], job_lease)
            ended.put((key, None))
        except BaseException as error:
            ended.put((key, os_error(error) if isinstance(error, OSError) else error))
        pool.wake()

    def start(keys: Iterable[str]) -> None:
        # All are queued before one of them runs, so that the most urgent gets the free slot.
        ready = [key for key in keys if not waits.out_degree(key)]
        for key in ready:
            job_leases[key] = worker.queue(tasks[key].node, priority[key], seconds.get(key, 0))
        for key in ready:
            threads[key] = threading.Thread(target=work, args=(key, job_leases[key]))
            threads[key].start()

    try:
        start(waits)
        while threads:
            if ended.empty():
                pool.tick()
                continue
            key, error = ended.get()
            threads.pop(key).join()
            if error is None:
                parents = list(waits.predecessors(key))
                waits.remove_node(key)
                start(parents)
            elif isinstance(error, HpcstackError):
                failures.append(error)
                worker.reporter.failed(tasks[key].node, error)
            elif not isinstance(error, Cancelled):
                raise error
            # The slot is free only now, when the task's dependents can compete for it.
            pool.release(job_leases.pop(key))
    finally:
        worker.services.processes.cancel()
        for thread in threads.values():
            if thread.is_alive():
                thread.join()
        discard_early_stages(worker)
    return failures


def _estimated_seconds(task: Task, history: Timeline, jobs: int) -> float:
    """Returns a rough duration, which only has to tell a long path from a short one."""
    node = task.node
    if task.action != "build" or node.source is None:
        return _QUICK_SECONDS
    stated = 0 if node.source.binary else 60 * node.facts.cpu_minutes / jobs
    return _QUICK_SECONDS + (history.estimate(node) or stated)


def task_dependencies(plan: Plan) -> "networkx.DiGraph[str]":
    """Returns a graph with an edge from each task to the tasks that must finish before it."""
    waits: networkx.DiGraph[str] = networkx.DiGraph()
    tasks = {task.node.hash: task for task in plan.pending}
    waits.add_nodes_from(tasks)
    # The closest tasks at or below each node. A task can wait for another via an installed node.
    nearest: dict[str, set[str]] = {}
    for node in (task.node for task in plan.tasks):
        # A package that is already built needs no build tools.
        is_built = node.hash not in tasks or tasks[node.hash].action == "unpack"
        edges = node.edges(HASHED_DEPS if is_built else ALL_DEPS)
        below = set[str]().union(*(nearest.get(edge.hash, ()) for edge in edges))
        if node.hash in tasks:
            waits.add_edges_from((node.hash, key) for key in below)
        nearest[node.hash] = {node.hash} if node.hash in tasks else below
    return waits
