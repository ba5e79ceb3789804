"""Runs the workloads of docs/benchmarks.md on plait and its peers, turn about. Lower is better everywhere."""
import argparse
import math
import resource
import subprocess
import sys
from pathlib import Path

import charts
import table
from cases import expand, usual_sizes
from measure import OURS, Row, measure


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def counts(text: str) -> list[int]:
    return [count(part) for part in text.split(",")]


def factors(text: str) -> list[float]:
    values = [float(part) for part in text.split(",")]
    if not all(0 < value < math.inf for value in values):
        raise ValueError(text)
    return values


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD",
                        help="all by default; a server takes a shape, as in echo:CONNECTIONS:BYTES")
    parser.add_argument("--procs", type=counts, default=[1, 2], help="numbers of processors (default: 1,2)")
    parser.add_argument("--runs", type=count, default=5, help="runs to take the median of (default: 5)")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--size", type=counts, default=[], help="values of N, in place of the usual one")
    size.add_argument("--scale", type=factors, default=[1], help="multiples of the usual N, such as 0.1,1,10")
    parser.add_argument("--output", type=Path, help="folder for results.md, lead.svg and figures.svg")
    parser.add_argument("--programs", type=Path, default=Path("build/release/benchmarks"),
                        help="folder of plait-workloads, load and bare-echo (default: %(default)s)")
    parser.add_argument("--peer", type=Path, action="append", default=[], metavar="PROGRAM",
                        help="a program that takes the same arguments as plait-workloads; may be repeated")
    return parser


def version(program: Path) -> str:
    return subprocess.run([program, "--version"], capture_output=True, text=True).stdout.strip() or program.name


def write_report(folder: Path, rows: list[Row], versions: list[str], runs: int) -> None:
    for name, text in [("results.md", table.as_markdown(rows, versions, runs)),
                       ("lead.svg", charts.lead_chart(rows)), ("figures.svg", charts.figures_chart(rows))]:
        (folder / name).write_text(text, encoding="utf-8")


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_intermixed_args()
    programs: dict[str, Path] = {OURS: arguments.programs.absolute() / "plait-workloads"}
    programs |= {peer.name: peer.absolute() for peer in arguments.peer}
    try:
        cases = expand(arguments.workloads, usual_sizes(programs[OURS]), arguments.procs, arguments.size,
                       arguments.scale)
        versions = [version(program) for who, program in programs.items() if who != OURS]
        if arguments.output:
            arguments.output.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    print(f"Peers: {', '.join(versions) or 'none'}. Lead: the best peer's figure divided by plait's.", flush=True)
    rows: list[Row] = []
    for case in cases:
        rows.append(measure(case, programs, arguments.programs.absolute(), arguments.runs))
        print(table.for_terminal(rows[-1]), flush=True)
        if arguments.output:  # After every case, so that an interrupted run keeps what it measured.
            write_report(arguments.output, rows, versions, arguments.runs)
    if arguments.output:
        print(f"The table and charts are in {arguments.output}")
    return 1 if any(OURS in row.failed for row in rows) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
