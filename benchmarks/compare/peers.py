"""Finds the peers, checks those that the user names, and says in which configurations each is run."""
import argparse
import ctypes.util
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from results import BARE, CURRENT_THREAD, OURS, TCMALLOC

PEERS = ["threads", "go", "tokio", "asio", "boost", "tbb"]
# What some workloads call the other programs that they run.
OTHER_NAMES = [OURS, "beast", "redis", BARE.rstrip("-")]
# These do not use the C library's malloc.
OWN_ALLOCATOR = ["go", "redis"]
ANSWER_SECONDS = 10


class Peer(NamedTuple):
    name: str
    program: Path


def answer(command: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace",
                          timeout=ANSWER_SECONDS)


def has_no_figure(output: str) -> bool:
    return output.split()[-1:] == ["n/a"]


def named_peer(text: str) -> Peer:
    """Parses NAME=PROGRAM or PROGRAM, and tries the program on a workload that it cannot have."""
    name, _, path = text.partition("=")
    if "=" not in text or "/" in name:
        name, path = Path(text).name, text
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise argparse.ArgumentTypeError(f"'{name}' is no name for a peer; write NAME=PROGRAM, with a NAME of letters, "
                                         "digits and . + - _")
    is_configuration = name.endswith((CURRENT_THREAD, TCMALLOC, "-in-place"))
    if name in OTHER_NAMES or name.startswith((BARE, "beast-")) or is_configuration:
        raise argparse.ArgumentTypeError(f"the name {name} is taken; choose another with NAME=PROGRAM")
    program = Path(path).expanduser().absolute()
    if not program.is_file() or not os.access(program, os.X_OK):
        raise argparse.ArgumentTypeError(f"'{path}' is not an executable file")
    try:
        trial = answer([program, "no-such-workload", "1"])
    except (OSError, subprocess.TimeoutExpired) as error:
        raise argparse.ArgumentTypeError(f"cannot run {path}: {error}") from error
    if trial.returncode != 0 or not has_no_figure(trial.stdout):
        raise argparse.ArgumentTypeError(
            f"`{path} no-such-workload 1` must print 'no-such-workload n/a' and succeed; it printed "
            f"{(trial.stdout + trial.stderr).strip()[:200]!r}, and its exit status was {trial.returncode}")
    return Peer(name, program)


def find_peers(folder: Path | None, named: Sequence[Peer]) -> dict[str, Path]:
    """A named one replaces its namesake in the folder."""
    names = [peer.name for peer in named]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two peers are called {repeated[0]}; tell them apart with --peer NAME=PROGRAM")
    in_folder = {name: path.absolute() for name in PEERS if folder and (path := folder / name).is_file()}
    return in_folder | dict(named)


def find_tcmalloc() -> str | None:
    return ctypes.util.find_library("tcmalloc_minimal")


def versions(peers: dict[str, Path]) -> Iterator[str]:
    """A peer that does not answer --version is known by its name alone."""
    for name, program in peers.items():
        try:
            said = answer([program, "--version"])
        except subprocess.TimeoutExpired:
            yield name
            continue
        if said.returncode != 0 or not said.stdout.strip() or has_no_figure(said.stdout):
            yield name
        else:
            version = said.stdout.strip().splitlines()[0]
            yield version if name in PEERS or version.split()[0] == name else f"{name} ({version})"
    redis = shutil.which("redis-server")
    if redis and (found := re.search(r"v=(\S+)", answer([redis, "--version"]).stdout)):
        yield f"Redis {found[1]}"


def configurations(who: str, procs: int, tcmalloc: str | None) -> dict[str, list[str]]:
    """The ways to run a program: the name of each, and what it adds to the environment."""
    ways: dict[str, list[str]] = {who: []}
    if who == "tokio" and procs == 1:
        ways[who + CURRENT_THREAD] = ["CURRENT_THREAD=1"]
    if tcmalloc and OURS not in who and who not in OWN_ALLOCATOR:
        ways |= {name + TCMALLOC: [*added, f"LD_PRELOAD={tcmalloc}"] for name, added in ways.items()}
    return ways
