"""The results as text: lines for the terminal, and a Markdown table."""
import os
import platform
from collections.abc import Iterable, Sequence
from pathlib import Path

from measure import OURS, Row


def number(figure: float) -> str:
    return f"{figure:,.{0 if figure >= 100 else 1 if figure >= 10 else 2}f}"


def lead(row: Row) -> str:
    return "" if row.lead is None else f"{number(row.lead)}x"


def cell(row: Row, who: str) -> str:
    if who in row.failed:
        return "failed"
    return number(row.figures[who]) if who in row.readings else ""


def details(row: Row, who: str) -> str:
    return ", ".join(f"{number(figure)} {unit}" for unit, figure in row.readings[who].items())


def has_details(row: Row) -> bool:
    return any(len(readings) > 1 for readings in row.readings.values())


def for_terminal(row: Row) -> str:
    heading = f"{row.case.label:26} procs={row.case.procs}"
    verdict = f"  lead={lead(row)}" if row.lead else ""
    if has_details(row):
        return "\n".join([heading + verdict, *(f"  {who:11} {details(row, who)}" for who in row.readings)])
    figures = "  ".join(f"{who}={cell(row, who)}" for who in [*row.readings, *row.failed])
    return f"{heading}  {row.unit:12} {figures}{verdict}"


def machine() -> str:
    fields = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    model = next((value.strip() for key, _, value in fields if key.strip() == "model name"), platform.machine())
    return f"{model}, {len(os.sched_getaffinity(0))} CPUs, Linux {platform.release()}"


def grid(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [headings, ["---"] * len(headings), *lines])


def as_markdown(rows: Sequence[Row], versions: Sequence[str], runs: int) -> str:
    names = list(dict.fromkeys([OURS, *(who for row in rows for who in [*row.readings, *row.failed])]))
    text = (f"{machine()}. Peers: {', '.join(versions) or 'none'}. Medians of {runs}; lower is better. "
            "The lead is the best peer's figure divided by plait's.\n\n")
    text += grid(["workload", "procs", "unit", *names, "lead"],
                 ([row.case.label, str(row.case.procs), row.unit, *(cell(row, who) for who in names), lead(row)]
                  for row in rows))
    if detailed := list(filter(has_details, rows)):
        text += "\n" + grid(["workload", "procs", "program", "every reading"],
                            ([row.case.label, str(row.case.procs), who, details(row, who)]
                             for row in detailed for who in row.readings))
    return text
