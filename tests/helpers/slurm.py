"""A real Slurm with two nodes on loopback, for the user who starts it.

By hand, `python -m tests.helpers.slurm DIR` prints its SLURM_CONF and stays up until interrupted.
"""

import contextlib
import ipaddress
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from tests.helpers.programs import missing

NODES = ("n1", "n2")
CONFIGURATION = """\
ClusterName=toys
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmdLogFile={folder}/%n.log
TmpFS={folder}/%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
ReturnToService=2
MessageTimeout=60
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
NodeName=DEFAULT CPUs=2 RealMemory=8000
NodeName=n1 NodeHostname={host} NodeAddr={address} Port={ports[1]}
NodeName=n2 NodeHostname={host} NodeAddr={address} Port={ports[2]}
PartitionName=main Nodes=n1,n2 Default=YES
PartitionName=short Nodes=n1,n2 MaxTime=10 MaxCPUsPerNode=1 MaxMemPerNode=3000
"""


def _program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or missing(name)


def _free_ports(address, count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((address, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class Slurm:
    """Use it in a `with`. `folder` holds sockets, so its path must be short."""

    def __init__(self, folder):
        self.folder, self._daemons = Path(folder).absolute(), []
        self.environ = {"SLURM_CONF": str(self.folder / "slurm.conf")}

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *exception):
        try:
            self.clear()
        finally:
            self._stop()

    def __call__(self, *command, check=True):
        """What one of Slurm's commands prints."""
        environ = {"PATH": os.environ["PATH"]} | self.environ
        done = subprocess.run(command, env=environ, capture_output=True, text=True, timeout=120)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def clear(self):
        """Ends every job."""
        if numbers := self("squeue", "--noheader", "--format=%A").split():
            self("scancel", *numbers, check=False)
            self._await(lambda: not self("squeue", "--noheader"))

    def await_idle(self):
        states = ["sinfo", "--noheader", "--Node", "--partition=main", "--format=%T"]
        self._await(lambda: self(*states, check=False).split() == ["idle"] * len(NODES))

    def _start(self):
        munged, controller, node = map(_program, ("munged", "slurmctld", "slurmd"))
        _program("sbatch")
        folder, host = self.folder, socket.gethostname().partition(".")[0]
        # Slurm's daemons listen either everywhere, or at the address of the host's name.
        address = socket.gethostbyname(socket.gethostname())
        if not ipaddress.ip_address(address).is_loopback:
            missing("a host name that resolves to loopback")
        for name in ("state", *NODES):
            (folder / name).mkdir(parents=True, exist_ok=True)
        folder.chmod(0o755)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        user, ports = pwd.getpwuid(os.getuid()).pw_name, _free_ports(address, 3)
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(folder=folder, host=host, address=address, user=user, ports=ports)
        )
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self._spawn("munged", munged, "--foreground", f"--socket={folder}/munge.socket", *files)
        self._await((folder / "munge.socket").exists)
        self._spawn("slurmctld", controller, "-D", "-c")
        self._await(lambda: "UP" in self("scontrol", "ping", check=False))
        for name in NODES:
            self._spawn(f"slurmd-{name}", node, "-D", "-c", "-N", name)
        self.await_idle()

    def _spawn(self, name, *command):
        with (self.folder / f"{name}.out").open("w") as log:
            daemon = subprocess.Popen(
                command,
                env=os.environ | self.environ,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._daemons.append(daemon)

    def _await(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            if time.monotonic() > deadline or any(d.poll() is not None for d in self._daemons):
                logs = (f"{p.name}:\n{p.read_text()[-2000:]}" for p in self.folder.glob("*.out"))
                raise RuntimeError("\n".join(["Slurm did not get there", *logs]))
            time.sleep(0.1)

    def _stop(self):
        for daemon in reversed(self._daemons):
            daemon.kill()
            daemon.wait()
        self._daemons.clear()
        (self.folder / "munge.socket").unlink(missing_ok=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), Slurm(sys.argv[1]) as slurm:
        sys.stdout.write(f"export SLURM_CONF={slurm.environ['SLURM_CONF']}\n")
        sys.stdout.flush()
        signal.pause()
