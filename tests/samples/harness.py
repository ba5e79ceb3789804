"""Starts a sample on a free loopback port. Each test ends by checking that SIGTERM stops it cleanly."""
import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

SAMPLES = Path(os.environ["SAMPLES"])
CERTIFICATES = Path(os.environ["CERTIFICATES"])
PATIENCE = 30


def run(*command: object, feed: bytes = b"", patience: int = PATIENCE) -> str:
    """What a client prints. It must succeed."""
    done = subprocess.run([str(word) for word in command], input=feed, capture_output=True, timeout=patience)
    assert done.returncode == 0, f"{command} gave {done.returncode}: {done.stderr!r}"
    return done.stdout.decode("latin-1")


def read_to_end(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def read_exact(connection: socket.socket, count: int) -> bytes:
    """Fewer only at the end of the stream."""
    got = b""
    while len(got) < count and (more := connection.recv(count - len(got))):
        got += more
    return got


class SampleTest(unittest.TestCase):
    def start(self, name: str, *flags: object) -> None:
        self.errors = self.enterContext(tempfile.TemporaryFile())
        self.server = self.enterContext(subprocess.Popen(
            [str(word) for word in (SAMPLES / name, "--port", 0, *flags)], stdout=subprocess.PIPE, stderr=self.errors))
        self.addCleanup(self.server.kill)
        assert self.server.stdout
        self.port = int(self.server.stdout.readline().rpartition(b":")[2])
        self.expected_errors = ""
        self.terminated = False
        self.addCleanup(self.stop)

    def terminate(self) -> None:
        """Only once: a second SIGTERM would kill a server that has drained and is exiting."""
        if not self.terminated:
            self.server.terminate()
        self.terminated = True

    def stop(self) -> None:
        self.terminate()
        status = self.server.wait(PATIENCE)
        self.errors.seek(0)
        self.assertRegex(self.errors.read().decode(), rf"\A(.*under a seccomp filter.*\n)?{self.expected_errors}\Z")
        self.assertEqual(status, 0)

    def refusal(self, name: str, *flags: object) -> str:
        """What the sample says when it cannot start."""
        done = subprocess.run([str(word) for word in (SAMPLES / name, *flags)], capture_output=True, timeout=PATIENCE)
        self.assertIn(done.returncode, (1, 2))
        return done.stderr.decode()

    def connect(self) -> socket.socket:
        return self.enterContext(socket.create_connection(("127.0.0.1", self.port), PATIENCE))

    def exchange(self, request: bytes) -> bytes:
        """Sends `request` and the end of the stream, and gives all that comes back."""
        with self.connect() as connection:
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
            return read_to_end(connection)

    def trickle(self, first: bytes, then: bytes) -> bytes:
        """Sends `then` again and again until the server has something to say, and gives that."""
        with self.connect() as connection:
            connection.sendall(first)
            connection.settimeout(0.02)
            for _ in range(PATIENCE * 50):
                try:
                    return connection.recv(1 << 16)
                except TimeoutError:
                    with suppress(ConnectionError):  # It has given up just now, as the next round will find.
                        connection.sendall(then)
                except ConnectionError:
                    return b""
        self.fail("the server never gave up")

    def flood_unread(self, request: bytes) -> None:
        """Sends up to 256 MB of requests and reads no reply. The server must stop reading, and then hang up."""
        batch = request * (1 + (1 << 16) // len(request))
        with self.connect() as connection, self.assertRaises(ConnectionError):
            for _ in range((256 << 20) // len(batch)):
                connection.sendall(batch)

    def check_drain_answers_backlog(self, request: bytes, count_replies: Callable[[bytes], int]) -> None:
        """Requests that reach a frozen server before SIGTERM, on idle connections and on ones not yet accepted."""
        connections = [self.connect() for _ in range(20)]
        silent = self.connect()
        time.sleep(0.3)  # Either outcome is right without this; with it, the connections are in their long wait.
        self.server.send_signal(signal.SIGSTOP)
        os.waitpid(self.server.pid, os.WUNTRACED)
        connections += [self.connect() for _ in range(20)]
        for connection in connections:
            connection.sendall(request * 200)
        self.terminate()
        self.server.send_signal(signal.SIGCONT)
        for connection in connections:
            with connection:
                self.assertEqual(count_replies(read_to_end(connection)), 200)
        with silent:
            self.assertEqual(read_to_end(silent), b"")
        self.assertEqual(self.server.wait(PATIENCE), 0)

    def check_drain_under_load(self, send: Callable[[socket.socket], None],
                               receive: Callable[[socket.socket], bool]) -> None:
        """Clients ask as fast as they can. Each request that was sent before SIGTERM must be answered."""
        clients = 16
        busy = threading.Semaphore(0)
        signalled = threading.Event()

        def ask(connection: socket.socket) -> None:
            with connection:
                for count in range(1_000_000):
                    send(connection)
                    owed = not signalled.is_set()
                    if not receive(connection):
                        self.assertFalse(owed, "a request was dropped")
                        return
                    if count == 50:
                        busy.release()

        with ThreadPoolExecutor(clients) as pool:
            endings = [pool.submit(ask, self.connect()) for _ in range(clients)]
            for _ in range(clients):
                self.assertTrue(busy.acquire(timeout=PATIENCE))
            signalled.set()
            self.terminate()
            for ending in endings:
                ending.result()
        self.assertEqual(self.server.wait(PATIENCE), 0)
