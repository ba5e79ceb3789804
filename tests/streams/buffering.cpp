#include <list>

#include "streams/kinds.hpp"
#include "support/log_capture.hpp"
#include "support/process.hpp"

namespace plait::test {
namespace {

/// A stream that gives `text` and ends.
memory_stream stream_of(std::string_view text) {
  auto [near, far] = memory_stream::pair(flood_size);
  expect_eq(near.try_write(text).value(), text.size());
  return std::move(far);
}

task<std::string> lines_of(buffered_reader& in) {
  std::string all;
  while (const std::optional<std::string> line = co_await in.read_line()) all += '[' + *line + ']';
  co_return all;
}

}  // namespace

TEST_CASE("lines and delimiters are found however the bytes are split") {
  const int capacity = GENERATE(1, 2, 3, 1000);
  on_each_size([=]() -> task<> {
    auto ends = memory_stream::pair(capacity);
    buffered_reader in(ends.second);
    const auto read = [&]() -> task<> {
      expect_eq((co_await in.read_until("\r\n\r\n")).value(), "a\r\n\rb\r\n\r\n");
      expect_eq((co_await in.read_until(';')).value(), "c;");
      std::string three(3, ' ');
      co_await in.read_exact(three);
      expect_eq(three, "d\ne");
      expect_eq(co_await lines_of(in), "[one][two][][a\rb][last]");
      expect(!co_await in.read_until(';'));
      expect_eq(co_await in.read(three), 0);
    };
    co_await when_all(read, write_and_end(ends.first, "a\r\n\rb\r\n\r\nc;d\neone\ntwo\r\n\na\rb\nlast"));
  });
}

TEST_CASE("a reader and a writer carry lines over every kind of stream") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    buffered_reader in(far);
    buffered_writer out(near);
    std::string expected;
    const auto write = [&]() -> task<> {
      for (std::size_t length = 0; length < 40'000; length = length * 2 + 1) {
        const std::string line = std::string(length, 'x') + '\n';
        co_await out.write_all(line);
        expected += '[' + line.substr(0, length) + ']';
      }
      co_await out.flush();
      near.close();
    };
    const auto [nothing, got] = co_await when_all(write, lines_of(in));
    expect(got == expected);
  });
}

TEST_CASE("a line past the limit is refused, and its bytes stay") {
  on_runtime({.procs = 1}, []() -> task<> {
    memory_stream stream = stream_of("1234567\n12345678\nend");
    buffered_reader in(stream, 8);
    expect_eq((co_await in.read_line()).value(), "1234567");
    const ending end = co_await ending_of(in.read_line());
    expect_eq(end.code, io_errc::too_long);
    expect_contains(end.what, "read from a memory stream with a limit of 8 bytes");
    expect_eq(in.buffered(), "12345678");
    expect_eq(co_await failure_of(in.fill()), std::errc::message_size);

    std::string room(13, ' ');
    expect_eq(co_await failure_of(in.read_exact(room)), io_errc::unexpected_end);
    room.pop_back();
    co_await in.read_exact(room);
    expect_eq(room, "12345678\nend");
  });
}

TEST_CASE("a reader's operation that times out leaves every byte for the next") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    buffered_reader in(far);
    std::string room(8, ' ');
    co_await near.write_all("half");
    co_await in.fill();
    expect_eq(co_await failure_of(timeout(50us, in.read_line())), std::errc::timed_out);
    const auto chosen = co_await select(in.read_exact(room), otherwise);
    expect_eq(chosen.index(), 1);
    co_await write_and_end(near, " a line\n");
    expect_eq(co_await lines_of(in), "[half a line]");
  });
}

TEST_CASE("many readers and writers, whose calls are batched, lose nothing to time-outs or cancellation") {
  on_each_poller([]() -> task<> {
    const auto converse = []() -> task<> {
      auto ends = unix_stream::pair();
      buffered_writer out(ends.first);
      buffered_reader in(ends.second);
      for (int turn = 0; turn < 50; ++turn) {
        const std::string line = std::to_string(turn);
        out.append(line + '\n');
        std::optional<std::string> got;
        const auto send = [&]() -> task<> { co_await out.flush(); };
        const auto receive = [&]() -> task<> { got = co_await timeout(30s, in.read_line()); };
        // Each is cancelled at about the time that its call is in a batch.
        co_await race(send, yield());
        co_await out.flush();
        co_await race(receive, yield());
        if (!got) co_await receive();
        expect_eq(got.value(), line);
      }
    };
    co_await scope([&](task_group& group) {
      for (int i = 0; i < 16; ++i) group.spawn(converse);
    });
  });
}

TEST_CASE("misuse of a reader or a writer is refused") {
  on_runtime({.procs = 1}, []() -> task<> {
    auto ends = memory_stream::pair();
    buffered_reader in(ends.second);
    expect_eq(ending_of_call([&] { return buffered_reader(ends.second, 0); }).code, std::errc::invalid_argument);
    expect_eq(ending_of_call([&] { return buffered_writer(ends.first, -1); }).code, std::errc::invalid_argument);
    expect(ending_of_call([&] { in.consume(1); }).misuse);
    expect_eq(co_await failure_of(in.read_until("")), std::errc::invalid_argument);
    expect_eq(co_await failure_of(in.read({})), io_errc::empty_buffer);
    auto waiting = in.read_line();
    expect(!waiting.try_complete());
    expect_eq(co_await failure_of(in.fill()), io_errc::busy);
    ends.first.close();
    expect(!co_await waiting);
  });
}

