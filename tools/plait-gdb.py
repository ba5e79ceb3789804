"""The gdb command `plait-tasks`: the task dump of a live process or a core. It needs no debug information.

    gdb -batch -x plait-gdb.py -ex plait-tasks -p PID
    gdb -batch -x plait-gdb.py -ex plait-tasks PROGRAM CORE

The runtime publishes its own offsets in the symbol `plait_layout`. What is assumed here beyond those: libstdc++'s
`string`, `vector`, `shared_ptr` and `source_location`, and the words named in the methods of `Process`.
"""
# mypy: ignore-missing-imports, allow-subclassing-any
import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import gdb

WORD = 8
LAYOUT_VERSION = 2
SITE_SIZE = 6  # The rest of its word is the stamp.


@dataclass
class Task:
    runtime: int
    name: list[str]  # empty if it has none
    site: int
    parent: int  # its record, or zero
    is_body: bool  # it runs in its parent's place
    state: str
    waited: int  # in ticks; negative unless it waits
    values: list[str]
    awaits: list[str]


def count_of_tasks(count: int) -> str:
    return f"{count} task{'' if count == 1 else 's'}"


def format_ticks(ticks: int) -> str:
    hours, minutes = divmod(ticks // 600, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min" if minutes >= 10 else f"{ticks / 10:.1f} s"


def escape_controls(text: bytes) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda code: f"\\x{ord(code[0]):02x}", text.decode("utf-8", "replace"))


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def number(address: int, size: int = WORD) -> int:
    return int.from_bytes(read(address, size), "little")


def c_string(address: int) -> str:
    return str(gdb.Value(address).cast(gdb.lookup_type("char").pointer()).string("utf-8", "replace"))


