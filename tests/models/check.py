"""Checks that every model passes, and that every mutant makes its model fail."""
import argparse
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from edits import EDITS, MUTANTS, Mutant

# How many runs each model gets: a fifth of a second or less.
RUNS = {
    "ring": 10_000, "deque": 10_000, "owner_only": 1000, "waking": 1500, "alarms": 1000, "backoff": 500,
    "resizing": 1000, "doorbell": 1000, "retake": 1000, "leases": 2000, "handler": 500, "early_release": 500,
    "waking_spare": 500, "resume": 500, "detours": 500, "hold_back": 500, "monitor": 500, "claim": 1500, "join": 1000,
    "readiness": 1000, "pins": 1000, "loans": 1000, "adoption": 1000, "bias": 4000, "channel": 3000, "last_value": 3000,
    "scope": 1000, "shield": 1000, "mutex": 1000, "semaphore": 1000, "strand": 1000, "shutdown": 1000,
    "fork": 1000, "succession": 1000, "joiners": 500,
}
# A mutant's search ends at its first failure. This many times the runs are allowed, so that luck plays no part.
PATIENCE = 100


def search(program: str, model: str, first: int, count: int, *mutant: int) -> subprocess.CompletedProcess[str]:
    command = [program, model, *map(str, [first, first + count - 1, *mutant])]
    return subprocess.run(command, capture_output=True, text=True)


def with_source_lines(program: str, history: str) -> str:
    """Replaces each address of code with its place in plait or the model, and the places that it is inlined into."""
    addresses = sorted(set(re.findall(r" at (0x\w+)", history)))
    listing = subprocess.run(["addr2line", "--addresses", "--inlines", "--exe", program], input="\n".join(addresses),
                             capture_output=True, text=True).stdout
    places = {int(address, 16): " < ".join(re.findall(r"(?m)^(?!.*/c\+\+/).*/(\S+)", lines)[:3])
              for address, lines in re.findall(r"(?m)^(0x\w+)\n((?:(?!0x).*\n)*)", listing)}
    return re.sub(r" at (0x\w+)", lambda match: f" at {places.get(int(match[1], 16)) or match[1]}", history)


def check_model(program: str, model: str, first: int, count: int) -> tuple[bool, str]:
    began = time.monotonic()
    done = search(program, model, first, count)
    if done.returncode == 0:
        return True, f"{model}: {count} runs passed in {time.monotonic() - began:.1f} s"
    return False, f"{with_source_lines(program, done.stdout)}{done.stderr}{model} FAILED with status {done.returncode}"


def check_mutant(program: str, mutant: Mutant, first: int) -> tuple[bool, str]:
    done = search(program, mutant.model, first, PATIENCE * RUNS[mutant.model], mutant.number)
    caught = done.returncode == 1
    outcome = done.stdout.splitlines()[-1] if caught else f"NOT CAUGHT (status {done.returncode})"
    return caught, f"{mutant.model}, mutant {mutant.number}: {outcome}\n    {mutant.description}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the compiled models, such as build/release/tests/models/models")
    parser.add_argument("models", nargs="*", default=list(RUNS), help=f"some of: {' '.join(RUNS)}")
    parser.add_argument("--scale", type=int, default=1, help="makes this many times the runs")
    parser.add_argument("--first", type=int, default=1, help="the number of the first run, which decides its schedule")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    given = parser.parse_intermixed_args()
    if unknown := set(given.models) - set(RUNS):
        parser.error(f"no model is called {unknown.pop()}")
    if min(given.scale, given.first, given.jobs) < 1:
        parser.error("--scale, --first and --jobs must be at least 1")

    failures = 0
    for edit in EDITS:
        if edit.place is None:
            failures += 1
            text = edit.description if isinstance(edit, Mutant) else edit.pattern
            print(f"STALE in tests/models: {edit.file} no longer has exactly one of\n    {text}")
    with ThreadPoolExecutor(given.jobs) as pool:
        checks = [pool.submit(check_model, given.program, model, given.first, given.scale * RUNS[model])
                  for model in given.models]
        checks += [pool.submit(check_mutant, given.program, mutant, given.first)
                   for mutant in MUTANTS if mutant.model in given.models and mutant.place]
        for check in checks:
            passed, report = check.result()
            failures += not passed
            print(report, flush=True)
    print(f"{failures} failures")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
