"""Runs the workloads of docs/benchmarks.md on plait and its peers, turn about. Lower is better everywhere."""
import argparse
import math
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import charts
import headline
import results
import table
from cases import GROUPS, Case, Choice, are_all_mixed, expand, usual_sizes
from measure import Bench
from peers import OTHER_NAMES, PEERS, find_peers, find_tcmalloc, named_peer, versions
from programs import Programs, certificate
from results import OURS, Results
from shapes import VARIANTS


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


def seconds(text: str) -> float:
    if not 0.001 <= float(text) <= 60:
        raise ValueError(text)
    return float(text)


def names_from(known: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]} is not one of {', '.join(known)}")
        return text.split(",")

    return parse


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="NAME",
                        help=f"a workload, or one of the groups {', '.join(GROUPS)} (default: them all); "
                             "a server may take a shape, as in echo:CONNECTIONS:BYTES or mixed:10ms")
    parser.add_argument("--procs", type=counts, default=[], help="numbers of processors (default: 1,2)")
    parser.add_argument("--runs", type=count, default=5, help="the most runs to take the median of (default: 5)")
    parser.add_argument("--thorough", action="store_true",
                        help="make every run of every peer, however slow or far behind it is")
    parser.add_argument("--only", type=lambda text: text.split(","), default=[], metavar="NAMES",
                        help="run only these programs, such as plait,threads")
    parser.add_argument("--plain-peers", action="store_true", help="run each peer only in its default configuration")
    parser.add_argument("--variants", type=names_from(VARIANTS), default=[], metavar="NAMES",
                        help=f"of plait's server in mixed and saturated: {', '.join(VARIANTS)}")
    parser.add_argument("--seconds", type=seconds, default=2,
                        help="the length of a run of mixed or saturated (default: %(default)s)")
    parser.add_argument("--no-perf", action="store_true", help="refuse perf events, as Docker does by default")
    parser.add_argument("--time-limit", type=count, default=20, metavar="SECONDS",
                        help="after which a run is stopped (default: %(default)s)")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--size", type=counts, default=[], help="values of N, in place of the usual one")
    size.add_argument("--scale", type=factors, default=[], help="multiples of the usual N, such as 0.1,1,10")
    parser.add_argument("--output", type=Path, help="folder for the tables, the charts and the raw figures")
    saved = parser.add_mutually_exclusive_group()
    saved.add_argument("--fresh", action="store_true", help="drop the figures that earlier runs saved there")
    saved.add_argument("--resume", action="store_true", help="measure only what has no saved figures")
    saved.add_argument("--report", action="store_true", help="measure nothing: write the tables and charts again")
    parser.add_argument("--programs", type=Path, default=Path("build/release/benchmarks"),
                        help="folder of plait-workloads and plait-mixed (default: %(default)s)")
    parser.add_argument("--tools", type=Path,
                        help="folder of confine, load, mixed-load and bare-echo (default: that of --programs)")
    parser.add_argument("--peers", type=Path, metavar="FOLDER", help=f"folder of any of {', '.join(PEERS)}")
    parser.add_argument("--peer", type=named_peer, action="append", default=[], metavar="NAME=PROGRAM",
                        help="a further peer, which takes the same arguments as plait-workloads; may be repeated")
    return parser


def find_programs(arguments: argparse.Namespace) -> Programs:
    peers = find_peers(arguments.peers, arguments.peer)
    known = [*OTHER_NAMES, *peers]
    if missing := [name for name in arguments.only if name not in known]:
        raise ValueError(f"--only: '{missing[0]}' is not one of {', '.join(known)}; --peers and --peer add others")
    tools = arguments.tools or arguments.programs
    if not (tools / "confine").exists():
        raise ValueError(f"{tools} has no program called confine; build it, or name its folder with --tools")
    return Programs(arguments.programs.absolute(), tools.absolute(), peers, arguments.only, arguments.plain_peers,
                    find_tcmalloc())


def choose_cases(arguments: argparse.Namespace, programs: Programs) -> list[Case]:
    usual = {} if are_all_mixed(arguments.workloads) else usual_sizes(programs.ours / "plait-workloads")
    choice = Choice(usual, arguments.procs, arguments.size, arguments.scale, arguments.variants)
    return [replace(case, no_perf=arguments.no_perf) for case in expand(arguments.workloads, choice)]


def describe_setting(programs: Programs) -> str:
    times = [path.stat().st_mtime for path in programs.ours.glob("plait-*")]
    built = time.strftime("%Y-%m-%d %H:%M", time.localtime(max(times))) if times else "never"
    how = "Default configurations only. " if programs.plain_peers else "" if programs.tcmalloc else "No tcmalloc. "
    peers = ", ".join(versions(programs.peers)) or "none"
    return f"{table.machine()}; plait built {built}. {how}{table.PEERS_ARE}{peers}."


def write_report(folder: Path, measured: Results) -> None:
    rows = results.in_order(measured)
    for name, make in [("results.md", table.summary), ("details.md", table.every_figure),
                       ("headline.svg", headline.chart), ("lead.svg", charts.lead_chart),
                       ("figures.svg", charts.figures_chart)]:
        (folder / name).write_text(make(rows), encoding="utf-8")
    print(f"The tables and charts are in {folder}")


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_intermixed_args()
    raw: Path | None = arguments.output and arguments.output / "raw.json"
    try:
        programs = find_programs(arguments)
        cases = choose_cases(arguments, programs)
        setting = describe_setting(programs)
        measured = results.load(raw) if raw and not arguments.fresh else {}
        if raw:
            raw.parent.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    cases = [case for case in cases if not (arguments.report or arguments.resume and case in measured)]

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    print(setting, table.HOW_TO_READ, flush=True)
    start = time.monotonic()
    try:
        with certificate() as certificate_file:
            bench = Bench(programs, certificate_file, setting, arguments.runs, arguments.time_limit, arguments.seconds,
                          arguments.thorough)
            for case in cases:
                measured[case] = bench.measure(case, measured)
                print(table.for_terminal(measured[case]), flush=True)
                if raw:  # After every case, so that an interrupted run keeps what it measured.
                    results.save(raw, measured)
        print(f"That took {time.monotonic() - start:.0f} s.")
    finally:
        if raw:
            write_report(raw.parent, measured)
    return 1 if any(OURS in measured[case].left_out for case in cases) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
