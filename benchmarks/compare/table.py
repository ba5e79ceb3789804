"""The results as text: lines for the terminal, and Markdown tables."""
import os
import platform
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from pathlib import Path

from cases import GROUPS
from results import CURRENT_THREAD, OURS, TCMALLOC, Row

HOW_TO_READ = "Figures are medians, and lower is better. The lead is the best peer's figure divided by plait's."
NAMES = {"go": "Go", "tokio": "Tokio", "asio": "Asio", "boost": "Boost.Asio", "tbb": "oneTBB", "redis": "Redis",
         "threads": "plain threads", "beast": "Beast", "beast-each": "Beast per thread",
         "beast-on-plait": "Beast on plait", "beast-on-plait-context": "Beast on asio_context",
         "tokio-in-place": "Tokio in place"}
PEERS_ARE = "Peers: "
MISSING = "–"
# By group: plait's readings that have a column of their own, and the one that is also compared with plain threads'.
FURTHER_COLUMNS = {"mixed": {"us-p50": "short median", "long-us-p50": "long median"},
                   "saturated": {"requests/s": "requests a second"}}
AGAINST_THREADS = {"mixed": "long-us-p50", "saturated": "requests/s"}


def short_name_of(who: str) -> str:
    """Without its configuration."""
    peer = who.removesuffix(TCMALLOC).removesuffix(CURRENT_THREAD)
    return NAMES.get(peer, peer)


def name_of(who: str) -> str:
    configuration = ", ".join(suffix.lstrip("-") for suffix in (CURRENT_THREAD, TCMALLOC) if suffix in who)
    return short_name_of(who) + f" ({configuration})" * bool(configuration)


def number(figure: float | None) -> str:
    return MISSING if figure is None else f"{figure:,.{0 if figure >= 100 else 1 if figure >= 10 else 2}f}"


def ratio(lead: float | None) -> str:
    return MISSING if lead is None else f"{lead:,.{0 if lead >= 9.95 else 1 if lead >= 1.95 else 2}f}"


def readings(row: Row, who: str) -> str:
    return ", ".join(f"{number(figure)} {unit}" for unit, figure in row.medians(who).items())


def for_terminal(row: Row) -> str:
    heading = f"{row.case.label:26} procs={row.case.procs}  lead={ratio(row.lead()):5}"
    absent = [f"{who}: {reason}" for who, reason in row.left_out.items()]
    if (unit := AGAINST_THREADS.get(row.case.group)) and (relative := row.relative_to_threads(unit)):
        heading += f" {unit} is {relative:.2f} of threads'"
    if any(len(taken[0]) > 1 for taken in row.samples.values()):
        width = max(map(len, row.samples))
        return "\n  ".join([heading, *(f"{who:{width}} {readings(row, who)}" for who in row.samples), *absent])
    figures = [f"{who}={number(figure)}" for who, figure in row.figures.items()]
    return f"{heading} {row.unit:14} {'  '.join(figures + absent)}"


def machine() -> str:
    fields = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    model = next((value.strip() for key, _, value in fields if key.strip() == "model name"), platform.machine())
    return f"{model}, {len(os.sched_getaffinity(0))} CPUs, Linux {platform.release()}"


def grid(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [headings, ["---"] * len(headings), *lines])


def side_by_side(rows: Sequence[Row], cell: Callable[[Row], str]) -> str:
    return " / ".join(map(cell, rows))


def best_of(rows: Sequence[Row], bare: bool) -> str:
    """The best figure of each row, naming its owner unless the next has the same."""
    owners = [row.best(bare) for row in rows]
    return " / ".join(
        MISSING if who is None else number(row.figures[who]) + ("" if who == following else f" {name_of(who)}")
        for row, who, following in zip(rows, owners, [*owners[1:], None]))


def further_cells(group: str, rows: Sequence[Row]) -> list[str]:
    def cell(unit: str) -> str:
        return side_by_side(rows, lambda row: number(row.medians(OURS)[unit] if OURS in row.samples else None))

    relative = side_by_side(rows, lambda row: number(row.relative_to_threads(AGAINST_THREADS[group])))
    return [*map(cell, FURTHER_COLUMNS[group]), relative]


def section(group: str, rows: Sequence[Row]) -> str:
    """A line for each workload and size, with its numbers of processors side by side."""
    usual_procs = " / ".join(map(str, sorted({row.case.procs for row in rows})))
    has_bare = any(row.best(bare=True) for row in rows)
    on_plait = list(dict.fromkeys(who for row in rows for who in row.samples if OURS in who and who != OURS))
    lines: list[list[str]] = []
    for label, members in groupby(rows, lambda row: row.case.label):
        same = list(members)
        procs = side_by_side(same, lambda row: str(row.case.procs))
        lines.append([label if procs == usual_procs else f"{label}; processors: {procs}", same[0].unit,
                      side_by_side(same, lambda row: number(row.figures.get(OURS))),
                      best_of(same, bare=False), side_by_side(same, lambda row: ratio(row.lead()))])
        lines[-1] += [side_by_side(same, lambda row: number(row.figures.get(who))) for who in on_plait]
        if has_bare:
            lines[-1] += [best_of(same, bare=True), side_by_side(same, lambda row: ratio(row.lead(bare=True)))]
        if group in FURTHER_COLUMNS:
            lines[-1] += further_cells(group, same)
    headings = ["workload", "unit", OURS, "best peer", "lead", *map(name_of, on_plait)]
    headings += ["no runtime", "lead over that"] * has_bare
    if group in FURTHER_COLUMNS:
        headings += [*FURTHER_COLUMNS[group].values(), "that over plain threads'"]
    return f"\n## {GROUPS[group]}\n\nProcessors: {usual_procs}.\n\n{grid(headings, lines)}{omissions(rows)}"


def omissions(rows: Sequence[Row]) -> str:
    cases: dict[str, dict[str, list[str]]] = {}
    for row in rows:
        for who, reason in row.left_out.items():
            cases.setdefault(f"{name_of(who)}, {reason}", {}).setdefault(row.case.label, []).append(str(row.case.procs))
    lines = [f"- {why}: {'; '.join(f'''{label} (on {' and '.join(procs)})''' for label, procs in where.items())}\n"
             for why, where in sorted(cases.items())]
    return "\nLeft out:\n\n" + "".join(lines) if lines else ""


def preamble(rows: Sequence[Row]) -> str:
    return "\n".join([*dict.fromkeys(row.setting for row in rows), HOW_TO_READ]) + "\n"


def summary(rows: Sequence[Row]) -> str:
    """plait beside the best peer, in the form of docs/performance.md."""
    groups = groupby(rows, lambda row: row.case.group)
    return preamble(rows) + "".join(section(group, list(members)) for group, members in groups)


def every_figure(rows: Sequence[Row]) -> str:
    def line(row: Row, who: str) -> list[str]:
        taken = [each[row.unit] for each in row.samples[who]]
        return [row.case.label, str(row.case.procs), name_of(who), readings(row, who), str(len(taken)),
                f"{number(min(taken))} to {number(max(taken))}"]

    return preamble(rows) + "\n" + grid(["workload", "processors", "program", "medians", "runs", "range"],
                                        (line(row, who) for row in rows for who in row.samples))
