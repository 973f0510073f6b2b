"""Times a command, for the benchmarks in this folder."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
# Another way to start it, for a machine on which the checkout cannot set itself up.
HPCSTACK = os.environ.get("HPCSTACK_PROGRAM") or str(CHECKOUT / "scripts/hpcstack")


class Sample(NamedTuple):
    seconds: float
    cpu_seconds: float
    kilobytes: float


def run_once(command: Sequence[object], environ: Mapping[str, str], status: int = 0) -> Sample:
    words = [*map(str, command)]
    with tempfile.TemporaryFile("w+", errors="replace") as said:
        start = time.perf_counter()
        process = subprocess.Popen(words, env=environ, stdout=said, stderr=said)
        _, ended, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(ended)
        if process.returncode != status:
            said.seek(0)
            raise SystemExit(f"{said.read()[-4000:]}\n{words}: status {process.returncode}")
    return Sample(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)


def report(label: str, samples: Sequence[Sample]) -> float:
    """Prints medians, and returns the seconds. CPU time still tells on a busy machine."""
    wall, cpu, memory = map(statistics.median, zip(*samples, strict=True))
    print(f"{label:46} {wall:9.3f} s   CPU {cpu:9.3f} s   {memory / 1024:5.0f} MB", flush=True)
    return wall


def timed(
    label: str,
    command: Sequence[object],
    environ: Mapping[str, str],
    runs: int,
    status: int = 0,
    *,
    warm_up: bool = True,
) -> float:
    samples = [run_once(command, environ, status) for _ in range(runs + warm_up)]
    return report(label, samples[warm_up:])