class Process:
    def __init__(self) -> None:
        try:
            text = c_string(int(gdb.parse_and_eval("(unsigned long) &plait_layout")))
        except gdb.error as error:
            raise gdb.GdbError(f"This program does not use plait, or has been stripped: {error}") from error
        if not text:
            raise gdb.GdbError("This process has not made a plait runtime.")
        layout = json.loads(text)
        if layout["version"] != LAYOUT_VERSION:
            raise gdb.GdbError("This script is for another release of plait.")
        self.reasons: list[str] = layout.pop("reasons").split()
        self.at: dict[str, int] = layout
        self.locations: dict[int, tuple[str, str]] = {}
        self.running = dict(self.running_tasks())
        self.root = read(self.at["root"], self.at["root_size"]).decode("utf-8", "replace")
        # For a core, the present is when the program last did anything.
        self.oldest, self.now = number(self.at["oldest"]), number(self.at["latest"])
        if gdb.selected_inferior().connection.type == "native":  # type: ignore[attr-defined]
            self.now = max(self.now, time.monotonic_ns() // self.at["tick"])

    def running_tasks(self) -> Iterator[tuple[int, str]]:
        thread = number(self.at["threads"])
        while thread:
            marks = number(number(thread + self.at["thread_syscalls"]), 4)
            task = number(number(thread + self.at["thread_context"]) + self.at["context_task"])
            yield task, "in a blocking call" if marks else "running"
            thread = number(thread)  # A list's links come first.

    def slabs(self) -> Iterator[int]:
        for index in range(number(self.at["arena_count"])):
            arena = self.at["arenas"] + index * self.at["arena_size"]
            base, listed = number(arena + self.at["arena_base"]), number(arena + self.at["arena_listed"], 4)
            yield from (base + bit * self.at["slab_size"] for bit in range(32) if listed >> bit & 1)

    def tasks(self) -> Iterator[tuple[int, Task]]:
        for slab in self.slabs():
            memory, size = read(slab, self.at["slab_size"]), number(slab + self.at["slab_block_size"], 4)
            for start in range(self.at["slab_head"], len(memory) - size + 1, size):
                if task := self.task(slab + start, memory[start:start + size]):
                    yield slab + start, task

    def task(self, address: int, record: bytes) -> Task | None:
        def field(name: str, size: int = WORD) -> int:
            return int.from_bytes(record[self.at[name]:self.at[name] + size], "little")

        status = field("status", 4)
        if status < self.at["reference"] or status & self.at["done"]:
            return None
        state, waited, values, awaits = self.running.get(address, "runnable"), -1, [], []
        if status & self.at["parked"]:
            state = f"waiting ({self.reasons[(status & self.at['reason_mask']) >> self.at['reason_shift']]})"
            waited = max(self.now - self.time_of(field("site") >> 8 * SITE_SIZE), 0)
            values, awaits = self.values(field("extras")), list(self.awaits(field("resume")))
        parent = number(field("link")) if field("traits", 1) & self.at["child"] else 0  # A group begins with it.
        return Task(field("runtime", 2), self.name(field("extras")), field("site", SITE_SIZE), parent,
                    bool(field("traits", 1) & self.at["body"]),
                    state + (", cancelled" if status & self.at["cancelled"] else ""), waited, values, awaits)

    def time_of(self, stamp: int) -> int:
        """As `stamp_scale::time_of`."""
        count, coarse = self.at["stamp_range"], self.at["ticks_per_coarse"]
        if stamp < count:
            return self.oldest + (stamp - self.oldest) % count
        return (self.now // coarse - (self.now // coarse - stamp) % count) * coarse

    def string(self, address: int) -> bytes:
        """The contents of a std::string."""
        if not self.at.get("libcxx"):
            return read(number(address), number(address + WORD))
        size, is_long = divmod(read(address, 1)[0], 2)
        return read(number(address + 2 * WORD), number(address + WORD)) if is_long else read(address + 1, size)

    def name(self, extras: int) -> list[str]:
        string = extras and number(extras + self.at["extras_name"])
        return [f'"{escape_controls(self.string(string))}"'] if string else []

    def values(self, extras: int) -> list[str]:
        """The task-local values that are shown."""
        if not extras or not (values := number(extras + self.at["extras_locals"])):
            return []
        older = values + self.at["older"]  # A vector begins with the two ends of its elements.
        entries = [values + self.at["newest"], *range(number(older), number(older + WORD), self.at["entry_size"])]
        strings = filter(None, (number(entry + self.at["entry_shown"]) for entry in entries))
        return [escape_controls(text) for text in sorted(map(self.string, strings))]

    def spawn_site(self, task: Task, tasks: dict[int, Task]) -> str:
        """Where plait itself has started a child, that of the nearest ancestor which the user has started."""
        own = re.compile(f"include/plait/|^{re.escape(self.root)}(runtime|sync|io)/(.*/)?src/")
        ancestor: Task | None = task
        while ancestor and (not ancestor.site or own.search(self.location(ancestor.site)[0])):
            ancestor = tasks.get(ancestor.parent)
        site = (ancestor or task).site
        return self.location(site)[0] if site else "an unknown line"

    def location(self, address: int) -> tuple[str, str]:
        """As file:line, and the function."""
        if address not in self.locations:
            self.locations[address] = (f"{c_string(number(address))}:{number(address + 2 * WORD, 4)}",
                                       c_string(number(address + WORD)))
        return self.locations[address]

    def awaits(self, where: int) -> Iterator[str]:
        # An odd address is that of a step: a function, and then the coroutine that awaits it.
        while frame := number(where - 1 + WORD) if where & 1 else where:
            # A frame holds two functions, and then the promise: the call, and the low half of the await's location.
            code, call, low_half = number(frame), number(frame + 2 * WORD), number(frame + 3 * WORD, 4)
            place, function = self.location(code + (low_half - code + 2**31) % 2**32 - 2**31)
            if "include/plait/" not in place:
                yield f"    {place} in {function}\n"
            where = number(call) if call else 0


def batches(alike: dict[tuple[str, str], Counter[int]]) -> Iterator[str]:
    """Like tasks that have waited about as long, the longest first."""
    found = []
    for text, waits in alike.items():
        left = sorted(waits, reverse=True)
        while left:
            taken = [waited for waited in left if 2 * (waited + 1) >= left[0]]
            found.append((taken[0], sum(waits[waited] for waited in taken), text, taken[-1]))
            del left[:len(taken)]
    for longest, count, (first, rest), shortest in sorted(found, key=lambda batch: (-batch[0], -batch[1], batch[2])):
        span = " to ".join(map(format_ticks, sorted({shortest, longest})))
        yield f"{count_of_tasks(count)} {first}{f' for {span}' if longest >= 0 else ''}\n{rest}"


def dump(process: Process) -> str:
    tasks = dict(process.tasks())
    body_of = {task.parent: address for address, task in tasks.items() if task.is_body}
    alike: defaultdict[int, dict[tuple[str, str], Counter[int]]] = defaultdict(lambda: defaultdict(Counter))
    for address, task in tasks.items():
        if task.is_body:
            continue
        nest = [task]
        while address := body_of.get(address, 0):
            nest.append(tasks[address])
        identity = " ".join([*task.name, *nest[-1].values, "spawned at", process.spawn_site(task, tasks)])
        awaits = "".join(line for layer in reversed(nest) for line in layer.awaits)
        alike[task.runtime][f"{identity}: {nest[-1].state}", awaits][nest[-1].waited] += 1
    text = ""
    for runtime, entries in sorted(alike.items()):
        total = sum(waits.total() for waits in entries.values())
        text += f"{f'runtime {runtime}: ' if len(alike) > 1 else ''}{count_of_tasks(total)} in all\n"
        text += "".join(batches(entries))
    return text or "0 tasks in all\n"


class PlaitTasks(gdb.Command):
    """Print every plait task with its name, its state and its chain of awaits, the longest waits first."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        gdb.write(dump(Process()))


PlaitTasks("plait-tasks", gdb.COMMAND_STACK)
