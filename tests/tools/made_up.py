"""Writes traces by the format in docs/tracing.md, so that a test knows every time exactly. Times are milliseconds."""
import struct
from collections.abc import Iterator
from contextlib import contextmanager

SPAWN, READY, RUN, STOP, END, NAME = 1, 2, 3, 4, 5, 12
TIMER, NETWORK, LOCK = 1, 2, 4


def block(kind: int, body: bytes) -> bytes:
    return struct.pack("<II", kind, len(body)) + body


class MadeUp:
    """Of one processor. `now` is the present time, and the line N of a.cpp is the site N."""

    def __init__(self) -> None:
        self.now = 0.0
        self.events: list[bytes] = []
        self.lines = {10}

    def add(self, kind: int, task: int, detail: int = 0, more: bytes = b"") -> None:
        more += bytes(-len(more) % 16)
        self.events.append(struct.pack("<QQ", round(self.now * 1e6), kind | len(more) << 1 | detail << 10 | task << 20)
                           + more)

    def spawn(self, task: int) -> None:
        self.add(SPAWN, task, 0, struct.pack("<Q", 10))

    def wake(self, task: int, reason: int, line: int) -> None:
        self.lines.add(line)
        self.add(READY, task, reason, struct.pack("<Q", line))

    def name(self, task: int, name: str) -> None:
        self.add(NAME, task, len(name.encode()), name.encode())

    @contextmanager
    def running(self, task: int, then_waits_for: int = 0) -> Iterator[None]:
        """Afterwards the task waits, or else ends."""
        self.add(RUN, task, 0, struct.pack("<Q", 10))
        yield
        self.add(STOP if then_waits_for else END, task, then_waits_for)

    def file(self) -> bytes:
        return b"".join([struct.pack("<8sIIQ", b"plaittrc", 1, 7, 0),
                         *(block(2, struct.pack("<QQ", line, line) + b"a.cpp") for line in self.lines),
                         block(3, struct.pack("<IIQ", 1, 1, 0) + b"".join(self.events)),
                         block(4, struct.pack("<QQ", round(self.now * 1e6), 0))])
