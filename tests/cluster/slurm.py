"""A Slurm cluster of two nodes on this machine's loopback, with all its state in one folder."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

PATH = os.environ["PATH"] + ":/usr/sbin"
PROGRAMS = ["munged", "slurmctld", "slurmd", "srun", "sinfo"]
NODES = ["node0", "node1"]
SECONDS_TO_START = 60

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
TmpFS={folder}/%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
NodeName=node0 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=4
NodeName=node1 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""


def why_unavailable():
    missing = [name for name in PROGRAMS if not shutil.which(name, path=PATH)]
    if missing:
        return f"Slurm is not installed: there is no {missing[0]}"
    return None if os.geteuid() == 0 else "slurmd starts jobs only as root"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def stop(daemon):
    daemon.terminate()
    try:
        daemon.wait(10)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()


@contextlib.contextmanager
def cluster():
    """Yields the variables that lead Slurm's commands to it."""
    with contextlib.ExitStack() as stack:
        # A socket's path may have only 108 bytes, which pytest's folders would pass.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        variables = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": PATH}
        host = socket.gethostname().split(".")[0]
        Path(variables["SLURM_CONF"]).write_text(
            CONFIGURATION.format(
                folder=folder, host=host, user=getpass.getuser(), ports=free_ports(3)
            )
        )
        key = folder / "munge.key"
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        log = stack.enter_context(open(folder / "log", "w"))
        options = {"env": os.environ | variables, "cwd": folder}

        def start(*command):
            stack.callback(stop, subprocess.Popen(command, stdout=log, stderr=log, **options))

        def wait_until(is_ready):
            deadline = time.monotonic() + SECONDS_TO_START
            while not is_ready():
                assert time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.2)

        def are_nodes_idle():
            states = subprocess.run(["sinfo", "-hNo", "%t"], capture_output=True, **options)
            return states.stdout.split() == [b"idle"] * len(NODES)

        folder.chmod(0o755)  # munged wants its socket within every client's reach.
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        for node in NODES:
            (folder / node).mkdir()
            start("slurmd", "-D", "-N", node)
        wait_until(are_nodes_idle)
        yield variables
