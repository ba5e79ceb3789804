import random
import subprocess
import unittest

from harness import SampleTest, read_exact, read_to_end, run


def command(*words: bytes) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(map(string, words))


def string(text: bytes) -> bytes:
    return b"$%d\r\n%s\r\n" % (len(text), text)


class KvTest(SampleTest):
    def cli(self, *words: object, feed: bytes = b"") -> str:
        return run("redis-cli", "-p", self.port, *words, feed=feed).removesuffix("\n")

    def test_redis_cli_is_served(self) -> None:
        self.start("kv")
        for words, reply in [
            ("PING", "PONG"), ("echo hi", "hi"), ("GET n", ""), ("INCR n", "1"), ("Set n 41", "OK"), ("incr n", "42"),
            ("DEL n m", "1"), ("GET n", ""), ("SET n 9223372036854775807", "OK"),
            ("INCR n", "ERR increment or decrement would overflow\n"),
            ("GET", "ERR wrong number of arguments for 'get' command\n"), ("FLY", "ERR unknown command 'FLY'\n"),
        ]:
            self.assertEqual(self.cli(*words.split()), reply)
        value = random.randbytes(1_000_000)
        self.assertEqual(self.cli("-x", "SET", "big", feed=value), "OK")
        self.assertTrue(self.cli("GET", "big").encode("latin-1") == value)

    def test_commands_in_an_http_request_are_not_run(self) -> None:
        self.start("kv")
        body = b"\r\n\r\nSET planted 1\r\n"
        for head in [b"POST / HTTP/1.1\r\nHost: localhost", b"post / HTTP/1.0", b"hOsT: localhost", command(b"POST")]:
            self.assertEqual(self.exchange(head + body), b"")
        self.assertEqual(self.exchange(b"PUT / HTTP/1.1\r\nHost: localhost" + body), b"-ERR unknown command 'PUT'\r\n")
        self.assertEqual(self.exchange(b"GET planted\nECHO POST\n"), b"$-1\r\n" + string(b"POST"))

    def test_quotes_in_a_line_are_read_as_redis_reads_them(self) -> None:
        self.start("kv")
        for typed, meant in [
            (b'"a b"', b"a b"), (b"'a b'", b"a b"), (b'""', b""), (b'a"b c"', b"ab c"), (b"\"it's\"", b"it's"),
            (rb'"\n\r\t\b\a\"\\\q"', b'\n\r\t\b\a"\\q'), (rb'"\x00\xfF\xZZ\x4"', b"\0\xffxZZx4"),
            (rb"'\'\n\x41'", rb"'\n\x41"), (rb"a\nb", rb"a\nb"), (b'\t\f "a"\v ', b"a"),
        ]:
            self.assertEqual(self.exchange(b'SET "the key" %s\r\nGET \'the key\'\n' % typed),
                             b"+OK\r\n" + string(meant))
        for typed in [b'"a', b"'a", b"it's", b'"a"b', rb'"a\"', b'"a\\']:
            self.assertEqual(self.exchange(b"ECHO %s\r\nPING\r\n" % typed),
                             b"-ERR Protocol error: unbalanced quotes in request\r\n")

    def test_incr_leaves_alone_what_it_would_not_have_written(self) -> None:
        self.start("kv")
        for text in [b"007", b"-0", b"-01", b"+1", b" 1", b"1.0", b"", b"9223372036854775808"]:
            self.assertEqual(self.exchange(command(b"SET", b"n", text) + b"INCR n\nGET n\n"),
                             b"+OK\r\n-ERR value is not an integer or out of range\r\n" + string(text))
        self.assertEqual(self.exchange(b"SET n -1\nINCR n\nINCR n\n"), b"+OK\r\n:0\r\n:1\r\n")

    def test_further_arguments_are_taken_or_refused_as_by_redis(self) -> None:
        self.start("kv")
        self.assertRegex(self.exchange(b"SET k two words\nGET k\n"), rb"\A-ERR syntax error[^\r]*\r\n\$-1\r\n\Z")
        self.assertEqual(self.exchange(b"CONFIG GET nothing\nCONFIG GET SAVE append*\nQUIT now\nPING\n"),
                         b"*0\r\n" + command(b"save", b"", b"appendonly", b"no") + b"+OK\r\n")

    def test_del_of_several_keys_is_one_step(self) -> None:
        self.start("kv")
        keys = [b"%d" % number for number in range(1000)]
        first, second = self.connect(), self.connect()
        with first, second, first.makefile("rb") as first_replies, second.makefile("rb") as second_replies:
            for _ in range(20):
                self.exchange(b"".join(command(b"SET", key, b"x") for key in keys))
                requests = command(b"DEL", *keys), command(b"DEL", *reversed(keys))
                first.sendall(requests[0])
                second.sendall(requests[1])
                self.assertCountEqual([first_replies.readline(), second_replies.readline()], [b":0\r\n", b":1000\r\n"])

    def test_published_messages_precede_the_reply_to_a_later_command(self) -> None:
        self.start("kv")
        with self.connect() as reader:
            # While the server waits for the rest of this QUIT, the message can only be queued.
            reader.sendall(b"SUBSCRIBE a\r\nQU")
            read_exact(reader, 30)
            self.assertEqual(self.exchange(b"PUBLISH a last\r\n"), b":1\r\n")
            reader.sendall(b"IT\r\n")
            self.assertEqual(read_to_end(reader), command(b"message", b"a", b"last") + b"+OK\r\n")

    def test_redis_benchmark_is_served_and_no_increment_is_lost(self) -> None:
        self.start("kv")
        for depth in (1, 16):
            report = run("redis-benchmark", "-p", self.port, "-t", "ping,set,get,incr", "-n", 1600, "-P", depth,
                         "--csv")
            self.assertEqual([line.split('"')[1] for line in report.splitlines()[1:]],
                             ["PING_INLINE", "PING_MBULK", "SET", "GET", "INCR"])
        self.assertEqual(self.cli("GET", "counter:__rand_int__"), "3200")

    def test_a_subscriber_gets_what_is_published_until_it_leaves(self) -> None:
        self.start("kv")
        with subprocess.Popen(["redis-cli", "-p", str(self.port), "SUBSCRIBE", "news"], stdout=subprocess.PIPE) as cli:
            try:
                assert cli.stdout
                self.assertEqual(cli.stdout.read(17), b"subscribe\nnews\n1\n")
                self.assertEqual(self.cli("PUBLISH", "news", "hello"), "1")
                self.assertEqual(cli.stdout.read(19), b"message\nnews\nhello\n")
            finally:
                cli.kill()
        with self.connect() as reader:
            reader.sendall(b"SUBSCRIBE a\r\n")
            read_exact(reader, 30)
            texts = [b"%d" % number for number in range(2000)]
            replies = self.exchange(b"".join(command(b"PUBLISH", b"a", text) for text in texts))
            self.assertEqual(replies, b":1\r\n" * 2000)
            reader.sendall(b"UNSUBSCRIBE\r\nPUBLISH a late\r\nQUIT\r\n")
            self.assertEqual(read_to_end(reader), b"".join(command(b"message", b"a", text) for text in texts) +
                             b"*3\r\n$11\r\nunsubscribe\r\n$1\r\na\r\n:0\r\n:0\r\n+OK\r\n")

    def test_a_subscriber_that_does_not_read_is_cut_off(self) -> None:
        self.start("kv")
        with self.connect() as reader:
            reader.sendall(b"SUBSCRIBE a\r\n")
            read_exact(reader, 30)
            replies = self.exchange(command(b"PUBLISH", b"a", bytes(500_000)) * 80)
            self.assertRegex(replies, rb"\A(:1\r\n)+(:0\r\n)+\Z")
            self.assertEqual(read_to_end(reader).count(b"message"), replies.count(b":1"))

    def test_a_bad_command_is_refused_and_ends_only_its_connection(self) -> None:
        self.start("kv")
        for request in [b"*-1\r\n", b"*x\r\n", b"*99999999999999999999999\r\n", b"*1\r\n:1\r\n", b"*1\r\n$2\r\nabcd",
                        b"*1\r\n$1048577\r\n", b"x" * 70_000, command(b"SET", bytes(600_000), bytes(600_000))]:
            self.assertRegex(self.exchange(b"PING\n" + request + b"PING\r\n"),
                             rb"\A\+PONG\r\n-ERR Protocol error: [^\r]*\r\n\Z")
        self.assertEqual(self.exchange(command(b"a\r\n+OK")), b"-ERR unknown command 'a  +OK'\r\n")

    def test_slow_clients_are_timed_out(self) -> None:
        self.start("kv", "--request-timeout", 0.2)
        self.assertEqual(self.trickle(b"*1\r\n$100000\r\n", b"x"), b"")
        self.flood_unread(command(b"ECHO", bytes(60000)))

    def test_a_drain_answers_every_command_that_had_arrived(self) -> None:
        self.start("kv")
        self.check_drain_answers_backlog(command(b"INCR", b"n"), lambda replies: replies.count(b":"))

    def test_a_drain_under_load_drops_no_command(self) -> None:
        self.start("kv")
        self.check_drain_under_load(lambda connection: connection.sendall(b"PING\r\n"),
                                    lambda connection: read_exact(connection, 7) == b"+PONG\r\n")


if __name__ == "__main__":
    unittest.main()