TEST_CASE("an idle reader and a flushed writer hold no buffer") {
  on_runtime({.procs = 1}, []() -> task<> {
    constexpr int count = 1000;
    const std::string line = std::string(30'000, 'x') + '\n';
    auto [near, far] = memory_stream::pair();
    std::list<buffered_reader> readers;
    std::list<buffered_writer> writers;
    const long before = memory_in_use();
    for (int i = 0; i < count; ++i) {
      writers.emplace_back(near).append(line);
      co_await writers.back().flush();
      expect_eq((co_await readers.emplace_back(far).read_line())->size(), line.size() - 1);
      expect_eq((co_await select(readers.back().fill(), otherwise)).index(), 1);
    }
    expect_at_most(memory_in_use() - before, count * 2000L);
  });
}

TEST_CASE("a writer sends only when it is full or flushed, and a flush can be resumed") {
  on_each_size([]() -> task<> {
    auto [near, far] = memory_stream::pair(6);
    buffered_writer out(near, 4);
    std::string room(16, ' ');
    co_await out.write_all("ab");
    co_await out.write_all("cd");
    expect_eq(far.try_read(room).error(), std::errc::operation_would_block);
    co_await out.write_all("efg");
    expect_eq(out.size(), 3);
    expect_eq(co_await failure_of(timeout(0s, out.flush())), std::errc::timed_out);
    expect_eq(co_await failure_of(timeout(0s, out.write_all("lost"))), std::errc::timed_out);
    expect_eq(far.try_read(room).value(), 6);
    co_await out.flush();
    near.close();
    expect_eq(room.substr(0, 6) + co_await read_to_end(far), "abcdefg");
  });
}

TEST_CASE("a long write that stopped half-way breaks the writer") {
  on_runtime({.procs = 1}, []() -> task<> {
    auto [near, far] = memory_stream::pair(2);
    buffered_writer out(near, 4);
    expect_eq(co_await failure_of(timeout(0s, out.write_all("0123456789"))), std::errc::timed_out);
    expect_eq(co_await failure_of(out.write_all("x")), io_errc::partial_transfer);
  });
}

TEST_CASE("a writer logs unflushed bytes, unless they were discarded or a flush has reported them") {
  const log_capture log;
  on_runtime({.procs = 1}, [&]() -> task<> {
    auto [near, far] = memory_stream::pair();
    far.close();
    {
      buffered_writer discarded(near);
      discarded.append("a");
      discarded.discard();
      buffered_writer reported(near);
      reported.append("b");
      expect_eq(co_await failure_of(reported.flush()), std::errc::broken_pipe);
    }
    expect_eq(log.text(), "");
    this_task::set_name("forgetful");
    buffered_writer forgotten(near);
    co_await forgotten.write_all("hello");
  });
  expect_contains(log.text(), "5 bytes were never sent");
  CHECK(log.count("forgetful") == 1);
}

TEST_CASE("copy moves everything, and leaves its target open") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    const std::string sent = pattern(flood_size);
    memory_stream source = stream_of(sent);
    const auto send = [&]() -> task<> {
      expect_eq(co_await copy(source, near), sent.size());
      co_await write_and_end(near, "!");
    };
    const auto [nothing, got] = co_await when_all(send, read_to_end(far));
    expect(got == sent + '!');
  });
}

TEST_CASE("a cancelled copy passes on the bytes that it holds if there is room, and else breaks both streams") {
  const bool has_room = GENERATE(true, false);
  on_runtime({.procs = 1, .preemption = false}, [=]() -> task<> {
    auto [feed, source] = memory_stream::pair();
    auto [near, far] = memory_stream::pair(3);
    co_await feed.write_all("abcde");
    auto copying = spawn(copy(source, near));
    co_await far.readable();
    std::string got(3, ' ');
    copying.cancel();
    if (has_room) expect_eq(far.try_read(got).value_or(0), 3);
    expect((co_await ending_of(copying)).code == std::errc::operation_canceled);

    co_await write_and_end(feed, "f");
    if (has_room) {
      co_await copy(source, near);
      co_await far.read_exact(got);
      expect_eq(got, "def");
    } else {
      expect_eq(source.try_read(got).error(), io_errc::partial_transfer);
      expect_eq(near.try_write("x").error(), io_errc::partial_transfer);
    }
  });
}

TEST_CASE("copy_both_ways passes a half-close on, and carries the answer back") {
  on_each_duplex([](auto& near, auto& far) -> task<> {
    auto inner = memory_stream::pair();
    const std::string answer = pattern(flood_size);
    const auto respond = [&]() -> task<> {
      expect_eq(co_await read_to_end(inner.second), "question");
      co_await write_and_end(inner.second, answer);
    };
    const auto all = co_await when_all(copy_both_ways(far, inner.first), read_to_end(near),
                                       write_and_end(near, "question"), respond);
    expect_eq(std::get<0>(all).first_to_second, 8);
    expect_eq(std::get<0>(all).second_to_first, answer.size());
    expect(std::get<1>(all) == answer);
  });
}

TEST_CASE("copy_both_ways that fails or is cancelled resets both sides") {
  const bool cancels = GENERATE(false, true);
  on_each_poller([=]() -> task<> {
    auto [client, front] = co_await tcp_pair();
    auto [back, server] = co_await tcp_pair();
    if (!cancels) client.abort();
    expect_eq(co_await failure_of(timeout(cancels ? 1ms : 30s, copy_both_ways(front, back))),
              cancels ? std::errc::timed_out : std::errc::connection_reset);
    expect_eq(co_await failure_of(read_to_end(server)), std::errc::connection_reset);
    expect(!front.is_open());
  });
}

}  // namespace plait::test
