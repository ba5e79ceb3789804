import importlib
import sys
import unittest
from typing import Any

from harness import PATIENCE, SampleTest, run

sys.path.append("/usr/lib/python3/dist-packages")  # Debian's python3-websocket, for any other Python too
websocket = importlib.import_module("websocket")


class WebSocketTest(SampleTest):
    def setUp(self) -> None:
        self.start("websocket")

    def join(self, **options: object) -> Any:
        client = websocket.create_connection(f"ws://127.0.0.1:{self.port}/chat", PATIENCE, socket=self.connect(),
                                             **options)
        self.addCleanup(client.shutdown)
        self.assertEqual(client.recv(), f"{self.name_of(client)} joined")
        return client

    def name_of(self, client: Any) -> str:
        return "%s:%d" % client.sock.getsockname()

    def close_code(self, client: Any) -> int:
        """Reads up to the server's close frame, which the client answers."""
        while (frame := client.recv_data())[0] != websocket.ABNF.OPCODE_CLOSE:
            pass
        return int.from_bytes(frame[1][:2], "big")

    def test_everybody_gets_every_message_in_one_order(self) -> None:
        clients = [self.join() for _ in range(8)]
        for count in range(50):
            for client in clients:
                client.send(f"é {count}")
        heard = []
        for client in clients:
            messages: list[str] = []
            while len(messages) < 400:
                if not (message := client.recv()).endswith("joined"):
                    messages.append(message)
            heard.append(messages)
        self.assertEqual(heard, [heard[0]] * 8)
        self.assertCountEqual(heard[0], [f"{self.name_of(each)}: é {count}" for each in clients for count in range(50)])

    def test_leaving_is_announced_however_it_happens(self) -> None:
        witness = self.join()
        for leave in ("close", "shutdown"):
            client = self.join()
            name = self.name_of(client)
            getattr(client, leave)()
            self.assertEqual([witness.recv(), witness.recv()], [f"{name} joined", f"{name} left"])

    def test_a_ping_is_answered(self) -> None:
        client = self.join()
        client.ping("there?")
        self.assertEqual(client.recv_data(control_frame=True), (websocket.ABNF.OPCODE_PONG, b"there?"))

    def test_what_is_not_short_text_is_refused(self) -> None:
        for opcode, payload, code in [(2, b"binary", 1003), (1, b"\xff", 1007), (1, b"x" * 16385, 1009)]:
            client = self.join()
            client.send(payload, opcode)
            self.assertEqual(self.close_code(client), code)

    def test_a_browser_gets_the_page_and_another_site_gets_nothing(self) -> None:
        self.assertIn("new WebSocket", run("curl", "-fsS", "--noproxy", "*", f"http://127.0.0.1:{self.port}/"))
        self.assertIn(b" 404 ", self.exchange(b"GET /other HTTP/1.1\r\nHost: here\r\n\r\n"))
        self.assertIn(b" 426 ", self.exchange(b"GET /chat HTTP/1.1\r\nHost: here\r\n\r\n"))
        with self.assertRaisesRegex(websocket.WebSocketBadStatusException, "403"):
            self.join(origin="http://elsewhere.invalid")

    def test_clients_are_told_when_the_server_stops(self) -> None:
        client = self.join()
        self.terminate()
        self.assertEqual(self.close_code(client), 1001)
        client.shutdown()
        self.assertEqual(self.server.wait(PATIENCE), 0)


if __name__ == "__main__":
    unittest.main()
