"""The gdb command gives what the program's own dump does."""
import re
import unittest
from pathlib import Path

from programs import PATIENCE, SUBJECT, ProgramTest, run

GDB = ("gdb", "-nx", "-batch", "-x", Path(__file__).parents[2] / "tools" / "plait-gdb.py")


def timeless(dump: str) -> str:
    return re.sub(r" for [\d.]+ s( to [\d.]+ s)?\n", " for a while\n", dump)


class GdbTest(ProgramTest):
    def test_a_live_process_and_its_core_give_the_same_dump(self) -> None:
        # gdb starts the program, since attaching to one takes a privilege. It stops once it has printed its dump.
        core = self.folder / "core"
        commands = ("set print thread-events off", "handle SIGURG nostop noprint pass",
                    "break await_input", "run", "echo <gdb>", "plait-tasks", "echo <gdb>", f"gcore {core}")
        done = run(*GDB, *(word for command in commands for word in ("-ex", command)), "--args", SUBJECT, "until-input",
                   MALLOC_ARENA_MAX=1, PLAIT_PROCS=1)
        own, live, _ = done.stdout.split("<gdb>")
        self.assertRegex(live, r'(?m)^3 tasks "idler" attempt="2" request="a\\x0a" .*: waiting \(select\) for .* s\n'
                               r".* in .*stuck_after_io", done.stderr)
        self.assertRegex(live, r"(?s)\A8 tasks in all\n.*: running\n\Z")
        self.assertIn(timeless(live) + "\n", timeless(own))
        dead = run(*GDB, "-ex", "plait-tasks", SUBJECT, core).stdout
        self.assertIn(timeless(live), timeless(dead))
        # The core's clock has stopped, and the live one's has gone on.
        waits = [float(re.findall(r"([\d.]+) s\n", text)[0]) for text in (own, dead, live)]
        self.assertEqual(waits, sorted(waits))
        self.assertLess(waits[-1], PATIENCE)

    def test_another_program_gets_a_clear_error(self) -> None:
        self.assertIn("does not use plait", run(*GDB, "-ex", "plait-tasks", "/bin/true").stderr)


if __name__ == "__main__":
    unittest.main()
