"""How plait-trace divides time into occurrences, and what it says of the slowest."""
import os
import re
import socket
import time
import unittest

from made_up import LOCK, NETWORK, TIMER, MadeUp
from programs import PATIENCE, RECORDED, SUBJECT, TOOL, ProgramTest, parse_tables, run, start

HTTP = os.environ["HTTP"]
IDLE = "(idle connection)"


class RequestTest(ProgramTest):
    def slowest(self, *options: object) -> list[str]:
        return self.output(TOOL, "slowest", self.trace, *options).rstrip().split("\n\n")[1:]

    def test_each_naming_is_an_occurrence_and_has_its_own_time(self) -> None:
        made = MadeUp()
        made.spawn(1)
        for took, name in [*((each, "health") for each in range(1, 201)), (300, "report"), (0.5, "health")]:
            with made.running(1, NETWORK):
                made.name(1, name)
            made.now += took
            made.wake(1, NETWORK, 20)
            with made.running(1, NETWORK):
                made.name(1, IDLE)
            made.now += 1000
            made.wake(1, NETWORK, 30)
        self.trace.write_bytes(made.file())
        rows = {name: [row[column] for column in ("count", "median", "p99", "max", "network wait")]
                for name, row in self.tables()[0].items()}
        self.assertEqual(rows, {IDLE: [202, 1000, 1000, 1000, 202_000], "health": [201, 100, 198, 200, 20_100.5],
                                "report": [1, 300, 300, 300, 300]})
        worst, second = self.slowest("--top", 2)
        self.assertEqual(worst, '1. "report" took 300.000 ms, from 220100.000\n   time: network wait 300.000\n'
                                "   longest wait: network wait 300.000\n     at a.cpp:20")
        self.assertRegex(second, r'^2. "health" took 200.000 ms, .*; the median of 201 is 100.000\n')
        for spelling in ("health", '"health"', "HEAL"):
            self.assertIn('1. "health" took 200.000 ms', self.slowest("--name", spelling)[0])
        self.assertIn("took 1000.000 ms", self.slowest("--name", "idle")[0])
        refused = run(TOOL, "slowest", self.trace, "--name", "cart\x1b")
        self.assertEqual((refused.returncode, refused.stdout), (1, ""))
        self.assertIn(r'no name, region or spawn site with "cart\u001b"', refused.stderr)

    def test_the_wait_for_a_processor_before_the_naming_is_the_requests(self) -> None:
        made = MadeUp()
        made.spawn(1)
        with made.running(1, NETWORK):
            made.name(1, IDLE)
        made.now += 500
        made.spawn(2)
        made.wake(1, NETWORK, 20)
        with made.running(2):
            made.now += 2  # Too long for the name to reach back over it.
            made.name(2, "indexer")
            made.now += 40
        with made.running(1):
            made.name(1, "status")
            made.now += 1
        self.trace.write_bytes(made.file())
        self.assertEqual(self.slowest()[0].split("\n"), [
            '1. "status" took 43.000 ms, from 500.000', "   time: scheduler wait 42.000, execution 1.000",
            "   longest wait: scheduler wait 42.000", "     at a.cpp:20", '   processor held by "indexer" for 40.000',
            "   processor held by a.cpp:10 for 2.000"])

    def test_a_lock_is_blamed_on_whoever_held_it_and_not_on_the_last_in_the_queue(self) -> None:
        made = MadeUp()
        for task, name, reason in ((1, "backup", TIMER), (2, "ahead", LOCK), (3, "cart", LOCK)):
            made.spawn(task)
            with made.running(task, reason):
                made.name(task, name)
        made.now += 90
        made.wake(1, TIMER, 20)
        with made.running(1):
            made.wake(2, LOCK, 30)
        with made.running(2):
            made.now += 10
            made.wake(3, LOCK, 40)
        with made.running(3):
            pass
        self.trace.write_bytes(made.file())
        self.assertEqual(self.slowest("--name", "cart")[0].split("\n")[2:], [
            "   longest wait: sync wait (lock) 100.000", "     at a.cpp:40",
            '   lock held by "backup" for 90.000, mostly in timer wait at a.cpp:20',
            '   lock held by "ahead" for 10.000, mostly in execution'])

    def test_a_trace_of_the_first_release_has_its_holders(self) -> None:
        self.trace = RECORDED
        self.assertIn('lock held by "backup" for 30.0', self.slowest("--name", "GET /cart")[0])
        self.assertIn('processor held by "indexer" for 30.', self.slowest("--name", "GET /status")[0])

    def test_children_branches_and_jobs_count_where_their_author_expects(self) -> None:
        for procs in (1, 2):
            with self.subTest(procs=procs):
                self.record(SUBJECT, "requests", PLAIT_PROCS=procs)
                tasks, regions = self.tables()
                self.assertEqual([tasks[name]["count"] for name in ("twice", "fan out", "branch", "job")], [2, 1, 1, 3])
                # Only the children wait for timers, and only the second branch for the network.
                for row in (tasks["fan out"], regions["all"]):
                    self.assertGreater(row["timer wait"], 0)
                    self.assertGreater(row["network wait"], 0)
                for row in (tasks["branch"], regions["first"], tasks["twice"], tasks["job"]):
                    self.assertEqual((row["timer wait"], row["network wait"]), (0, 0))
                self.assertGreater(regions["first"]["sync wait"], 0)
                self.assertNotIn("include/plait", "".join([*tasks, *self.slowest("--top", 99)]))

    def test_a_flight_recording_has_the_awaits_of_a_request_that_is_stuck(self) -> None:
        lines = self.output(SUBJECT, "stuck-request", self.trace).split()
        (found,) = self.slowest()
        self.assertRegex(found, r'^1. "stuck" took over .*, having begun before the trace, and had not ended\n')
        self.assertEqual(re.findall(r"(?m)^     at \S*subject.cpp:(\d+)$", found), lines, found)

    def test_the_awaits_go_on_through_a_time_out(self) -> None:
        lines = self.output(SUBJECT, "slow-request", PLAIT_TRACE=self.trace, PLAIT_PROCS=1).split()
        (found,) = self.slowest("--name", "stuck")
        self.assertEqual(re.findall(r"(?m)^     at \S*subject.cpp:(\d+)$", found), lines, found)

    @unittest.skipUnless(HTTP, "plait::http is not built")
    def test_each_http_request_is_one_occurrence_and_the_pauses_are_none(self) -> None:
        with start(HTTP, "--port", "0", PLAIT_TRACE=str(self.trace)) as server:
            self.addCleanup(server.kill)
            assert server.stdout
            port = int(server.stdout.readline().rpartition(":")[2])
            with socket.create_connection(("127.0.0.1", port), PATIENCE) as kept, kept.makefile("rb") as answers:
                for pipelined in (1, 1, 1, 2):
                    kept.sendall(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n" * pipelined)
                    for _ in range(pipelined):
                        self.assertIn(b"Hello, world!\n", answers)
                deadline = time.monotonic() + PATIENCE
                while parse_tables(run(TOOL, "summary", self.trace).stdout)[0].get(IDLE, {}).get("count") != 4:
                    self.assertLess(time.monotonic(), deadline)
                time.sleep(0.05)
            self.output("h2load", "-n", 7, "-m", 3, f"http://127.0.0.1:{port}/metrics")
            server.terminate()
            server.communicate(timeout=PATIENCE)
        (tasks,) = self.tables()
        self.assertEqual([tasks[name]["count"] for name in ("GET /", "GET /metrics", IDLE)], [5, 7, 4])
        self.assertGreaterEqual(tasks[IDLE]["max"], 49)
        self.assertNotIn(IDLE, "".join(each.split("\n")[0] for each in self.slowest("--top", 99)))


if __name__ == "__main__":
    unittest.main()
