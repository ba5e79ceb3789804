import os
import random
import re
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from harness import CERTIFICATES, PATIENCE, SampleTest, read_exact, read_to_end, run

GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
POST = b"POST /echo HTTP/1.1\r\nHost: a\r\n"
GREETING = "Hello, world!\n"
CURL = ("curl", "--disable", "--silent", "--show-error", "--fail", "--noproxy", "*")


def statuses(replies: bytes) -> list[int]:
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d{3}) ", replies)]


class HttpTest(SampleTest):
    def check_real_clients(self, url: str, *flags: object) -> None:
        self.assertEqual(run(*CURL, *flags, "--write-out", "%{num_connects}", url, url + "?x=1"),
                         f"{GREETING}1{GREETING}0")
        body = random.randbytes(1 << 20)
        for header in ("Expect:", "Expect: 100-continue", "Transfer-Encoding: chunked"):
            echoed = run(*CURL, *flags, "--expect100-timeout", 60, "--header", header, "--data-binary", "@-",
                         url + "echo", feed=body)
            self.assertTrue(echoed.encode("latin-1") == body, header)
        answered, deadline = 0, time.monotonic() + PATIENCE
        while answered < 100:  # wrk runs for a time, however little a loaded machine gets done in it
            self.assertLess(time.monotonic(), deadline)
            report = run("wrk", "--threads", 1, "--connections", 32, "--duration", "1s", "--timeout", "30s", url)
            self.assertNotRegex(report, "Socket errors|Non-2xx")
            answered += int(re.findall(r"(\d+) requests in", report)[0])

    def test_curl_and_wrk_are_served(self) -> None:
        self.start("http")
        self.check_real_clients(f"http://127.0.0.1:{self.port}/")

    def test_promtool_accepts_the_metrics(self) -> None:
        self.start("http")
        metrics = run(*CURL, f"http://127.0.0.1:{self.port}/metrics")
        self.assertRegex(metrics, r'\nplait_scheduler_wait_seconds_bucket\{le="\+Inf"\} [1-9]')
        self.assertRegex(metrics, r'\nplait_waiting_tasks\{reason="network"\} [1-9]')
        unpacked = Path(__file__).parents[2] / "build" / "promtool"
        promtool = shutil.which("promtool", path=f"{os.environ['PATH']}:{unpacked}")
        if promtool is None:
            self.skipTest("promtool is not installed")
        self.assertEqual(run(promtool, "check", "metrics", feed=metrics.encode()), "")

    def test_curl_wrk_and_openssl_are_served_over_tls(self) -> None:
        root = CERTIFICATES / "root.pem"
        self.start("http", "--cert", CERTIFICATES / "server.pem", "--key", CERTIFICATES / "server.key")
        self.assertEqual(statuses(self.exchange(GET[:5])), [])
        self.check_real_clients(f"https://127.0.0.1:{self.port}/", "--cacert", root)

        client = ("openssl", "s_client", "-connect", f"127.0.0.1:{self.port}", "-CAfile", root, "-verify_return_error",
                  "-verify_hostname", "localhost", "-alpn", "h2,http/1.1", "-ign_eof")
        for version in ("1.2", "1.3"):
            with tempfile.NamedTemporaryFile() as ticket:
                for flag, session in (("-sess_out", "New"), ("-sess_in", "Reused")):
                    said = run(*client, "-tls" + version.replace(".", "_"), flag, ticket.name,
                               feed=b"GET / HTTP/1.0\r\n\r\n")
                    for part in (f"{session}, TLSv{version}", "ALPN protocol: http/1.1", GREETING, "closed"):
                        self.assertIn(part, said)

    def test_pipelined_requests_are_answered_in_order(self) -> None:
        self.start("http")
        replies = self.exchange(
            GET + POST + b"content-length: 3\r\n\r\none\r\n" + b"HEAD http://a/ HTTP/1.1\r\nHost: a\r\n\r\n" +
            POST + b"Transfer-Encoding: chunked\r\n\r\n1\r\nt\r\n2;x=y\r\nwo\r\n0\r\n\r\n" +
            GET.replace(b"/ ", b"/missing ") + GET.replace(b"GET", b"PUT") + b"GET / HTTP/1.0\r\n\r\n" + GET)
        self.assertEqual(statuses(replies), [200, 200, 200, 200, 404, 405, 200])
        self.assertEqual(re.findall(rb"\r\n\r\n(Hello|one|two)", replies), [b"Hello", b"one", b"two", b"Hello"])

    def test_a_bad_request_is_refused_and_ends_only_its_connection(self) -> None:
        self.start("http")
        with self.connect() as bystander:
            for request, status in [
                (b"\x00\xff nonsense\r\n\r\n", 400),
                (b"GET / HTTP/1.1\r\n\r\n", 400),
                (POST + b"Content-Length: -1\r\n\r\n", 400),
                (POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n", 400),
                (POST + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
                (POST + b"Content-Length: 500\r\n\r\nshort", 400),
                (POST + b"Transfer-Encoding: chunked\r\n\r\n1;" + b"x" * 100_000, 400),
                (POST + b"Transfer-Encoding: gzip\r\n\r\n", 501),
                (POST + b"Content-Length: 1048577\r\n\r\n", 413),
                (POST + b"Transfer-Encoding: chunked\r\n\r\n" + (b"10000\r\n" + bytes(65536) + b"\r\n") * 17, 413),
                (POST + b"X: " + b"x" * 100_000, 431),
                (POST + b"X: y\r\n" * 20_000, 431),
            ]:
                self.assertEqual(statuses(self.exchange(request + GET)), [status], request[:80])
            bystander.sendall(GET)
            self.assertEqual(read_exact(bystander, 12), b"HTTP/1.1 200")

    def test_slow_clients_are_timed_out(self) -> None:
        self.start("http", "--request-timeout", 0.2, "--idle-timeout", 0.4)
        idle = self.connect()
        self.assertEqual(statuses(self.trickle(POST, b"X: y\r\n")), [408])
        self.assertEqual(statuses(self.trickle(POST + b"Content-Length: 100000\r\n\r\n", b"x")), [408])
        self.flood_unread(POST + b"Content-Length: 60000\r\n\r\n" + bytes(60000))
        self.assertEqual(read_to_end(idle), b"")

    def test_a_drain_answers_every_request_that_had_arrived(self) -> None:
        self.start("http")
        self.check_drain_answers_backlog(GET, lambda replies: statuses(replies).count(200))

    def test_a_drain_under_load_drops_no_request(self) -> None:
        def receive(connection: socket.socket) -> bool:
            reply = b""
            while not reply.endswith(GREETING.encode()) and (more := connection.recv(1000)):
                reply += more
            return statuses(reply) == [200]

        self.start("http")
        load = ["wrk", "--threads", "1", "--duration", "30s", f"http://127.0.0.1:{self.port}/"]
        wrk = self.enterContext(subprocess.Popen(load, stdout=subprocess.DEVNULL))
        self.addCleanup(wrk.kill)
        self.check_drain_under_load(lambda connection: connection.sendall(GET), receive)

    def test_a_missing_certificate_is_named(self) -> None:
        self.assertIn("missing.pem", self.refusal("http", "--port", 0, "--cert", CERTIFICATES / "missing.pem"))


if __name__ == "__main__":
    unittest.main()
