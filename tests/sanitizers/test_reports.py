"""A sanitizer reports each fault in a user's tasks, and nothing in tasks that have none."""
import os
import subprocess
import unittest

FAULTS = {
    "address": {"dead-frame": "heap-use-after-free", "dead-capture": "use-after-poison",
                "read-into-freed": "heap-use-after-free", "leak": "64 byte(s) leaked in 1 allocation"},
    "thread": {"dead-frame": "heap-use-after-free", "race": "data race", "race-between-awaits": "data race"},
}
CLEAN = ("hand-overs", "exit-while-running")


def run(scene: str, procs: int) -> subprocess.CompletedProcess[str]:
    settings = {"ASAN_OPTIONS": "symbolize=0", "TSAN_OPTIONS": "symbolize=0:halt_on_error=1:atexit_sleep_ms=0",
                "PLAIT_PROCS": str(procs)}
    return subprocess.run([os.environ["SUBJECT"], scene], capture_output=True, text=True, timeout=100,
                          env=os.environ | settings)


class ReportTest(unittest.TestCase):
    def test_each_fault_is_reported(self) -> None:
        for scene, report in FAULTS["thread" if "thread" in os.environ["SANITIZE"] else "address"].items():
            with self.subTest(scene):
                done = run(scene, 2 if scene.startswith("race") else 1)
                self.assertIn(report, done.stderr)
                self.assertNotEqual(done.returncode, 0)

    def test_a_right_program_gets_no_report(self) -> None:
        for scene in CLEAN:
            for procs in (1, 2, 8):
                with self.subTest(scene, procs=procs):
                    done = run(scene, procs)
                    complaints = [line for line in done.stderr.splitlines() if "under a seccomp filter" not in line]
                    self.assertEqual((done.returncode, complaints), (0, []))


if __name__ == "__main__":
    unittest.main()
