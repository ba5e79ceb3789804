"""The clients that load a server. Each takes the case, the port and the server's process id, and gives the readings."""
import csv
import math
import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cases import Case
from peers import has_no_figure
from results import Readings
from shapes import shape_of

TIME_LIMIT = 120
# What a further processor adds to a `mixed` shape's rate: 2 processors get 1.6 times, as they may also run the client.
LOAD_PER_FURTHER_PROCESSOR = 0.6


def output_of(command: Sequence[object]) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True,
                          timeout=TIME_LIMIT).stdout


def parse(output: str) -> Readings:
    """A program prints WORKLOAD FIGURE UNIT, perhaps with further figures and units, or else WORKLOAD n/a."""
    if has_no_figure(output):
        return {}
    words = output.split()
    with suppress(ValueError):
        readings = {unit: float(figure) for figure, unit in zip(words[1::2], words[2::2], strict=True)}
        if readings and 0 <= float(words[1]) < math.inf:
            return readings
    raise subprocess.SubprocessError(f"it printed {output[:200]!r}, in place of WORKLOAD FIGURE UNIT")


def cpu_nanoseconds(process: int) -> int:
    """Of all its threads, living or not. The clock's number is what clock_getcpuclockid(3) gives on Linux."""
    return time.clock_gettime_ns(~process << 3 | 2)


def run_wrk(case: Case, port: int, server: int) -> Readings:
    before = cpu_nanoseconds(server)
    report = output_of(["wrk", "--threads", 1, "--connections", case.connections, "--duration", "1s",
                        f"http://127.0.0.1:{port}/"])
    cpu = cpu_nanoseconds(server) - before
    found = re.search(r"([1-9]\d*) requests in.*Requests/sec: *([\d.]+)", report, re.DOTALL)
    if not found or "Socket errors" in report or "Non-2xx" in report:
        raise subprocess.SubprocessError(f"wrk says: {report}")
    return {"cpu-ns/request": cpu / int(found[1]), "requests/s": float(found[2])}


def run_redis_benchmark(case: Case, port: int, server: int) -> Readings:
    each = 20_000 * min(case.depth, 8)
    before = cpu_nanoseconds(server)
    report = output_of(["redis-benchmark", "-p", port, "-t", "ping,set,get,incr", "-c", case.connections,
                        "-P", case.depth, "-n", each, "-r", 10_000, "--csv"])
    cpu = cpu_nanoseconds(server) - before
    rates = [float(row["rps"]) for row in csv.DictReader(report.splitlines())]
    return {"cpu-ns/request": cpu / each / len(rates), "requests/s": len(rates) / sum(1 / rate for rate in rates)}


def run_mixed_load(case: Case, port: int, tools: Path, seconds: float) -> Readings:
    shape, is_open = shape_of(case.workload, case.shape), case.workload == "mixed"
    if is_open:
        shape = shape._replace(load=round(shape.load * (1 + LOAD_PER_FURTHER_PROCESSOR * (case.procs - 1))))
    return parse(output_of([tools / "mixed-load", "open" if is_open else "closed", "tls" if case.uses_tls else "tcp",
                            port, round(seconds * 1000), *shape]))


def run_client(case: Case, port: int, server: int, tools: Path, mixed_seconds: float) -> Readings:
    if case.shape:
        return run_mixed_load(case, port, tools, mixed_seconds)
    if case.workload == "http":
        return run_wrk(case, port, server)
    if case.workload == "kv":
        return run_redis_benchmark(case, port, server)
    mode = {"echo": "closed", "tls-echo": "tls", "crowded": "paced"}[case.workload]
    milliseconds = 1500 if mode == "paced" else 500
    return parse(output_of([tools / "load", mode, port, server, case.connections, case.request_bytes, milliseconds]))
