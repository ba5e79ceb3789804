"""Usage: prepare.py FOLDER
Copies plait's sources into FOLDER with the edits of edits.py, and writes product.cpp, which includes those to compile.

Every line keeps its number. An edit whose text is gone is left out here and reported by check.py, so that it fails the
test and not the build.
"""
import sys
from pathlib import Path

from edits import ROOT, SOURCES, edited

COMPILED = ["runtime/src/*/*.cpp", "sync/src/*.cpp", "io/src/descriptor/*.cpp"]
# What the models need of these is in stubs.cpp, or comes from plait::io.
LEFT_OUT = ["config/*", "diagnostics/*", "jobs/*", "memory/*", "core/runtime.cpp", "core/shared_core.cpp",
            "core/simulated_runtime.cpp", "os/kernel_file.cpp", "os/shared_object.cpp", "os/threads.cpp",
            "task/log.cpp", "task/task_walk.cpp", "threads/detached_call.cpp", "descriptor/ring.cpp"]


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def main(folder: Path) -> None:
    for source in SOURCES:
        write_if_changed(folder / source.relative_to(ROOT), edited(source))
    compiled = [path for pattern in COMPILED for path in sorted(ROOT.glob(pattern))
                if not any(map(path.match, LEFT_OUT))]
    write_if_changed(folder / "product.cpp", "".join(f'#include "{path.relative_to(ROOT)}"\n' for path in compiled))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
