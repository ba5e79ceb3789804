"""Checks that each part of plait depends only on the parts below it, and that no source file is too long.

- A folder of runtime/src, io/src or io/http/src includes only itself and the folders before it in FOLDERS.
- A library includes only the libraries that LIBRARIES lists for it, and none of another's private headers.
- Outside the runtime, the libraries and the samples use no name from the runtime's namespace `detail`.
"""
import argparse
import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

FOLDERS = {
    "runtime/src": ["os", "config", "memory", "probes", "task", "policy", "queue", "reactor", "processor", "simulation",
                    "scheduler", "structured", "jobs", "threads", "monitor", "diagnostics", "core"],
    "io/src": ["syscall", "address", "descriptor", "closing", "streams", "sockets", "files", "processes", "server"],
    "io/http/src": ["message", "wire", "http1", "http2", "server", "client"],
}

# By folder, an inner one before its parent: the library's name in <plait/NAME...>, and the libraries that it may use.
LIBRARIES = {
    "runtime": ("runtime", {"testing", "version"}),
    "sync": ("sync", {"runtime"}),
    "io/tls": ("tls", {"runtime", "io"}),
    "io/http": ("http", {"runtime", "sync", "io", "tls", "asio"}),
    "io/asio": ("asio", {"runtime", "io"}),
    "io": ("io", {"runtime"}),
    "samples": ("samples", {"runtime", "sync", "io", "tls", "asio", "http", "version"}),
}
# TLS, HTTP and the Asio bridge are parts of io that are built apart, so they share its `detail` headers.
SHARES_DETAIL = {("tls", "io"), ("asio", "io"), ("http", "io")}

MOST_LINES = 450

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')
COMMENT_OR_STRING = re.compile(r'"(?:\\.|[^"\\])*"|//.*')
# `detail` on its own or after `plait::`, but not another library's, such as `asio::detail`.
RUNTIME_DETAIL = re.compile(r"(?<![\w:])(?:(?:::)?plait::)?detail\s*::|\bnamespace\s+(?:(?:::)?plait::)?detail\b")


def check_public_include(library: str, allowed: set[str], header: str) -> Iterator[str]:
    parts = header.removesuffix(".hpp").split("/")
    if parts[0] != "plait" or parts[1] == library:
        return
    if parts[1] not in allowed:
        yield f"{library} must not depend on {parts[1]}"
    elif "detail" in parts and (library, parts[1]) not in SHARES_DETAIL:
        yield f"<{header}> is private to {parts[1]}: use a public or lowlevel header"


def check_private_include(name: str, header: str) -> Iterator[str]:
    if ".." in header.split("/") or header.startswith(("/", "plait/")):
        yield f'write "{header}" from the root of these sources, or as <plait/...>'
        return
    for tree, order in FOLDERS.items():
        own, target = name.removeprefix(f"{tree}/").partition("/")[0], posixpath.dirname(header).partition("/")[0]
        if name.startswith(f"{tree}/") and own in order and target and target not in order[:order.index(own) + 1]:
            yield f"{own}/ may include only the folders before it, and {target}/ is not one"


def check_line(name: str, library: str, allowed: set[str], line: str) -> Iterator[str]:
    if include := INCLUDE.match(line):
        if include[1] == '"' or is_in_a_folder(include[2]):
            yield from check_private_include(name, include[2])
        else:
            yield from check_public_include(library, allowed, include[2])
    elif library != "runtime" and RUNTIME_DETAIL.search(COMMENT_OR_STRING.sub("", line)):
        yield "plait::detail is private to the runtime: use a public or lowlevel name"


def is_in_a_folder(header: str) -> bool:
    """Whether a header in angle brackets is one of the private ones, which the compiler finds that way too."""
    return header.endswith(".hpp") and any(header.partition("/")[0] in order for order in FOLDERS.values())


def check_file(name: str, text: str) -> Iterator[str]:
    library, allowed = next(rule for folder, rule in LIBRARIES.items() if name.startswith(f"{folder}/"))
    for tree, order in FOLDERS.items():
        if name.startswith(f"{tree}/") and name.removeprefix(f"{tree}/").partition("/")[0] not in order:
            yield f"{name}:1: put it in a folder of {tree} that FOLDERS lists in scripts/layers.py"
    lines = text.splitlines()
    if len(lines) > MOST_LINES:
        yield f"{name}:{MOST_LINES + 1}: more than {MOST_LINES} lines: split it by job"
    for number, line in enumerate(lines, 1):
        yield from (f"{name}:{number}: {fault}" for fault in check_line(name, library, allowed, line))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).resolve().parent.parent)
    root: Path = parser.parse_args().root
    paths = sorted({path for folder in LIBRARIES for path in (root / folder).rglob("*.[ch]pp")})
    if not paths:
        parser.error(f"{root} holds none of plait's sources")
    faults = [fault for path in paths for fault in check_file(path.relative_to(root).as_posix(), path.read_text())]
    print(*faults, f"layers: {len(faults)} faults in {len(paths)} files", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
