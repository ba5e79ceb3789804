"""Runs one case on plait and its peers, turn about, spending the time on those that could come first."""
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from cases import SAMPLES, Case
from clients import parse, run_client
from limits import OverLimit, memory_limit, run_within
from results import BARE, FAILED, OURS, Readings, Results, Row

# A peer is run again while its figure is within this factor of the best peer's. Servers' figures lie closer together.
WITHIN_REACH, SERVER_WITHIN_REACH = 1.5, 1.25
# A peer that was this far behind the best is not tried at a larger size.
FAR_BEHIND = 2.5
# The seconds that each program may spend on a case, for each run that was asked for.
SECONDS_PER_RUN = 0.7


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


def is_contender(row: Row, who: str) -> bool:
    best = row.best(bare=who.startswith(BARE))
    reach = SERVER_WITHIN_REACH if row.case.is_server else WITHIN_REACH
    return OURS in who or best is None or row.figures[who] <= reach * row.figures[best]


def hopeless_peers(case: Case, earlier: Results) -> dict[str, str]:
    """Those that the usual size shows to be not worth running at this larger one, each with the reason."""
    usual = earlier.get(replace(case, size=case.usual_size))
    if usual is None or case.size <= case.usual_size or not (best := usual.best()):
        return {}
    reasons: dict[str, str] = {}
    for who in usual.samples.keys() - {OURS}:
        if (needed := usual.peak_bytes[who] * case.size / case.usual_size) > memory_limit():
            reasons[who] = f"would need {needed / 1e9:.0f} GB"
        elif usual.figures[who] > FAR_BEHIND * usual.figures[best]:
            reasons[who] = "far behind the best peer at the usual size"
    return reasons


@dataclass(frozen=True)
class Bench:
    programs: dict[str, Path]
    tools: Path  # The folder of the load client and the bare servers. The samples' folder is beside it.
    setting: str
    runs: int
    time_limit: float
    thorough: bool

    def run_once(self, row: Row, who: str, command: Sequence[str]) -> Readings:
        if row.case.is_server:
            return read_server(command, row.case, self.tools)
        with pinned(sorted(os.sched_getaffinity(0))[:row.case.cpus or None]):
            output, row.peak_bytes[who] = run_within([*command, str(row.case.size)], self.time_limit)
        return parse(output)

    def take_sample(self, row: Row, who: str, command: Sequence[str]) -> None:
        try:
            if readings := self.run_once(row, who, command):
                row.samples.setdefault(who, []).append(readings)
            return
        except OverLimit as limit:
            row.left_out[who] = str(limit)
        except subprocess.SubprocessError as error:
            print(f"{who} failed: {error}", file=sys.stderr)
            row.left_out[who] = FAILED
        row.samples.pop(who, None)

    def deserves_more(self, row: Row, who: str, seconds_spent: float) -> bool:
        allowance = self.runs * SECONDS_PER_RUN * (2 if who == OURS or row.case.is_server else 1)
        return who in row.samples and (self.thorough or is_contender(row, who) and seconds_spent < allowance)

    def measure(self, case: Case, earlier: Results) -> Row:
        row = Row(case, self.setting, left_out={} if self.thorough else hopeless_peers(case, earlier))
        commands = commands_for(case, self.programs, self.tools)
        spent = {who: 0.0 for who in commands if who not in row.left_out}
        turn = list(spent)
        for _ in range(self.runs):
            for who in turn:
                start = time.monotonic()
                self.take_sample(row, who, commands[who])
                spent[who] += time.monotonic() - start
            turn = [who for who in spent if self.deserves_more(row, who, spent[who])]
        return row
