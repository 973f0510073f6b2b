"""The CUDA-aware MPI stack, built and run on a machine with a GPU and a whole CUDA toolkit."""

from pathlib import Path

from scripts.benchmarks import mpi

SPEC = "ompi@4.1.4~binary+cuda target=x86_64 ^ucx@1.13.1+verbs~gdrcopy"


def measure(folder: Path) -> None:
    mpi.measure(folder, SPEC, "device_buffers.c")
