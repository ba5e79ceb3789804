"""Fails if the libraries import a function that is neither wrapped for injection nor listed in not_injected.txt."""
import argparse
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

# The parts of the C++ library that call the system. The rest of it can only run out of memory.
SYSTEM_FACING = ("filebuf", "fstream", "filesystem", "St6thread", "random_device", "condition_variable")


def symbols(nm: str, selection: str, libraries: list[str]) -> set[str]:
    listing = subprocess.run([nm, selection, *libraries], check=True, capture_output=True, text=True).stdout
    return {line.split()[-1] for line in listing.splitlines() if line and not line.endswith(":")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nm", required=True)
    parser.add_argument("--wrapped", nargs="+", required=True)
    parser.add_argument("--libraries", nargs="+", required=True)
    given = parser.parse_args()

    imported = symbols(given.nm, "--undefined-only", given.libraries)
    imported -= symbols(given.nm, "--defined-only", given.libraries)
    lines = Path(__file__).with_name("not_injected.txt").read_text().splitlines()
    excused = [pattern for line in lines if not line.startswith("#") for pattern in line.split()]
    problems = [f"{name} is wrapped, but no library imports it" for name in given.wrapped if name not in imported]
    for name in sorted(imported.difference(given.wrapped)):
        fallible = not name.startswith("_Z") or any(part in name for part in SYSTEM_FACING)
        if fallible and not any(fnmatchcase(name, pattern) for pattern in excused):
            problems.append(f"{name} needs a wrapper in calls.cpp, or a reason in not_injected.txt")
    print("\n".join(problems))
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
