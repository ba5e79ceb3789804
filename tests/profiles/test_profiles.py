"""Profiles as `go tool pprof` reads them."""
import os
import re
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

SUBJECT, SANITIZE = os.environ["SUBJECT"], os.environ["SANITIZE"]
ROUTE = ["burn", "inlined", "shared", "middle", "route"]


@dataclass
class Sample:
    labels: dict[str, str]
    milliseconds: float
    stack: list[str]


def run(*command: object, feed: str = "", **variables: object) -> str:
    done = subprocess.run([str(word) for word in command], input=feed, capture_output=True, encoding="utf-8",
                          timeout=100, env=os.environ | {name: str(value) for name, value in variables.items()})
    assert done.returncode == 0, done
    return done.stdout


def pprof(path: object, *flags: str) -> str:
    return run("go", "tool", "pprof", "-unit=ms", *flags, path)


def read(path: object, kind: str = "cpu") -> list[Sample]:
    samples = []
    for block in re.split(r"-+\+-+\n", pprof(path, "-traces", f"-sample_index={kind}"))[1:-1]:
        labels, value, frames = re.findall(r"(?s)^((?: *\w+:  [^\n]*\n)*) *([\d.]+)(?:ms)?   (.*)", block)[0]
        stack = [line.strip().removesuffix(" (inline)") for line in frames.splitlines()]
        if float(value):
            samples.append(Sample(dict(re.findall(r"(\w+):  (.*)", labels)), float(value), stack))
    return samples


def stacks(samples: list[Sample], task: str | None, start: str = "burn") -> list[list[str]]:
    """From that function outwards, without the coroutines that plait's combinators add."""
    found = {tuple(frame for frame in each.stack[each.stack.index(start):] if not frame.startswith("plait::"))
             for each in samples if each.labels.get("task") == task and start in each.stack}
    return [list(each) for each in found]


class ProfileTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.profile = self.folder / "a profile"

    def test_a_native_stack_goes_on_through_the_awaits_and_the_parents(self) -> None:
        run(SUBJECT, "compute", "-", PLAIT_PROFILE=self.profile)
        samples = read(self.profile)
        self.assertEqual(stacks(samples, "in place"), [ROUTE])
        self.assertEqual(stacks(samples, "resumed"), [ROUTE])
        self.assertEqual(stacks(samples, r"line\x0abreak \x1b[31m " + "x" * 110), [ROUTE])
        self.assertEqual(stacks(samples, "parent"), [[*ROUTE[:3], "child", "parent"]])
        self.assertEqual(stacks(samples, "forker"), [[*ROUTE[:3], "second_branch", "forker"]])
        self.assertEqual(stacks(samples, "deep"), [[*ROUTE[:3], *["descend"] * 64, "(frames left out)"]])
        [job] = stacks(samples, "plain job")
        self.assertNotIn("compute_in_turn", job)

        with self.subTest("a label selects, and lines have their time"):
            listing = pprof(self.profile, "-tagfocus=task=^resumed$", "-list=^(shared|route)$",
                            f"-source_path={Path(__file__).parent}")
            self.assertRegex(listing, r"\. +\d+ms +\d+:  inlined\(\);  // where the time goes")
            self.assertRegex(listing, r"\. +\d+ms +\d+:  co_await middle\(suspends\);  // where the route awaits")
            total, chosen = re.findall(r"(?s)samples = (\d+)ms.* for (\d+)ms",
                                       pprof(self.profile, "-tagfocus=task=^resumed$", "-top"))[0]
            self.assertLess(0, int(chosen))
            self.assertLess(int(chosen), int(total) / 2)

    def test_a_stripped_program_still_has_its_awaits(self) -> None:
        run(os.environ["STRIP"], "-o", self.folder / "stripped", SUBJECT)
        run(self.folder / "stripped", "wait", self.profile)
        [stack] = stacks(read(self.profile, "wait"), "waiter 0", "await_event")
        self.assertEqual(stack, ["await_event", "named_waiter", "wait_until_stopped"])

    def test_threads_outside_a_runtime_are_sampled(self) -> None:
        count, dropped = map(int, run(SUBJECT, "compute-outside", self.profile).split())
        samples = read(self.profile)
        self.assertEqual({tuple(stack[:2]) for stack in stacks(samples, None)}, {("burn", "own_thread")})
        self.assertEqual((sum(each.milliseconds for each in samples), dropped), (10 * count, 0))

    def test_a_wait_counts_for_its_awaits_its_name_and_its_reason(self) -> None:
        run(SUBJECT, "wait", self.profile)
        samples = read(self.profile, "wait")
        outer = ["wait_in_fork", "wait_until_stopped"]
        self.assertEqual(stacks(samples, "waiter 0", "await_event"),
                         [["await_event", "named_waiter", "wait_until_stopped"]])
        self.assertEqual(stacks(samples, "first branch", "first_branch"), [["first_branch", *outer]])
        self.assertEqual(stacks(samples, "forker", "nap"), [["nap", *outer]])
        self.assertIn(["(blocking call)", "block_until", "wait_until_stopped"],
                      stacks(samples, "blocker", "(blocking call)"))
        reasons = {(each.stack[0], each.labels["reason"]) for each in samples}
        self.assertLessEqual({("await_event", "event"), ("nap", "timer"), ("(blocking call)", "blocking")}, reasons)
        self.assertGreaterEqual(sum(each.milliseconds for each in samples if each.stack[0] == "await_event"), 99)

    def test_stacks_beyond_the_memory_keep_only_their_time(self) -> None:
        run(SUBJECT, "overflow", self.profile)
        samples = read(self.profile, "wait")
        self.assertIn(len(samples), range(10, 1000))
        self.assertGreater(sum(each.milliseconds for each in samples if each.stack == ["(dropped)"]), 500 * 99)

    def test_tasks_may_throw_allocate_load_libraries_and_be_preempted(self) -> None:
        run(SUBJECT, "stress", self.profile)
        samples = read(self.profile)
        self.assertTrue(any("throw_from" in each.stack for each in samples))
        for each in samples:
            self.assertRegex(each.labels.get("task", "thrower "), "^thrower x*$")

    @unittest.skipIf(SANITIZE, "the sanitizers do not follow a fork of several threads")
    def test_a_forked_child_has_its_own_profile_and_exit_writes_each(self) -> None:
        run(SUBJECT, "fork-and-exit", self.profile)
        for path, names in (self.profile, {"before the fork", "after the fork"}), (f"{self.profile}.child", {"child"}):
            self.assertEqual({each.labels["task"] for each in read(path) if "task" in each.labels}, names)

    @unittest.skipIf(SANITIZE, "the sanitizers do not follow a fork of several threads")
    def test_a_forked_child_does_not_keep_the_file_locked(self) -> None:
        self.assertEqual(run(SUBJECT, "restart-beside-child", self.profile), "")

    def test_workers_are_sampled_without_preemption_in_a_program_that_blocks_signals(self) -> None:
        run(SUBJECT, "block-signals", self.profile)
        self.assertTrue(any("burn" in each.stack for each in read(self.profile)))

    def test_the_program_keeps_its_own_signals(self) -> None:
        run(SUBJECT, "share-signals", self.profile)

    @unittest.skipIf("thread" in SANITIZE, "ThreadSanitizer's own thread might wake a task")
    def test_a_deadlock_is_still_found(self) -> None:
        self.assertIn("deadlock", run(SUBJECT, "deadlock", "-", PLAIT_PROFILE=self.profile))

    def test_each_mistake_is_named(self) -> None:
        expected = ["misuse: .*no profile is running", "error: create the profile .*in no folder: No such file",
                    "error: .*frequency must be", "error: .*memory must be", "fine",
                    "misuse: .*a profile is already running", "error: write the profile /dev/full: No space",
                    "misuse: .*no profile is running", "error: .*replaced plait's handler of SIGURG",
                    "error: .*process_vm_readv: Operation not permitted"]
        for line, pattern in zip(run(SUBJECT, "misuse", self.profile).splitlines(), expected, strict=True):
            self.assertRegex(line, pattern)
        self.assertIn("create the profile", run(SUBJECT, "compute", "-", PLAIT_PROFILE=self.folder))

    def test_functions_have_short_names(self) -> None:
        names = {"malloc": "malloc", "memcpy@@GLIBC_2.14": "memcpy", "parse.cold": "parse",
                 "operator_of": "operator_of", "_ZN12_GLOBAL__N_15routeEi.resume": "route",
                 "_ZN3app3BoxIiE4takeB5cxx11Ev": "app::Box::take",
                 "_ZN3app4sortITkSt8integraliEEvT_": "app::sort",
                 "_Znwm": "operator new", "_ZdaPv": "operator delete[]",
                 "serve(serve(int)::_Z5servei.Frame*) [clone .actor]": "serve",
                 "std::vector<int> const& (anonymous namespace)::pick<int, (2)<(3)>(int)": "pick",
                 "main::{lambda(int)#2}::operator()(int) const": "main::{lambda#2}::operator()",
                 "bool std::operator< <char>(a const&, a const&)": "std::operator<",
                 "a::operator->() const &": "a::operator->", "a::operator bool() const": "a::operator bool",
                 "plait::task<> construct(T) [T = int]": "construct",
                 "{anonymous}::run()::<lambda(int)> mutable": "run::{lambda}"}
        self.assertEqual(run(SUBJECT, "name-symbols", "-", feed="\n".join(names)).splitlines(), list(names.values()))


if __name__ == "__main__":
    unittest.main()
