"""Runs a build under bubblewrap: no network, and writes only to its stage and its prefix."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from hpcstack.build.exec.syscall_filter import filter_program, needs_filter
from hpcstack.host.programs import SYSTEM_PATH
from hpcstack.support.errors import HpcstackError
from hpcstack.support.files import write_atomically

_PRIVATE = ("/tmp", "/dev/shm")
_DENIALS = {
    "Read-only file system": "lets a build write only to its stage and its prefix, "
    "and a check only to its stage",
    "Connection refused|Network is unreachable|resolve host|name resolution|Failed to connect"
    "|Name or service not known": "gives a build no network, not even this host's loopback",
}


@dataclass(frozen=True, slots=True)
class Sandbox:
    """The bubblewrap program. If it is wanted but cannot be used, `obstacle` says why."""

    program: str = ""
    obstacle: str = ""

    @classmethod
    def choose(cls, mode: str) -> "Sandbox":
        if mode == "off":
            return cls()
        program = shutil.which("bwrap") or shutil.which("bwrap", path=SYSTEM_PATH)
        obstacle = cls(program)._obstacle() if program else "bubblewrap (bwrap) is not installed"
        if obstacle and mode == "required":
            raise HpcstackError(
                f"the settings require a sandbox, but {obstacle}",
                hint='install bubblewrap and allow user namespaces, or set sandbox = "auto"',
                code="cannot-build-here",
            )
        return cls("" if obstacle else program or "", obstacle)

    def _obstacle(self) -> str:
        command = [*self.command([], []), "/bin/sh", "-c", ":"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd="/")
        return f"bubblewrap does not work here ({done.stderr.strip()})" if done.returncode else ""

    def explain_denials(self, output: str) -> list[str]:
        """Describes each limit of the sandbox that a failed command's output points to."""
        return [
            f'sandbox: it {limit}; sandbox = "off" in the settings removes this limit'
            for sign, limit in _DENIALS.items()
            if self.program and re.search(sign, output)
        ]

    def command(
        self, writable: Iterable[Path], readable: Iterable[Path], *, hardware: bool = False
    ) -> list[str]:
        """Returns the words to put before a command. `hardware` keeps devices and the network.

        The first writable folder must be the stage.
        """
        if not self.program:
            return []
        words = [self.program, "--die-with-parent", "--unshare-pid", "--unshare-ipc"]
        words += ["--ro-bind", "/", "/"]
        words += ["--dev-bind", "/dev", "/dev"] if hardware else ["--dev", "/dev", "--unshare-net"]
        words += ["--proc", "/proc"]
        paths = {form for each in readable for form in (str(each), os.path.realpath(each))}
        for private in _PRIVATE:
            words += ["--tmpfs", private]
            # The build may need paths inside a private folder, such as a root in /tmp.
            start = f"{private}/"
            inside = (each.removeprefix(start) for each in paths if each.startswith(start))
            for top in sorted({start + each.partition("/")[0] for each in inside}):
                words += ["--ro-bind-try", top, top]
        folders = [Path(os.path.realpath(each)) for each in writable]
        # Some build scripts look for a .git folder by themselves, in every folder above them.
        for parent in sorted({parent for folder in folders for parent in folder.parents}):
            if str(parent) not in _PRIVATE and os.path.isdir(parent / ".git"):
                words += ["--tmpfs", os.path.realpath(parent / ".git")]
        for folder in map(str, folders):
            words += ["--bind", folder, folder]
        if not needs_filter(folders):
            return [*words, "--"]
        write_atomically(program := folders[0] / "seccomp.bpf", filter_program())
        return ["/bin/sh", "-c", 'exec "$@" 9<"$0"', str(program), *words, "--seccomp", "9", "--"]
