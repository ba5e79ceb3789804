import random
import socket
import struct
import unittest
from concurrent.futures import ThreadPoolExecutor

from harness import SampleTest, read_to_end


class Echo(SampleTest):
    def setUp(self) -> None:
        self.start("echo")

    def test_more_than_the_buffers_hold_comes_back_unchanged(self) -> None:
        sent = random.randbytes(16 << 20)
        with self.connect() as connection, ThreadPoolExecutor(1) as pool:
            reply = pool.submit(read_to_end, connection)
            connection.sendall(sent)
            connection.shutdown(socket.SHUT_WR)
            self.assertTrue(reply.result() == sent)

    def test_a_reset_ends_only_its_own_connection(self) -> None:
        with self.connect() as rude:
            rude.sendall(b"x" * 100_000)
            rude.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.assertEqual(self.exchange(b"still here"), b"still here")

    def test_a_port_in_use_and_a_malformed_host_are_named(self) -> None:
        self.assertIn(f"127.0.0.1:{self.port}: Address already in use", self.refusal("echo", "--port", self.port))
        self.assertIn("300.0.0.1", self.refusal("echo", "--host", "300.0.0.1"))


if __name__ == "__main__":
    unittest.main()
