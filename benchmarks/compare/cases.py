"""Turns the workloads that the user named into the list of cases to measure."""
import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

USUAL_SHAPES = {"echo": ["1:64", "64:64", "1000:64", "64:16384"], "crowded": ["16:64"],
                "tls-echo": ["64:64", "1000:64", "64:16384"], "http": ["64", "1000"], "kv": ["50:1", "50:16"]}
# What the numbers of a shape are.
SHAPE_FIELDS = {"http": ["connections"], "kv": ["connections", "depth"]}
# The workloads that a sample serves, and not plait-workloads.
SAMPLES = ["http", "kv"]


@dataclass(frozen=True)
class Case:
    """One workload at one size, on one number of processors."""

    workload: str
    procs: int
    size: int = 0
    connections: int = 0
    request_bytes: int = 0
    depth: int = 0

    @property
    def is_server(self) -> bool:
        return self.connections > 0

    @property
    def label(self) -> str:
        if self.request_bytes:
            return f"{self.workload} {self.connections:,} × {self.request_bytes:,} B"
        if self.is_server:
            return f"{self.workload} {self.connections:,}" + (f" × {self.depth:,} deep" if self.depth else "")
        return f"{self.workload} {self.size:,}"


def usual_sizes(program: Path) -> dict[str, int]:
    """Every workload that plait has, with its usual N."""
    listing = subprocess.run([program, "--list"], check=True, stdout=subprocess.PIPE, text=True).stdout
    return {name: int(size) for name, size, *_ in map(str.split, listing.splitlines())} | dict.fromkeys(SAMPLES, 0)


def server_cases(workload: str, shape: str, procs: Sequence[int]) -> Iterator[Case]:
    fields = SHAPE_FIELDS.get(workload, ["connections", "request_bytes"])
    numbers = shape.split(":")
    if len(numbers) != len(fields) or not all(number.isdecimal() and int(number) > 0 for number in numbers):
        raise ValueError(f"write {workload}:{':'.join(fields).upper()}, not {workload}:{shape}")
    if workload.endswith("echo"):
        # Its client never sleeps, so it wants a CPU to itself.
        procs = [count for count in procs if count < len(os.sched_getaffinity(0))] or [min(procs)]
    for count in procs:
        yield Case(workload, count, **dict(zip(fields, map(int, numbers))))


def expand(names: Sequence[str], usual: dict[str, int], procs: Sequence[int], sizes: Sequence[int],
           scales: Sequence[float]) -> list[Case]:
    """With no names, every workload. `sizes`, if there are any, replace the scaled usual size."""
    cases: list[Case] = []
    for name in names or list(usual):
        workload, _, shape = name.partition(":")
        if workload not in usual:
            raise ValueError(f"no workload is called {workload}; choose from {', '.join(usual)}")
        if workload in USUAL_SHAPES:
            for each in [shape] if shape else USUAL_SHAPES[workload]:
                cases += server_cases(workload, each, procs)
        elif shape:
            raise ValueError(f"{workload} takes its size from --size or --scale, not after a colon")
        else:
            chosen = sizes or [max(1, round(usual[workload] * scale)) for scale in scales]
            cases += [Case(workload, count, size) for size in chosen for count in procs]
    return list(dict.fromkeys(cases))
