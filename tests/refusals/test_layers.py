"""scripts/layers.py accepts this tree, and refuses each kind of breach in a small one."""
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def check(root: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, ROOT / "scripts/layers.py", root], capture_output=True, text=True)


def check_one(name: str, text: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.parent.mkdir(parents=True)
        path.write_text(text)
        return check(Path(folder))


class Layers(unittest.TestCase):
    def test_the_project_keeps_its_layers(self) -> None:
        done = check(ROOT)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_each_breach_is_reported_with_its_place(self) -> None:
        for name, text, message in [
            ("runtime/src/queue/a.cpp", '#include "scheduler/worker.hpp"', "scheduler/ is not one"),
            ("runtime/src/queue/a.cpp", "#include <scheduler/worker.hpp>", "scheduler/ is not one"),
            ("runtime/src/queue/a.cpp", '#include "../scheduler/worker.hpp"', "from the root"),
            ("runtime/src/diagnostics/trace/a.hpp", '#include "core/runtime_core.hpp"', "core/ is not one"),
            ("runtime/src/loose.cpp", "", "put it in a folder"),
            ("runtime/src/unknown/a.cpp", '#include "os/cpu.hpp"', "put it in a folder"),
            ("runtime/include/plait/runtime/a.hpp", "#include <plait/sync/event.hpp>", "must not depend on sync"),
            ("io/src/descriptor/a.cpp", '#include "sockets/socket.hpp"', "sockets/ is not one"),
            ("io/src/files/a.cpp", "#include <plait/tls.hpp>", "must not depend on tls"),
            ("io/tls/src/a.cpp", "#include <plait/runtime/detail/record.hpp>", "private to runtime"),
            ("samples/a.cpp", "#include <plait/io/detail/layer.hpp>", "private to io"),
            ("sync/src/a.cpp", "int budget = detail::this_thread().budget;", "plait::detail is private"),
            ("sync/src/a.cpp", "using ::plait::detail::task_record;", "plait::detail is private"),
            ("io/include/plait/io/a.hpp", "namespace plait::detail {", "plait::detail is private"),
            ("io/include/plait/io/a.hpp", "using namespace detail;", "plait::detail is private"),
        ]:
            with self.subTest(name=name, text=text):
                done = check_one(name, text)
                self.assertEqual(done.returncode, 1, done.stderr)
                self.assertRegex(done.stdout, f"{name}:1: .*{message}")

    def test_a_long_file_is_refused(self) -> None:
        self.assertEqual(check_one("sync/src/a.cpp", "\n" * 450).returncode, 0)
        self.assertIn("more than 450 lines", check_one("sync/src/a.cpp", "\n" * 451).stdout)

    def test_what_only_looks_like_a_breach_is_accepted(self) -> None:
        for name, text in [
            ("runtime/src/scheduler/a.cpp", '#include "queue/run_queue.hpp"\n#include "scheduler/worker.hpp"'),
            ("sync/src/a.cpp", "#include <plait/runtime/lowlevel/wait.hpp>\n#include <plait/sync/detail/feed.hpp>"),
            ("io/asio/src/a.cpp", 'io_detail::f(asio::detail::g("detail::"));  // not detail::h'),
        ]:
            with self.subTest(text=text):
                done = check_one(name, text)
                self.assertEqual(done.returncode, 0, done.stdout + done.stderr)


if __name__ == "__main__":
    unittest.main()
