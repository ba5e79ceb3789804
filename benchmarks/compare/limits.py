"""Runs a program within limits of time and memory."""
import os
import select
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

MOST_OUTPUT = 65536


class OverLimit(Exception):
    """Says which limit."""


def memory_limit() -> int:
    """Half of what the machine, or its container, has."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for file in map(Path, ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]):
        if file.exists() and (text := file.read_text().strip()).isdecimal():
            total = min(total, int(text))
    return total // 2


def resident_bytes(process: int) -> int:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def run_within(command: Sequence[str], seconds: float) -> tuple[str, int]:
    """Gives the program's output, and its peak memory in bytes."""
    deadline, most = time.monotonic() + seconds, memory_limit()
    output = b""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as program:
        assert program.stdout
        try:
            while True:
                if select.select([program.stdout], [], [], 0.5)[0]:
                    if not (more := os.read(program.stdout.fileno(), MOST_OUTPUT)):
                        break
                    output += more
                if len(output) > MOST_OUTPUT:
                    raise OverLimit("stopped for printing too much")
                if time.monotonic() > deadline:
                    raise OverLimit(f"stopped after {seconds:g} s")
                if resident_bytes(program.pid) > most:
                    raise OverLimit(f"stopped at {most / 1e9:.0f} GB")
        except BaseException:
            program.kill()
            raise
        _, status, usage = os.wait4(program.pid, 0)
        program.returncode = os.waitstatus_to_exitcode(status)
    if program.returncode != 0:
        raise subprocess.CalledProcessError(program.returncode, command)
    return output.decode(errors="replace"), usage.ru_maxrss * 1024
