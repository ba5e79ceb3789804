import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

from harness import PATIENCE, SAMPLES

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


class DatabaseTest(unittest.TestCase):
    def setUp(self) -> None:
        self.path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "test.db"
        self.own = self.enterContext(closing(sqlite3.connect(self.path, isolation_level=None)))
        self.own.executescript("CREATE TABLE t(n, s); INSERT INTO t VALUES (1, 'one'), (2, NULL)")

    def ask(self, *words: str) -> tuple[int, str, str]:
        done = subprocess.run([str(SAMPLES / "database"), str(self.path), *words], capture_output=True, text=True,
                              timeout=PATIENCE)
        return done.returncode, done.stdout, done.stderr

    def test_rows_come_in_the_order_of_the_queries(self) -> None:
        queries = [f"SELECT {i}" for i in range(100)]
        self.assertEqual(self.ask("SELECT * FROM t; SELECT 'é'; -- done", *queries),
                         (0, "1|one\n2|\né\n" + "".join(f"{i}\n" for i in range(100)), ""))

    def test_writers_wait_for_each_other(self) -> None:
        self.assertEqual(self.ask("--timeout", "20", *["UPDATE t SET n = n + 1"] * 10), (0, "", ""))
        self.assertEqual(self.own.execute("SELECT min(n) FROM t").fetchone(), (11,))

    def test_a_time_out_interrupts_a_query_and_its_connection_serves_the_next(self) -> None:
        status, rows, errors = self.ask("--connections", "1", "--timeout", "0.5", f"BEGIN; DELETE FROM t; {ENDLESS}",
                                        "SELECT count(*) FROM t")
        self.assertEqual((status, rows), (1, "2\n"))
        self.assertRegex(errors, r"\Aquery 1: .*timed out\n\Z")

    def test_a_time_out_ends_the_wait_for_a_lock(self) -> None:
        self.own.execute("BEGIN EXCLUSIVE")
        self.assertIn("timed out", self.ask("--timeout", "0.05", "SELECT * FROM t")[2])

    def test_mistakes_are_named(self) -> None:
        self.assertEqual(self.ask("SELECT * FROM missing", "SELECT 1"), (1, "1\n", "query 1: no such table: missing\n"))
        self.assertIn("left open", self.ask("BEGIN; DELETE FROM t")[2])
        self.assertIn("positive", self.ask("--timeout", "0", "SELECT 1")[2])
        self.path = self.path.with_name("missing.db")
        self.assertIn("missing.db: unable to open", self.ask("SELECT 1")[2])


if __name__ == "__main__":
    unittest.main()
