"""What needs a process of its own: deadlocks, the scheduler's log, and a trace's file while it is being written."""
import os
import signal
import time
import unittest

from programs import PATIENCE, SECCOMP_NOTICE, SUBJECT, TOOL, ProgramTest, read_paragraph, run, start


class ProcessTest(ProgramTest):
    @unittest.skipIf("thread" in os.environ["SANITIZE"], "ThreadSanitizer's own thread might wake a task")
    def test_a_deadlock_is_logged_and_thrown(self) -> None:
        lines = {"crossed-locks": r'(?s)"backward" spawned at \S+subject.cpp:\d+: waiting \(lock\).* in .*lock_both',
                 "stuck-after-io": r"waiting \(select\)", "stuck-behind-shield": r"waiting \(event\)",
                 "stuck-and-swallowing": r"waiting \(event\)", "stuck-while-pinned": r"waiting \(event\)",
                 "stuck-while-threads-start": r"waiting \(event\)", "stuck-under-seccomp": r"waiting \(event\)"}
        watched = {"PLAIT_PROCS": "8", "PLAIT_STALL": "60s", "PLAIT_DUMP_SIGNAL": "USR2",
                   "PLAIT_TRACE": str(self.trace)}
        running = [(scene, start(SUBJECT, scene, **variables))
                   for scene in lines for variables in ({"PLAIT_PROCS": "1"}, watched)]
        for scene, process in running:
            self.addCleanup(process.kill)
        for scene, process in running:
            with self.subTest(scene):
                thrown, logged = process.communicate(timeout=PATIENCE)
                self.assertIn("plait::run: deadlock", thrown)
                self.assertEqual(logged.count("deadlock"), 1)
                self.assertRegex(logged, lines[scene])

    def test_no_deadlock_is_reported_while_anything_can_wake_a_task(self) -> None:
        wakers = ("thread", "timer", "blocking-call", "signal-set", "handler", "input")
        running = {waker: start(SUBJECT, f"woken-by-{waker}") for waker in wakers}
        running["nobody"] = start(SUBJECT, "endless-sleep")
        for process in running.values():
            self.addCleanup(process.kill)
        for waker, process in running.items():
            with self.subTest(waker):
                self.assertEqual(process.communicate("\n", PATIENCE), ("", ""))
                self.assertEqual(process.returncode, -signal.SIGALRM if waker == "nobody" else 0)

    def test_the_scheduler_logs_a_line_each_interval(self) -> None:
        lines = run(SUBJECT, "woken-by-timer", PLAIT_SCHEDTRACE="100 MS", PLAIT_PROCS=3).stderr.splitlines()
        self.assertGreater(len(lines), 2)
        for line in lines:
            self.assertRegex(line, r"^plait sched \d+ms: runtime=1 procs=3 idle_procs=\d threads=\d+ "
                                   r"spinning_threads=\d idle_threads=\d+ global_queue=\d backlog=\d "
                                   r"local_queues=\[\d \d \d\]$")
        intervals = [int(line.split()[2].removesuffix("ms:")) // 100 for line in lines]
        self.assertEqual(intervals, sorted(set(intervals)))

    def test_a_running_program_shows_its_trace_and_keeps_its_file(self) -> None:
        with start(SUBJECT, "until-input", PLAIT_TRACE=str(self.trace)) as process:
            read_paragraph(process)
            deadline = time.monotonic() + PATIENCE
            while '"idler"' not in run(TOOL, "summary", self.trace).stdout:
                self.assertLess(time.monotonic(), deadline)
            self.record(SUBJECT, "odd-names")
            self.assertEqual(len(list(self.folder.glob("a trace.*"))), 1)
            process.communicate("\n", PATIENCE)
        self.assertEqual(self.tables()[0]["idler"]["count"], 3)

    def test_the_dump_signal_saves_the_flight_recorder(self) -> None:
        with start(SUBJECT, "until-input", PLAIT_TRACE=str(self.trace), PLAIT_TRACE_WINDOW="5s",
                   PLAIT_DUMP_SIGNAL="sigquit") as process:
            read_paragraph(process)
            process.send_signal(signal.SIGQUIT)
            assert process.stderr
            heading = next(line for line in process.stderr if SECCOMP_NOTICE not in line)
            self.assertIn("task dump: 8 tasks in all", heading)
            self.assertEqual(self.tables()[0]["idler"]["count"], 3)
            process.communicate("\n", PATIENCE)


if __name__ == "__main__":
    unittest.main()
