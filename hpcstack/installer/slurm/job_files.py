"""A job's files in ROOT/slurm. They are named after the job, so it can be found in the queue."""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any, get_type_hints

import msgspec
from msgspec import Struct

from hpcstack.installer.plan import Task
from hpcstack.settings import Settings
from hpcstack.spec.node import Node
from hpcstack.spec.source import Artifact, Origin
from hpcstack.support.json_records import Value

FORMAT = 1
# This lease is held from reading the queue until the missing jobs have been submitted.
LEASE = "slurm"

# A job does not resolve or download anything, and some of these settings contain credentials.
_OMITTED_SETTINGS = "caches compiler externals flags mirrors origins packages providers repos slurm"


class Download(Value, frozen=True):
    artifact: Artifact
    path: str
    origin: Origin


class JobHeader(Value, frozen=True):
    """The part of a job file that other commands read.

    `after` maps hashes to the names of the jobs to wait for. gc spares the hashes in `keeps`.
    """

    format: int
    cluster: str
    user: int
    hash: str
    after: dict[str, str]
    keeps: tuple[str, ...]


class Job(JobHeader, frozen=True):
    """A job file. `nodes` are the task's dependencies, and `needs` must be installed first."""

    task: Task
    nodes: tuple[Node, ...]
    needs: tuple[str, ...]
    downloads: tuple[Download, ...]
    settings: dict[str, Any]
    platform: str
    is_root: bool
    explicit: bool


class JobFiles(Struct, frozen=True):
    """The paths of one job's files. `path` is the job file itself."""

    path: Path

    @classmethod
    def new(cls, root: Path, node: Node) -> "JobFiles":
        return cls(folder_of(root) / f"{node.slug}.{os.urandom(4).hex()}.json")

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def events(self) -> Path:
        return self.path.with_suffix(".events")

    @property
    def output(self) -> Path:
        return self.path.with_suffix(".out")

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.output, self.events, self.path

    def remove(self) -> None:
        for path in self.paths:
            with contextlib.suppress(OSError):
                path.unlink()


def folder_of(root: Path) -> Path:
    return root / "slurm"


def stored_settings(settings: Settings) -> dict[str, Any]:
    names = {field.name for field in dataclasses.fields(settings)} - {*_OMITTED_SETTINGS.split()}
    return {name: msgspec.to_builtins(getattr(settings, name), enc_hook=str) for name in names}


def settings_of(job: Job) -> Settings:
    values = {
        name: msgspec.convert(job.settings[name], kind, dec_hook=lambda kind, text: kind(text))
        for name, kind in get_type_hints(Settings).items()
        if name in job.settings
    }
    return Settings(**values)
