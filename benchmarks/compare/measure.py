"""Runs one case on plait and its peers, turn about, the same number of times each."""
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from cases import Case
from clients import parse, run_client
from limits import OverLimit, memory_limit, run_within
from programs import Programs
from results import FAILED, OURS, Readings, Results, Row

# A peer that was this far behind the best is not tried at a larger size.
FAR_BEHIND = 2.5
# A case ends early once its programs have spent this many seconds each, on average, for each run that was asked for.
SECONDS_PER_RUN = 1.4
# It does not end before each has run this many times, so that a figure is a median.
LEAST_RUNS = 3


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


def check_units(readings: Readings, row: Row, who: str) -> None:
    """Every program of a row must give its main unit, and each the same units in every run."""
    expected = row.samples[who][0] if who in row.samples else [row.unit] if row.unit else []
    if missing := [unit for unit in expected if unit not in readings]:
        raise subprocess.SubprocessError(f"it gave {', '.join(readings)}, but no figure in {missing[0]}")


@dataclass(frozen=True)
class Bench:
    programs: Programs
    certificate_file: str
    setting: str
    runs: int
    time_limit: float
    mixed_seconds: float
    thorough: bool

    def read_server(self, command: Sequence[str], case: Case) -> Readings:
        """The client has a CPU to itself if the server's processors leave one."""
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        cpus = sorted(os.sched_getaffinity(0))
        with pinned(cpus[:case.procs]):
            server = subprocess.Popen([*command, str(port)], stdout=subprocess.DEVNULL)
        with server, pinned(cpus[-1:] if case.procs < len(cpus) else cpus):
            try:
                if not listens(server, port):
                    return {}
                return run_client(case, port, server.pid, self.programs.tools, self.mixed_seconds)
            finally:
                server.kill()

    def run_once(self, row: Row, who: str, command: Sequence[str]) -> Readings:
        if row.case.is_server:
            return self.read_server(command, row.case)
        with pinned(sorted(os.sched_getaffinity(0))[:row.case.cpus or row.case.procs]):
            output, row.peak_bytes[who] = run_within([*command, str(row.case.size)], self.time_limit)
        return parse(output)

    def take_sample(self, row: Row, who: str, command: Sequence[str]) -> None:
        try:
            if readings := self.run_once(row, who, command):
                check_units(readings, row, who)
                row.samples.setdefault(who, []).append(readings)
            return
        except OverLimit as limit:
            row.left_out[who] = str(limit)
        except subprocess.SubprocessError as error:
            print(f"{who} failed: {error}", file=sys.stderr)
            row.left_out[who] = FAILED
        row.samples.pop(who, None)

    def measure(self, case: Case, earlier: Results) -> Row:
        row = Row(case, self.setting, left_out={} if self.thorough else hopeless_peers(case, earlier))
        commands = self.programs.commands_for(case, self.certificate_file)
        turn = [who for who in commands if who not in row.left_out]
        start = time.monotonic()
        for run in range(1, self.runs + 1):
            for who in turn:
                self.take_sample(row, who, commands[who])
            turn = list(row.samples)
            is_time_up = time.monotonic() - start > len(turn) * self.runs * SECONDS_PER_RUN
            if is_time_up and run >= LEAST_RUNS and not self.thorough:
                break
        return row
