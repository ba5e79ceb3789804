import random
import socket
import struct
import unittest
from concurrent.futures import ThreadPoolExecutor

from harness import PATIENCE, SampleTest, read_exact, read_to_end


class ProxyTest(SampleTest):
    def start_proxy(self, *flags: object) -> None:
        self.target = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.target.settimeout(PATIENCE)
        self.start("proxy", "--to", f"127.0.0.1:{self.target.getsockname()[1]}", *flags)

    def link(self) -> tuple[socket.socket, socket.socket]:
        """A client, and the target's end of its connection, once bytes flow between them."""
        client = self.connect()
        server = self.enterContext(self.target.accept()[0])
        server.settimeout(PATIENCE)
        client.sendall(b"!")
        self.assertEqual(read_exact(server, 1), b"!")
        return client, server

    def test_a_half_close_passes_through_from_either_side(self) -> None:
        self.start_proxy()
        sent = random.randbytes(8 << 20)
        for first, second in (self.link(), self.link()[::-1]):
            for writer, reader in ((first, second), (second, first)):
                with ThreadPoolExecutor(1) as pool:
                    got = pool.submit(read_to_end, reader)
                    writer.sendall(sent)
                    writer.shutdown(socket.SHUT_WR)
                    self.assertTrue(got.result() == sent)

    def test_a_reset_passes_through_from_either_side(self) -> None:
        self.start_proxy()
        for first, second in (self.link(), self.link()[::-1]):
            first.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            first.close()
            self.assertRaises(ConnectionResetError, second.recv, 1)

    def test_a_target_that_refuses_resets_the_client(self) -> None:
        self.start_proxy()
        self.target.shutdown(socket.SHUT_RD)  # Stops listening, and keeps the port from anybody else.
        self.expected_errors = r"connect to 127.0.0.1:\d+: Connection refused\n"
        self.assertRaises(ConnectionResetError, lambda: self.connect().recv(1))

    def test_a_drain_lets_connections_finish(self) -> None:
        self.start_proxy("--drain-timeout", PATIENCE)
        client, server = self.link()
        self.terminate()
        with server:
            server.sendall(b"late")
        with client:
            self.assertEqual(read_to_end(client), b"late")

    def test_a_drain_resets_what_outlasts_its_deadline(self) -> None:
        self.start_proxy("--drain-timeout", 0.1)
        ends = self.link()
        self.terminate()
        for end in ends:
            self.assertRaises(ConnectionResetError, end.recv, 1)

    def test_a_target_without_a_port_is_refused_at_the_start(self) -> None:
        self.assertIn("port", self.refusal("proxy", "--port", 0, "--to", "127.0.0.1"))


if __name__ == "__main__":
    unittest.main()
