"""The gdb command `plait-tasks`: the task dump of a live process or a core. It needs no debug information.

    gdb -batch -x plait-gdb.py -ex plait-tasks -p PID
    gdb -batch -x plait-gdb.py -ex plait-tasks PROGRAM CORE

The runtime publishes its own offsets in the symbol `plait_layout`. What is assumed here beyond those: libstdc++'s
`string`, `shared_ptr` and `source_location`, and the words named in the methods of `Process`.
"""
# mypy: ignore-missing-imports, allow-subclassing-any
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import gdb

WORD = 8
LAYOUT_VERSION = 1


@dataclass
class Task:
    runtime: int
    identity: str
    state: str
    awaits: list[str]
    stands_for: int  # the record of the parent in whose place it runs, or zero


def count_of_tasks(count: int) -> str:
    return f"{count} task{'' if count == 1 else 's'}"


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
        state, awaits = self.running.get(address, "runnable"), []
        if status & self.at["parked"]:
            state = f"waiting ({self.reasons[(status & self.at['reason_mask']) >> self.at['reason_shift']]})"
            awaits = list(self.awaits(field("resume")))
        site = f"spawned at {self.location(field('site'))[0]}" if field("site") else "started by when_all"
        parent = number(field("link")) if field("traits", 1) & self.at["body"] else 0  # A group begins with it.
        return Task(field("runtime", 2), self.name(field("extras")) + site,
                    state + (", cancelled" if status & self.at["cancelled"] else ""), awaits, parent)

    def string(self, address: int) -> bytes:
        """The contents of a std::string."""
        if not self.at.get("libcxx"):
            return read(number(address), number(address + WORD))
        size, is_long = divmod(read(address, 1)[0], 2)
        return read(number(address + 2 * WORD), number(address + WORD)) if is_long else read(address + 1, size)

    def name(self, extras: int) -> str:
        if not extras or not (string := number(extras + self.at["extras_name"])):
            return ""
        text = self.string(string).decode("utf-8", "replace")
        return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda control: f"\\x{ord(control[0]):02x}", text) + '" '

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


def dump(tasks: dict[int, Task]) -> str:
    body_of = {task.stands_for: address for address, task in tasks.items() if task.stands_for}
    alike: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for address, task in tasks.items():
        if task.stands_for:
            continue
        nest = [task]
        while address := body_of.get(address, 0):
            nest.append(tasks[address])
        awaits = "".join(line for layer in reversed(nest) for line in layer.awaits)
        alike[task.runtime][f"{task.identity}: {nest[-1].state}\n{awaits}"] += 1
    text = ""
    for runtime, entries in sorted(alike.items()):
        text += f"{f'runtime {runtime}: ' if len(alike) > 1 else ''}{count_of_tasks(entries.total())} in all\n"
        for entry, count in sorted(entries.items(), key=lambda item: (-item[1], item[0])):
            text += f"{count_of_tasks(count)} {entry}"
    return text or "0 tasks in all\n"


class PlaitTasks(gdb.Command):
    """Print every plait task with its name, its state and its chain of awaits. Like ones are grouped."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        gdb.write(dump(dict(Process().tasks())))


PlaitTasks("plait-tasks", gdb.COMMAND_STACK)
