"""The loads that `mixed` and `saturated` put on a server whose one handler serves short and long requests."""
from typing import NamedTuple


class Shape(NamedTuple):
    """In the order of mixed-load's arguments."""

    load: int  # For `mixed`, requests a second on one processor. For `saturated`, connections.
    short_us: int
    one_in: int
    long_us: int
    block_us: int = 0
    fresh: int = 0
    marked: int = 0


NAMED = {
    "mixed": {
        "1ms": Shape(15_000, 10, 100, 1000),
        "10ms": Shape(4000, 10, 100, 10_000),
        "100ms": Shape(2000, 10, 400, 100_000),
        "1ms-fresh": Shape(5000, 10, 20, 1000, fresh=1),
        "10ms-fresh": Shape(2000, 10, 50, 10_000, fresh=1),
        "100ms-fresh": Shape(2000, 10, 400, 100_000, fresh=1),
        "block-300us": Shape(10_000, 10, 5, 10, 300),
        "block-5ms": Shape(10_000, 10, 10, 10, 5000),
        "marked-300us": Shape(10_000, 10, 5, 10, 300, marked=1),
        "marked-5ms": Shape(10_000, 10, 10, 10, 5000, marked=1),
    },
    "saturated": {
        "1ms": Shape(64, 10, 100, 1000),
        "10ms": Shape(64, 10, 100, 10_000),
        "all-1ms": Shape(64, 1000, 1, 1000),
    },
}
VARIANTS = ["plain", "race", "timeout", "when-all", "tls", "asio"]


def shape_of(workload: str, text: str) -> Shape:
    """The text is a name, or numbers joined by colons."""
    if text in NAMED[workload]:
        return NAMED[workload][text]
    numbers = text.split(":")
    if not 4 <= len(numbers) <= len(Shape._fields) or not all(number.isdecimal() for number in numbers):
        raise ValueError(f"{workload} has no shape {text}; write one of {', '.join(NAMED[workload])}, "
                         "or LOAD:SHORT_US:ONE_IN:LONG_US[:BLOCK_US[:FRESH[:MARKED]]]")
    return Shape(*map(int, numbers))
