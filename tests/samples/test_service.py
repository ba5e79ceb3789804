import http.client
import importlib
import json
import sys
import threading
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness import PATIENCE, SampleTest, run

sys.path.append(str(Path(__file__).parents[2] / "scripts"))
postgres = importlib.import_module("postgres")


class Prices(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        known = self.path == "/?name=green%20%26%20black"
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n2.5" if known else b"HTTP/1.0 404 Not Found\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass


class ServiceTest(SampleTest):
    database: Any

    @classmethod
    def setUpClass(cls) -> None:
        cls.database = cls.enterClassContext(postgres.Postgres())

    def setUp(self) -> None:
        prices = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Prices))
        threading.Thread(target=prices.serve_forever, args=(0.02,)).start()
        self.addCleanup(prices.shutdown)
        self.start("service", "--database", self.database.address, "--prices", f"http://127.0.0.1:{prices.server_port}")

    def ask(self, method: str, target: str, body: object = None) -> tuple[int, Any]:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE)) as connection:
            connection.request(method, target, None if body is None else json.dumps(body))
            reply = connection.getresponse()
            text = reply.read().decode()
            return reply.status, json.loads(text) if reply.getheader("Content-Type") == "application/json" else text

    def eventually(self, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not holds():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def sleepers(self) -> int:
        return int(run(postgres.program("psql"), "-XAt", self.database.address, "-c",
                       "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"))

    def test_items_are_kept_and_users_text_stays_text(self) -> None:
        status, item = self.ask("POST", "/items", {"name": "é'); drop table items; --"})
        self.assertEqual((status, item["name"]), (201, "é'); drop table items; --"))
        path = f"/items/{item['id']}"
        self.assertEqual(self.ask("GET", path), (200, item))
        self.assertEqual(self.ask("GET", f"/items?after={item['id'] - 1}"), (200, [item]))
        self.assertEqual([self.ask(method, path)[0] for method in ("DELETE", "DELETE", "GET")], [204, 404, 404])
        for bad in ([], {"name": 1}, {"name": "\0"}):
            self.assertEqual(self.ask("POST", "/items", bad)[0], 400)
        self.assertEqual(self.ask("GET", "/items/1;x")[0], 400)
        self.assertIn("plait_waiting_tasks", self.ask("GET", "/metrics")[1])

    def test_a_quote_asks_the_other_service(self) -> None:
        known, unknown = (self.ask("POST", "/items", {"name": name})[1] for name in ("green & black", "other"))
        self.assertEqual(self.ask("GET", f"/items/{known['id']}/quote"), (200, {**known, "price": 2.5}))
        self.assertEqual(self.ask("GET", f"/items/{unknown['id']}/quote")[0], 502)

    def test_a_query_is_cancelled_with_its_request(self) -> None:
        with self.connect() as connection:
            connection.sendall(b"GET /report?seconds=3600 HTTP/1.1\r\nHost: a\r\n\r\n")
            self.eventually(lambda: self.sleepers() == 1)
        self.eventually(lambda: self.sleepers() == 0)
        self.assertEqual(self.ask("GET", "/report?seconds=0")[0], 200)

    def test_it_outlives_a_crash_of_the_database_under_load(self) -> None:
        seen: list[int] = []
        done = threading.Event()

        def load() -> None:
            while not done.is_set():
                seen.append(self.ask("POST", "/items", {"name": "x"})[0])

        with ThreadPoolExecutor(8) as pool:
            loads = [pool.submit(load) for _ in range(8)]
            try:
                self.eventually(lambda: len(seen) > 50)
                self.assertEqual(set(seen), {201})
                self.database.kill()
                self.eventually(lambda: seen.count(503) > 20)
                self.database.start()
                self.eventually(lambda: seen[-50:] == [201] * 50)
            finally:
                done.set()
            for each in loads:
                each.result()
        self.assertEqual(set(seen), {201, 503})


if __name__ == "__main__":
    unittest.main()
