"""Checks that mistakes are refused when they are compiled, with a message that says what to write.

In a sample, a line that ends in `// error: TEXT` must cause an error whose text or notes contain TEXT, and one
that ends in `// clang warning: TEXT` such a warning from Clang. No other line may cause either.
"""
import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

EXPECTATION = re.compile(r"// (error|clang warning): (.*)$")
DIAGNOSTIC = re.compile(r": (fatal error|error|warning): ")
GCC_CONTEXT = re.compile(r": (In |At )|required (from|by) |in .constexpr. expansion of ")


def split_diagnostics(output: str, is_clang: bool) -> list[str]:
    """Each error or warning, with the lines that say where it came from: Clang prints those after it, GCC before."""
    groups = [""]
    for line in output.splitlines(keepends=True):
        begins = DIAGNOSTIC.search(line) or (not is_clang and GCC_CONTEXT.search(line))
        if begins and DIAGNOSTIC.search(groups[-1]):
            groups.append("")
        if not line.startswith((" ", "In file included")):
            groups[-1] += line
    return [group for group in groups if DIAGNOSTIC.search(group)]


def check(sample: Path, command: list[str], is_clang: bool) -> list[str]:
    output = subprocess.run([*command, str(sample)], capture_output=True, text=True).stderr
    diagnostics = split_diagnostics(output, is_clang)
    faults = []
    explained = set()
    for number, line in enumerate(sample.read_text().splitlines(), 1):
        expected = EXPECTATION.search(line)
        if not expected or (expected[1] != "error" and not is_clang):
            continue
        caused = [each for each in diagnostics if f"{sample.name}:{number}:" in each]
        explained.update(caused)
        if not any(f"{expected[1].split()[-1]}: " in each and expected[2] in each for each in caused):
            faults.append(f"{sample}:{number}: expected {expected[0][3:]}\n{''.join(caused)}")
    return faults + [f"unexpected:\n{each}" for each in diagnostics if each not in explained]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="+", type=Path)
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--id", required=True, help="CMake's name for the compiler")
    parser.add_argument("--flags", type=shlex.split, default=[], help="those that choose the standard library")
    parser.add_argument("--include", nargs="+", required=True)
    arguments = parser.parse_args()
    is_clang = arguments.id == "Clang"
    command = [arguments.compiler, *arguments.flags, "-std=c++20", "-fsyntax-only",
               *(["-ferror-limit=0"] if is_clang else []),
               *(f"-I{folder}" for folder in arguments.include if folder), "-x", "c++"]
    faults = [fault for sample in arguments.samples for fault in check(sample, command, is_clang)]
    print("\n".join(faults))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
