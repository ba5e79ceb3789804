"""Runs one case on plait and its peers, turn about, and takes the medians."""
import os
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cases import SAMPLES, Case
from clients import Readings, read, run_client

OURS = "plait"
BARE = "bare-"


@dataclass
class Row:
    case: Case
    readings: dict[str, Readings] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)

    @property
    def unit(self) -> str:
        return next((unit for readings in self.readings.values() for unit in readings), "")

    @property
    def figures(self) -> dict[str, float]:
        return {who: readings[self.unit] for who, readings in self.readings.items()}

    @property
    def lead(self) -> float | None:
        """The best peer's figure divided by plait's."""
        peers = [figure for who, figure in self.figures.items() if who != OURS and not who.startswith(BARE)]
        return min(peers) / self.figures[OURS] if peers and self.figures.get(OURS) else None


@contextmanager
def pinned(cpus: Sequence[int]) -> Iterator[None]:
    """Confines the programs that are started meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def listens(server: subprocess.Popen[bytes], port: int) -> bool:
    """Waits until the server accepts connections. False if it ended, saying that it does not have the workload."""
    deadline = time.monotonic() + 10
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return True
        if time.monotonic() > deadline:
            raise subprocess.TimeoutExpired(server.args, 10)
        time.sleep(0.01)
    if server.returncode != 0:
        raise subprocess.CalledProcessError(server.returncode, server.args)
    return False


def read_server(command: Sequence[str], case: Case, tools: Path) -> Readings:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    cpus = sorted(os.sched_getaffinity(0))
    apart = case.workload != "crowded" and case.procs < len(cpus)
    with pinned(cpus[:case.procs] if apart else cpus):
        server = subprocess.Popen([*command, str(port)], stdout=subprocess.DEVNULL)
    with server, pinned(cpus[-1:] if apart else cpus):
        try:
            return run_client(case, port, server.pid, tools) if listens(server, port) else {}
        finally:
            server.kill()


def certificate(tools: Path) -> Path:
    """A throw-away certificate and its key, in one file."""
    file = tools / "certificate.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost",
                    "-keyout", file, "-out", file], check=True, capture_output=True)
    return file


def commands_for(case: Case, programs: dict[str, Path], tools: Path) -> dict[str, list[str]]:
    """How to start each program, but for the last argument: the size, or a server's port."""
    commands = {who: [str(program), case.workload, str(case.procs)] for who, program in programs.items()}
    if case.workload == "echo" and case.procs == 1:
        commands |= {BARE + kind: [str(tools / "bare-echo"), kind] for kind in ("epoll", "uring", "batch")}
    if case.workload in SAMPLES:
        commands[OURS] = ["env", f"PLAIT_PROCS={case.procs}", str(tools.parent / "samples" / case.workload), "--port"]
    if case.workload == "http" and "boost" in programs:
        commands["beast"] = commands.pop("boost")
        commands["beast-on-plait"] = [str(programs["boost"]), "http-on-plait", str(case.procs)]
        if case.procs > 1:
            commands["beast-each"] = [str(programs["boost"]), "http-per-thread", str(case.procs)]
    if case.workload == "kv" and (redis := shutil.which("redis-server")):
        commands["redis"] = [redis, "--bind", "127.0.0.1", "--save", "", "--port"]
    if case.workload == "tls-echo":
        setting = f"CERTIFICATE={certificate(tools)}"
        commands = {who: ["env", setting, *command] for who, command in commands.items()}
    return commands


def measure(case: Case, programs: dict[str, Path], tools: Path, runs: int) -> Row:
    """`tools` is the folder of the load client and the bare servers. The samples' folder is beside it."""
    commands = commands_for(case, programs, tools)
    samples: dict[str, list[Readings]] = {who: [] for who in commands}
    row = Row(case)
    for _ in range(runs):
        for who in list(samples):
            try:
                readings = (read_server(commands[who], case, tools) if case.is_server
                            else read([*commands[who], str(case.size)]))
            except subprocess.SubprocessError as error:
                print(f"{who} failed: {error}", file=sys.stderr)
                row.failed.append(who)
                readings = {}
            if readings:
                samples[who].append(readings)
            else:
                del samples[who]
    for who, taken in samples.items():
        row.readings[who] = {unit: statistics.median(each[unit] for each in taken) for unit in taken[0]}
    return row
