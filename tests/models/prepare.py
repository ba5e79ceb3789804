"""Usage: prepare.py FOLDER
Copies plait's sources into FOLDER with the edits of edits.py, and writes product.cpp, which includes those to compile.

Every line keeps its number. An edit whose text is gone is left out here and reported by check.py, so that it fails the
test and not the build.
"""
import sys
from pathlib import Path

from edits import ROOT, edited

COPIED = ["runtime/include", "runtime/src", "sync/include", "sync/src", "io/include", "io/src"]
COMPILED = ["runtime/src/*.cpp", "runtime/src/os/*.cpp", "runtime/src/structured/*.cpp",
            "sync/src/*.cpp", "io/src/descriptor/descriptor.cpp", "io/src/descriptor/netpoller.cpp", "io/src/descriptor/waiter.cpp"]
# What the models need of these is in stubs.cpp.
LEFT_OUT = {"block_pool", "frame_cache", "log", "runtime", "settings", "sizing", "slabs"}


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def main(folder: Path) -> None:
    for tree in COPIED:
        for source in (ROOT / tree).rglob("*.[ch]pp"):
            name = str(source.relative_to(ROOT))
            write_if_changed(folder / name, edited(name))
    sources = [path.relative_to(ROOT) for pattern in COMPILED for path in sorted(ROOT.glob(pattern))]
    lines = [f'#include "{path}"\n' for path in sources if path.stem not in LEFT_OUT]
    write_if_changed(folder / "product.cpp", "".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
