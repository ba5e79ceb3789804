"""Turns the groups and workloads that the user named into the list of cases to measure."""
import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shapes import NAMED, VARIANTS, shape_of

USUAL_SHAPES = {"echo": [f"{connections}:{size}" for size in (64, 1024, 16384) for connections in (1, 64, 1000)],
                "crowded": ["16:64"], "tls-echo": ["64:64", "1000:64", "64:16384"], "http": ["64", "1000"],
                "kv": ["50:1", "50:16"]}
# What the numbers of a shape are.
SHAPE_FIELDS = {"http": ["connections"], "kv": ["connections", "depth"]}
# The workloads that a sample serves, and not plait-workloads.
SAMPLES = ["http", "kv"]
# The workloads whose N is a duration, with the values that are all usual.
SWEEPS = {"marked-calls": [20, 200, 1000]} | {f"pipeline-{stages}": [50, 100, 300, 1000, 5000, 20_000]
                                              for stages in (2, 3, 4)}
SWEEP_UNITS = {"pipeline": "ns", "marked": "µs"}

# Every other workload belongs to the group "wide".
MEMBERS = {
    "core": "spawn yield submit sleepers parked pingpong fanin many-to-many rendezvous select mutex strand".split(),
    "fork-join": "fib fib-calls lopsided wide-tree skynet queens fib-spawns skynet-spawns for_even for_uneven "
                 "for_tiny".split(),
    "pool": "pool-submit pool-submitters pool-round-trip pool-jobs pool-loops".split(),
    "fairness": "hog hog-work bursts stall crowded fan-out fan-out-hog blockers blockers-unmarked marked-calls jobs "
                "locked-jobs loops".split(),
    "mixed": ["mixed"],
    "saturated": ["saturated"],
    "pipelines": "pipeline-2 pipeline-3 pipeline-4".split(),
    "kernel": "file accept bulk udp idle".split(),
    "echo": ["echo"],
    "servers": "tls-echo http kv".split(),
}
# What the groups "sizes" and "oversubscribed" run again in another way.
VARIED = ("spawn fib skynet skynet-spawns yield submit sleepers parked pingpong fanin mutex file hog bursts "
          "stall").split()
# These groups mostly compute, wait or call the kernel, so a second allocator would only double their time.
SELDOM_ALLOCATING = ["fairness", "mixed", "saturated", "echo"]
GROUPS = {
    "core": "Where the runtime is the cost",
    "fork-join": "Trees and parallel loops",
    "pool": "Thread pools",
    "fairness": "Beside tasks that loop or block",
    "mixed": "Short requests among long ones",
    "saturated": "The same server at saturation",
    "pipelines": "Pipelines whose messages carry work",
    "wide": "Other operations and shapes",
    "kernel": "Where the kernel is the cost",
    "echo": "Echo",
    "servers": "Other servers",
    "sizes": "At other sizes",
    "oversubscribed": "More processors than CPUs",
}


