"""The execution trace, through plait-trace."""
import json
import os
import random
import struct
import unittest
from collections import defaultdict
from typing import Any

from programs import DIAGNOSE, ODD_NAMES, RECORDED, SUBJECT, TOOL, ProgramTest, parse_tables, run

CAUSES = {"GET /thumbnail": "execution", "GET /status": "scheduler wait", "GET /quote": "network wait",
          "GET /cart": "sync wait", "GET /retry": "timer wait", "GET /scan": "syscall execution",
          "GET /query": "syscall blocking", "GET /report": "preempted"}
COMMANDS = ("json", "html", "slowest", "summary")


def chief_cause(row: dict[str, float]) -> str:
    return max(CAUSES.values(), key=lambda cause: row[cause])


def total(row: dict[str, float]) -> float:
    return sum(row[cause] for cause in CAUSES.values())


class TraceTest(ProgramTest):
    def events(self) -> list[dict[str, Any]]:
        return list(json.loads(self.output(TOOL, "json", self.trace))["traceEvents"])

    def test_a_recorded_trace_puts_each_slow_request_under_its_cause(self) -> None:
        self.trace = RECORDED
        tasks, regions = self.tables()
        self.assertEqual({name: chief_cause(tasks[name]) for name in CAUSES}, CAUSES, tasks)
        self.assertEqual({name: chief_cause(row) for name, row in regions.items()},
                         {"resize image": "execution", "ask upstream": "network wait"})
        self.assertIn("events: 865,", self.output(TOOL, "summary", self.trace))
        self.assertEqual((len(tasks), round(sum(map(total, tasks.values())))), (14, 454))  # As the first release said.
        self.assertGreater(tasks["hasher"]["scheduler wait"], 0)  # It is a child, and waited for its first run.
        self.assertLessEqual({"hand-off", "preemption"}, {each["name"] for each in self.events() if each["ph"] == "i"})

    def test_a_task_that_loses_its_processor_is_shown_to_have(self) -> None:
        self.record(SUBJECT, "displaced", PLAIT_PROCS=1)
        tasks = self.tables()[0]
        self.assertGreater(tasks["caller"]["syscall blocking"], 0)
        self.assertGreater(tasks["spinner"]["preempted"], 0)
        self.assertLessEqual({"hand-off", "preemption"}, {each["name"] for each in self.events() if each["ph"] == "i"})

    def test_each_slow_request_has_time_under_its_cause(self) -> None:
        # Which cause comes first depends on the machine's load, and so does whether a processor is taken in time.
        self.record(DIAGNOSE)
        tasks = self.tables()[0]
        for name, cause in CAUSES.items():
            self.assertEqual(tasks[name]["count"], 1)
            self.assertGreaterEqual(total(tasks[name]), 99.5)
            if cause not in ("syscall blocking", "preempted"):
                self.assertGreater(tasks[name][cause], 0, name)
        for cause in ("network wait", "timer wait"):
            self.assertEqual([CAUSES[name] for name in CAUSES if tasks[name][cause] > 0], [cause])

    def test_json_is_in_causal_order_with_a_track_for_each_processor(self) -> None:
        for procs in (1, 2, 8):
            with self.subTest(procs=procs):
                self.check_causal_order(procs)

    def check_causal_order(self, procs: int) -> None:
        self.record(SUBJECT, "ring", 1500, PLAIT_PROCS=procs)
        events = self.events()
        titles = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
        self.assertIn(sum(title.startswith("processor ") for title in titles.values()), range(min(procs, 2), procs + 1))

        spans = defaultdict(list)
        for each in events:
            if each["ph"] == "X":
                for owner in (titles[each["tid"]], each["args"]["task"]):
                    spans[owner].append((round(each["ts"] * 1000), round((each["ts"] + each["dur"]) * 1000)))
        for owner, stretches in spans.items():
            self.assertTrue(all(a[1] <= b[0] for a, b in zip(stretches, stretches[1:])), owner)

        sent = {each["id"]: each["ts"] for each in events if each["ph"] == "s"}
        ran = {each["id"]: each["ts"] for each in events if each["ph"] == "f"}
        self.assertGreater(len(sent), 1000)
        self.assertTrue(all(sent[arrow] <= ran[arrow] for arrow in sent))
        tasks = self.tables()[0]
        self.assertEqual(tasks["link"]["count"], 8)
        self.assertEqual(max(row["count"] for site, row in tasks.items() if "subject.cpp:" in site), 200)

    def test_a_trace_that_begins_midway_knows_the_tasks_from_before(self) -> None:
        for scene in ("started-midway", "flight"):
            with self.subTest(scene):
                self.output(SUBJECT, scene, self.trace)
                tasks = self.tables()[0]
                self.assertNotIn("forgotten", tasks)
                self.assertEqual(chief_cause(tasks["early sleeper"]), "timer wait")
                self.assertEqual(chief_cause(tasks["early waiter"]), "sync wait")
                self.assertEqual(tasks["early waiter"]["count"], 1)
                self.assertAlmostEqual(total(tasks["early waiter"]), total(tasks["early sleeper"]), delta=0.01)
        self.assertAlmostEqual(total(tasks["early sleeper"]), 100, delta=0.1)
        self.assertIn("late riser", tasks)

    def test_the_environment_can_ask_for_a_flight_recorder(self) -> None:
        self.record(DIAGNOSE, "--slow-ms", 30, PLAIT_TRACE_WINDOW="0.06s")
        self.assertIn(", 60.0", self.output(TOOL, "summary", self.trace).replace("59.9", "60.0"))
        self.assertNotIn("GET /thumbnail", self.tables()[0])

    def test_names_stay_text(self) -> None:
        self.record(SUBJECT, "odd-names")
        summary = self.output(TOOL, "summary", self.trace)
        slowest = self.output(TOOL, "slowest", self.trace, "--top", 99)
        self.assertNotRegex(summary + slowest, "[\x00-\x09\x0b-\x1f\x7f-\x9f]")
        for names in (*parse_tables(summary), {each["name"] for each in self.events()}):
            self.assertLessEqual(set(ODD_NAMES), set(names))

    def test_a_cut_off_file_gives_what_it_holds(self) -> None:
        self.record(SUBJECT, "ring", 2000, PLAIT_PROCS=1)
        whole = self.trace.read_bytes()
        for size in (24, 30, 90, len(whole) // 2, len(whole) - 1):
            self.trace.write_bytes(whole[:size])
            for command in COMMANDS:
                done = run(TOOL, command, self.trace)
                self.assertEqual(done.returncode, 0)
                self.assertIn("warning: the trace is cut off", done.stderr)
            if size != len(whole) // 2:  # Which thread's events come first is a matter of chance.
                self.assertEqual("link" in parse_tables(done.stdout)[0], size > 90)

    def test_a_damaged_file_is_refused_and_its_start_can_be_read(self) -> None:
        whole = RECORDED.read_bytes()
        # The second block's type and its size, and then a tail of zeros, as after a power cut.
        for damaged, offset in ((whole[:48] + b"?" + whole[49:], 48), (whole[:55] + b"?" + whole[56:], 48),
                                (whole[:-24] + bytes(4096), len(whole) - 24), (whole + b"\n", len(whole))):
            self.trace.write_bytes(damaged)
            done = run(TOOL, "summary", self.trace)
            self.assertEqual((done.returncode, done.stdout), (1, ""))
            self.assertIn(f"is damaged at byte {offset}.", done.stderr)
            self.trace.write_bytes(damaged[:offset])
            self.assertEqual(run(TOOL, "summary", self.trace).returncode, 0)

    def test_a_huge_file_is_refused_unread(self) -> None:
        self.trace.write_bytes(RECORDED.read_bytes())
        os.truncate(self.trace, 17 << 30)  # It is sparse.
        done = run(TOOL, "summary", self.trace)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r"is too large: this machine's memory allows \d+ MiB")

    def test_damage_anywhere_causes_no_crash(self) -> None:
        self.record(DIAGNOSE, "--slow-ms", 2)
        whole = self.trace.read_bytes()
        dice = random.Random(1)
        for attempt in range(30):
            damaged = bytearray(whole)
            for _ in range(1 + attempt // 2):
                damaged[dice.randrange(16, len(whole))] ^= 1 << dice.randrange(8)
            self.trace.write_bytes(damaged)
            done = run(TOOL, COMMANDS[attempt % 4], self.trace)
            self.assertEqual(done.returncode, "is damaged at byte" in done.stderr, done.stderr)

    def test_dropped_events_are_reported(self) -> None:
        self.trace.write_bytes(struct.pack("<8sIIQ IIQQ", b"plaittrc", 1, 7, 1000, 4, 16, 2000, 123))
        done = run(TOOL, "summary", self.trace)
        self.assertIn("dropped: 123,", done.stdout)
        self.assertIn("warning: 123 events were dropped", done.stderr)

    def test_a_wrong_file_gets_a_clear_error(self) -> None:
        for contents, complaint in ((b"", "is not a plait trace: it is empty"), (b"{}" * 99, "is not a plait trace"),
                                    (b"plaittrc\1", "cut off inside its header"),
                                    (struct.pack("<8sIIQ", b"plaittrc", 2, 0, 0), "of version 2")):
            self.trace.write_bytes(contents)
            done = run(TOOL, "summary", self.trace)
            self.assertEqual((done.returncode, done.stdout), (1, ""))
            self.assertIn(complaint, done.stderr)
        self.assertIn("No such file", run(TOOL, "json", self.folder / "missing").stderr)
        self.assertIn("Is a directory", run(TOOL, "html", self.folder).stderr)
        self.assertIn("choose from: summary slowest json html", run(TOOL, "sum", self.trace).stderr)
        self.assertIn("create the trace /nonexistent/x", run(DIAGNOSE, PLAIT_TRACE="/nonexistent/x").stderr)


if __name__ == "__main__":
    unittest.main()
