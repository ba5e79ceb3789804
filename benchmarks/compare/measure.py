"""Runs one case on plait and its peers, turn about, and takes the medians."""
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cases import Case

OURS = "plait"
BARE = "bare-"
TIME_LIMIT = 120

# Figures by unit, the main one first. Empty if the program does not have the workload.
Readings = dict[str, float]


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


def read(command: Sequence[str]) -> Readings:
    words = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=TIME_LIMIT).stdout.split()
    return {unit: float(figure) for figure, unit in zip(words[1::2], words[2::2])}


def pinned(cpus: Sequence[int]) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cpus))]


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


def read_server(command: Sequence[str], case: Case, load: Path) -> Readings:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    client = [str(load), "paced"]
    if case.workload == "echo":
        cpus = sorted(os.sched_getaffinity(0))
        command = [*pinned(cpus[:case.procs]), *command]
        client = [*pinned(cpus[-1:]), str(load), "closed"]
    with subprocess.Popen([*command, str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            if not listens(server, port):
                return {}
            return read([*client, *map(str, (port, server.pid, case.connections, case.request_bytes, 1500))])
        finally:
            server.kill()


def measure(case: Case, programs: dict[str, Path], tools: Path, runs: int) -> Row:
    """`tools` is the folder of the load client and the bare servers."""
    commands = {who: [str(program), case.workload, str(case.procs)] for who, program in programs.items()}
    if case.workload == "echo" and case.procs == 1:
        commands |= {BARE + kind: [str(tools / "bare-echo"), kind] for kind in ("epoll", "uring", "batch")}
    samples: dict[str, list[Readings]] = {who: [] for who in commands}
    row = Row(case)
    for _ in range(runs):
        for who in list(samples):
            try:
                readings = (read_server(commands[who], case, tools / "load") if case.is_server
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
