"""Runs one node's steps and checks, in its sandbox and into its log."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hpcstack.build.environment import BuildContext
from hpcstack.build.log import BuildFailure, Log
from hpcstack.build.process import Processes
from hpcstack.build.sandbox import Sandbox
from hpcstack.host.detect import lacking
from hpcstack.host.profile import this_profile
from hpcstack.host.targets import runs_on
from hpcstack.spec.steps import Check
from hpcstack.store.receipt import CheckResult


@dataclass(frozen=True)
class Runner:
    """`sealed` keeps commands from writing to the prefix, once that is installed."""

    context: BuildContext
    log: Log
    sandbox: Sandbox
    processes: Processes
    sealed: bool = False

    def run(
        self,
        what: str,
        command: Sequence[str],
        folder: Path,
        environ: Mapping[str, str],
        *,
        inherit: Sequence[int] = (),
        timeout: float | None = None,
        hardware: bool = False,
    ) -> int:
        """Returns where in the log its output starts. Raises BuildFailure."""
        context, start = self.context, self.log.end
        writable = [context.stage.folder, *[context.prefix] * (not self.sealed)]
        readable = [*writable, *map(context.layout.prefix, context.graph)]
        readable += [Path(each) for node in context.graph for each in node.programs.values()]
        jail = self.sandbox.command(writable, readable, hardware=hardware)
        try:
            status = self.processes.run(
                [*jail, *command], folder, environ, self.log.file, inherit=inherit, timeout=timeout
            )
            problem = f"{what} {_ending(status)}" if status else ""
        except subprocess.TimeoutExpired:
            problem = f"{what} did not end within {timeout} seconds"
        if problem:
            raise self.failure(problem, start, folder)
        return start

    def failure(self, problem: str, start: int, folder: Path) -> BuildFailure:
        failure = self.log.failure(problem, start, folder, self.context.stage / "failed-step.log")
        failure.details[-1:-1] = self.sandbox.objections("\n".join(failure.details))
        return failure

    def checks(self, jobs: int = 1) -> tuple[CheckResult, ...]:
        node = self.context.node
        environ = (
            self.context.environment(jobs, checking=True) if any(c.run for c in node.checks) else {}
        )
        results = []
        for check in node.checks:
            try:
                results.append(self._check(check, environ))
            except BuildFailure as failure:
                failure.check = check.label
                raise
        return tuple(results)

    def _check(self, check: Check, environ: Mapping[str, str]) -> CheckResult:
        context, profile, what = self.context, this_profile(), f"the check '{check.label}'"
        if missing := lacking(context.prefix, check.files):
            raise BuildFailure(
                context.node, f"it did not install {', '.join(missing)}", self.log.path
            )
        needs = check.needs if check.needs and check.needs not in profile.features else ""
        if check.run and not runs_on(context.node.target, profile.cpu):
            needs = f"{context.node.target} CPU"
        if needs:
            self.log.say(f"not checked, with no {needs} here: {check.label}")
            return CheckResult(check.label, "not checked", needs)
        if check.run:
            self.log.say(f"check: {check.name}\n{check.run}")
            folder = context.stage.lay_out("check", context.node.files)
            command = ("sh", "-ec", check.run)
            start = self.run(
                what, command, folder, environ, timeout=check.timeout, hardware=bool(check.needs)
            )
            if problem := _mismatch(check, self.log.since(start)):
                raise self.failure(f"{what} {problem}", start, folder)
        return CheckResult(check.label, "passed")


def _ending(status: int) -> str:
    """Shells and bubblewrap report a signal as 128 and its number."""
    if status < 0 or 129 < status < 160:
        return f"was killed by signal {abs(status) % 128}"
    return f"exited with status {status}"


def _mismatch(check: Check, output: str) -> str:
    for pattern in check.reject:
        if found := re.search(pattern, output, re.MULTILINE):
            return f"printed '{found[0][:200]}'"
    unmet = (each for each in check.expect if not re.search(each, output, re.MULTILINE))
    return next((f"printed nothing that matches '{each}'" for each in unmet), "")