@dataclass(frozen=True)
class Case:
    """One workload at one size, on one number of processors."""

    workload: str
    procs: int
    size: int = 0
    usual_size: int = 0
    cpus: int = 0  # How many it is confined to, if that is fewer than its processors.
    connections: int = 0
    request_bytes: int = 0
    depth: int = 0
    shape: str = ""  # Of `mixed` and `saturated`, as is the variant.
    variant: str = "plain"
    no_perf: bool = False

    @property
    def is_server(self) -> bool:
        return self.connections > 0 or bool(self.shape)

    @property
    def uses_tls(self) -> bool:
        return self.variant == "tls"

    @property
    def depends_on_allocator(self) -> bool:
        return not any(self.workload in MEMBERS[group] for group in SELDOM_ALLOCATING)

    @property
    def group(self) -> str:
        if self.cpus:
            return "oversubscribed"
        if self.size != self.usual_size:
            return "sizes"
        return next((group for group, members in MEMBERS.items() if self.workload in members), "wide")

    @property
    def label(self) -> str:
        if self.shape:
            shape = f", {self.shape}" + f", {self.variant}" * (self.variant != "plain")
        elif self.workload in SWEEPS:
            shape = f", {self.size:,} {SWEEP_UNITS[self.workload.partition('-')[0]]}"
        elif self.request_bytes:
            shape = f", {self.connections:,} × {self.request_bytes:,} B"
        elif self.is_server:
            shape = f", {self.connections:,}" + (f" × {self.depth:,} deep" if self.depth else "")
        else:
            shape = f", {self.size:,}" if self.size != self.usual_size else ""
        confined = f", on {self.cpus} CPU{'s' * (self.cpus > 1)}" if self.cpus else ""
        return self.workload + shape + confined + ", no perf events" * self.no_perf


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
    given = dict(zip(fields, map(int, numbers)))
    for count in procs:
        yield Case(workload, count, connections=given["connections"], request_bytes=given.get("request_bytes", 0),
                   depth=given.get("depth", 0))


@dataclass(frozen=True)
class Choice:
    """The user's options. Each list is empty where the group is left to choose."""

    usual: dict[str, int]
    procs: Sequence[int]
    sizes: Sequence[int]
    scales: Sequence[float]
    variants: Sequence[str]

    def of_mixed(self, workload: str, shape: str) -> Iterator[Case]:
        """Unless the user chose a shape or variants, each variant is run on one shape."""
        for each in [shape] if shape else NAMED[workload]:
            shape_of(workload, each)
            usual = VARIANTS if (workload, shape, each) == ("mixed", "", "10ms") else ["plain"]
            for variant in self.variants or usual:
                yield from (Case(workload, count, shape=each, variant=variant) for count in self.procs or [1, 2])

    def of_workload(self, name: str) -> Iterator[Case]:
        workload, _, shape = name.partition(":")
        procs = self.procs or [1, 2]
        if workload in NAMED:
            yield from self.of_mixed(workload, shape)
        elif workload not in self.usual:
            raise ValueError(f"nothing is called {workload}; the groups are {', '.join(GROUPS)}, "
                             f"and the workloads {', '.join(self.usual)}")
        elif workload in USUAL_SHAPES:
            for each in [shape] if shape else USUAL_SHAPES[workload]:
                yield from server_cases(workload, each, procs)
        elif shape:
            raise ValueError(f"{workload} takes its size from --size or --scale, not after a colon")
        else:
            usual, cpus = self.usual[workload], len(os.sched_getaffinity(0))
            scaled = [max(1, round(usual * scale)) for scale in self.scales]
            for size in sorted(self.sizes or scaled or SWEEPS.get(workload, [usual])):
                usual_size = size if workload in SWEEPS else usual
                yield from (Case(workload, count, size, usual_size, cpus if count > cpus else 0) for count in procs)

    def of_each(self, workloads: Sequence[str]) -> list[Case]:
        return [case for workload in workloads for case in self.of_workload(workload)]

    def of(self, name: str) -> list[Case]:
        if name == "sizes":
            return replace(self, scales=self.scales or [0.1, 10]).of_each(VARIED)
        if name == "oversubscribed":
            cpus = min(2, len(os.sched_getaffinity(0)))
            return [replace(case, cpus=cpus) for case in replace(self, procs=self.procs or [8]).of_each(VARIED)]
        if name == "wide":
            return self.of_each([workload for workload in self.usual if Case(workload, 1).group == name])
        return self.of_each(MEMBERS.get(name, [name]))


def are_all_mixed(names: Sequence[str]) -> bool:
    """Whether plait-mixed serves them all, so that plait-workloads need not have been built."""
    return bool(names) and all(name.partition(":")[0] in NAMED for name in names)


def expand(names: Sequence[str], choice: Choice) -> list[Case]:
    """With no names, every group."""
    return list(dict.fromkeys(case for name in names or GROUPS for case in choice.of(name)))
