"""Runs clang-tidy on the project, or on the sources under the given paths.

clang-tidy spends nearly all its time in the headers that a file includes, so the sources of a target are checked as
one unit. If they do not compile together, because two use the same file-local name, they are split until they do.
"""
import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PRECOMPILED_HEADER = re.compile(r"-Xclang -include(-pch)? -Xclang (\"[^\"]*\"|\S+)")


@dataclass
class Unit:
    flags: list[str]
    sources: list[Path]


def read_units(build: Path, under: Sequence[Path]) -> list[Unit]:
    units: dict[str, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source.is_relative_to(build) or not any(source.is_relative_to(path) for path in under):
            continue
        *flags, _, output, _, _ = shlex.split(PRECOMPILED_HEADER.sub("", entry["command"]))[1:]
        target = output.partition(".dir/")[0]
        units.setdefault(shlex.join([target, *flags]), Unit(flags, [])).sources.append(source)
    return sorted(units.values(), key=lambda unit: -len(unit.sources))


def run_clang_tidy(source: Path, flags: Sequence[str]) -> str:
    """What it found; empty if all is well."""
    # Compiler warnings are the build's job, and joining files would add false ones.
    command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(source), "--", *flags, "-w"]
    done = subprocess.run(command, capture_output=True, text=True)
    return "" if done.returncode == 0 else done.stdout or f"{source}: clang-tidy failed\n{done.stderr}"


def check(unit: Unit) -> str:
    if len(unit.sources) == 1:
        return run_clang_tidy(unit.sources[0], unit.flags)
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.writelines(f'#include "{path}"  // NOLINT(bugprone-suspicious-include)\n' for path in unit.sources)
        joined.flush()
        found = run_clang_tidy(Path(joined.name), unit.flags)
    blamed = set(map(Path, re.findall(r"(?m)^(.+?):\d+:\d+: error: .*\[clang-diagnostic-error\]$", found)))
    if not blamed:
        return found
    apart = [path for path in unit.sources[1:] if path in blamed] or unit.sources[len(unit.sources) // 2:]
    rest = [path for path in unit.sources if path not in apart]
    return check(Unit(unit.flags, rest)) + check(Unit(unit.flags, apart))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT])
    parser.add_argument("--build", type=Path, default=ROOT / "build/release", help="a configured build folder")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    units = read_units(arguments.build.resolve(), [path.resolve() for path in arguments.paths])
    if not units:
        parser.error("the build compiles nothing under those paths")

    findings: set[str] = set()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for output in pool.map(check, units):
            # A finding in a header comes back from every unit that includes it.
            for finding in re.split(r"(?m)^(?=.*: error: )", output):
                if finding and finding not in findings:
                    findings.add(finding)
                    print(finding, end="", flush=True)
    print(f"clang-tidy: {len(findings)} findings in {sum(len(unit.sources) for unit in units)} sources")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
