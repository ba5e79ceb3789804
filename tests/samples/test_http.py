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

from harness import CERTIFICATES, PATIENCE, SampleTest, read_to_end, run

GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
POST = b"POST /echo HTTP/1.1\r\nHost: a\r\n"
GREETING = "Hello, world!\n"
CURL = ("curl", "--disable", "--silent", "--show-error", "--fail", "--noproxy", "*")
TLS = ("--cert", CERTIFICATES / "server.pem", "--key", CERTIFICATES / "server.key")

NODE = """
import http2 from "node:http2";
const origin = process.argv[2];
process.stdout.write(await (await fetch(origin)).text());
const session = http2.connect(origin);
for await (const part of session.request({":method": "POST", ":path": "/echo"}).end("two")) console.log(`${part}`);
for await (const part of session.request({":path": "/clock"})) {
  console.log(`${part}`.slice(0, 5));
  break;
}
session.destroy();
"""

PAGE = """<!doctype html><script>
const asked = new XMLHttpRequest();
asked.open("POST", "/echo", false);
asked.send("posted");
document.write(performance.getEntriesByType("navigation")[0].nextHopProtocol, " ", asked.responseText);
</script>"""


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
        url = f"http://127.0.0.1:{self.port}/"
        self.assertEqual(run(*CURL, "--no-fail", url, url + "debug/dump"), GREETING + "Not Found\n")
        metrics = run(*CURL, url + "metrics")
        self.assertIn('\nplait_http_request_duration_seconds_count{route="GET /"} 1\n', metrics)
        self.assertRegex(metrics, r'\nplait_scheduler_wait_seconds_bucket\{le="\+Inf"\} [1-9]')
        self.assertRegex(metrics, r'\nplait_waiting_tasks\{reason="network"\} [1-9]')
        unpacked = Path(__file__).parents[2] / "build" / "promtool"
        promtool = shutil.which("promtool", path=f"{os.environ['PATH']}:{unpacked}")
        if promtool is None:
            self.skipTest("promtool is not installed")
        self.assertEqual(run(promtool, "check", "metrics", feed=metrics.encode()), "")

    def test_pprof_takes_a_profile_from_the_running_server(self) -> None:
        self.start("http", "--debug")
        with tempfile.TemporaryDirectory() as folder:
            labels = run("env", f"PPROF_TMPDIR={folder}", "go", "tool", "pprof", "-seconds=1", "-sample_index=wait",
                         "-tags", f"http://127.0.0.1:{self.port}")
        self.assertIn("GET /debug/pprof/profile", labels)

    def test_curl_wrk_and_openssl_are_served_over_tls(self) -> None:
        root = CERTIFICATES / "root.pem"
        self.start("http", *TLS)
        self.assertEqual(statuses(self.exchange(GET[:5])), [])
        self.check_real_clients(f"https://127.0.0.1:{self.port}/", "--cacert", root)

        client = ("openssl", "s_client", "-connect", f"127.0.0.1:{self.port}", "-CAfile", root, "-verify_return_error",
                  "-verify_hostname", "localhost", "-alpn", "http/1.1", "-ign_eof")
        for version in ("1.2", "1.3"):
            with tempfile.NamedTemporaryFile() as ticket:
                for flag, session in (("-sess_out", "New"), ("-sess_in", "Reused")):
                    said = run(*client, "-tls" + version.replace(".", "_"), flag, ticket.name,
                               feed=b"GET / HTTP/1.0\r\n\r\n")
                    for part in (f"{session}, TLSv{version}", "ALPN protocol: http/1.1", GREETING, "closed"):
                        self.assertIn(part, said)

    def test_ab_and_the_clients_of_nghttp2_are_served(self) -> None:
        for scheme, flags in (("http", ()), ("https", TLS)):
            with self.subTest(scheme):
                self.start("http", *flags)
                url = f"{scheme}://127.0.0.1:{self.port}/"
                for keep_alive in ((), ("-k",)):
                    report = run("ab", "-q", "-n", 40, "-c", 4, *keep_alive, url)
                    self.assertRegex(report, r"Complete requests: +40\nFailed requests: +0\n(?!Non-2xx)")
                for version in (("--h1",), ()):
                    self.assertIn("status codes: 400 2xx", run("h2load", "-n", 400, "-c", 4, "-m", 20, *version, url))
                body = random.randbytes(1 << 20)
                self.assertTrue(run("nghttp", "-y", "-d", "-", url + "echo", feed=body).encode("latin-1") == body)
                self.doCleanups()

    def test_the_clients_of_node_are_served(self) -> None:
        self.start("http")
        self.assertEqual(run("node", "--input-type=module", "-", f"http://127.0.0.1:{self.port}", feed=NODE.encode()),
                         f"{GREETING}two\ndata:\n")

    def test_chromium_is_served_over_http2(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        (folder / "index.html").write_text(PAGE)
        self.start("http", *TLS, "--files", folder)
        # No name resolves, so that the browser reaches nothing but this server.
        page = run("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--ignore-certificate-errors",
                   "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                   f"--user-data-dir={folder}/.profile", "--dump-dom", f"https://127.0.0.1:{self.port}/files/",
                   patience=5 * PATIENCE)
        self.assertIn("<body>h2 posted</body>", page)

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
