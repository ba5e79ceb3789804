// What every byte_stream promises.
#include "streams/kinds.hpp"

namespace plait::test {

static_assert(byte_stream<tcp_stream> && byte_stream<unix_stream> && byte_stream<pipe_end>);
static_assert(byte_stream<memory_stream> && byte_stream<tls_stream>);
static_assert(!byte_stream<udp_socket> && !byte_stream<file>);

TEST_CASE("a stream delivers every byte in order, and then its end again and again") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    const std::string sent = pattern(flood_size);
    const auto [nothing, got] = co_await when_all(write_and_end(near, sent), read_to_end(far));
    expect(got == sent);
    expect_eq(co_await read_to_end(far), "");
  });
}

TEST_CASE("what was written before a close arrives before the end") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    co_await near.write_all("last words");
    near.close();
    expect_eq(co_await read_to_end(far), "last words");
  });
}

TEST_CASE("what write reported arrives, though the stream was full and is closed at once") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    const std::string sent = pattern(flood_size);
    std::size_t count = 0;
    while (const auto more = near.try_write(std::string_view(sent).substr(count))) count += *more;
    near.close();
    expect(count > 0 && co_await read_to_end(far) == sent.substr(0, count));
  });
}

TEST_CASE("read_exact fills its buffer across writes, and fails if the stream ends first") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    std::string four(4, ' ');
    co_await near.write_all("ab");
    co_await while_pending(far.read_exact(four), [&] { return write_and_end(near, "cdef"); });
    expect_eq(four, "abcd");
    expect_eq(co_await failure_of(far.read_exact(four)), io_errc::unexpected_end);
  });
}

TEST_CASE("an empty read is an error, and an empty write is nothing") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    expect_eq(co_await failure_of(far.read({})), io_errc::empty_buffer);
    expect_eq(co_await near.write(""), 0);
    co_await near.write_all("");
    co_await far.read_exact({});
    co_await write_and_end(near, "x");
    expect_eq(co_await read_to_end(far), "x");
  });
}

TEST_CASE("peer_closed waits for the other side's end, and leaves its bytes") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    co_await near.write_all("unread");
    co_await far.readable();
    co_await while_pending(far.peer_closed(), [&] { return write_and_end(near, " too"); });
    expect_eq(co_await read_to_end(far), "unread too");
    far.close();
    expect_eq(co_await failure_of(far.peer_closed()), io_errc::closed);
  });
}

template <class Stream>
task<> expect_peeks(std::pair<Stream, Stream> ends) {
  Stream& near = ends.first;
  Stream& far = ends.second;
  std::string room(1, ' ');
  co_await while_pending(far.peek(room), [&] { return write_and_end(near, "abcd"); });
  expect_eq(room, "a");
  expect_eq(co_await failure_of(far.peek({})), io_errc::empty_buffer);
  buffered_reader in(far, 8);
  expect_eq(co_await in.peek(3), "abc");
  expect_eq(co_await in.peek(8), "abcd");
  expect_eq(co_await failure_of(in.peek(9)), io_errc::too_long);
  expect_eq(in.buffered(), "abcd");
  expect_eq(co_await far.peek(room), 0);
}

TEST_CASE("peek waits for bytes, and leaves them for the next read") {
  on_each_poller([]() -> task<> {
    co_await expect_peeks(co_await tcp_pair());
    co_await expect_peeks(memory_stream::pair());
    co_await expect_peeks(co_await tls_pair(unix_stream::pair()));
  });
}

TEST_CASE("a stream that has shut down writing can still be answered") {
  on_each_duplex([](auto& near, auto& far) -> task<> {
    co_await write_and_end(near, "question");
    expect_eq(co_await failure_of(near.write("more")), std::errc::broken_pipe);
    expect_eq(co_await read_to_end(far), "question");
    co_await write_and_end(far, "answer");
    expect_eq(co_await read_to_end(near), "answer");
  });
}

TEST_CASE("both directions of a stream flow at once") {
  on_each_duplex([](auto& near, auto& far) -> task<> {
    const std::string sent = pattern(flood_size);
    const auto all =
        co_await when_all(read_to_end(near), read_to_end(far), write_and_end(near, sent), write_and_end(far, sent));
    expect(std::get<0>(all) == sent && std::get<1>(all) == sent);
  });
}

TEST_CASE("reads and writes that race tiny time-outs lose and repeat nothing") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    const std::string sent = pattern(flood_size / 3);
    std::string got;
    const auto or_zero = [](const result<std::size_t>& count) {
      return count.error() == std::errc::timed_out ? 0 : count.value();
    };
    const auto write = [&]() -> task<> {
      for (std::string_view left = sent; !left.empty();)
        left.remove_prefix(or_zero(co_await as_result(timeout(left.size() % 20 * 1us, near.write(left)))));
    };
    const auto read = [&]() -> task<> {
      for (std::string piece(7001, ' '); got.size() < sent.size();) {
        const auto first = co_await race(far.read(piece), sleep(got.size() % 20 * 1us));
        if (first.index() == 0) got.append(piece, 0, std::get<0>(first));
      }
    };
    co_await when_all(write, read);
    expect(got == sent);
  });
}

TEST_CASE("a cancelled read takes nothing, even when bytes are ready") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    std::string room(8, ' ');
    co_await write_and_end(near, "kept");
    co_await scope([&](task_group& group) {
      group.cancel();
      group.spawn([&]() -> task<> {
        const ending end = co_await ending_of(far.read(room));
        expect(end.cancelled);
      });
    });
    expect_eq(co_await read_to_end(far), "kept");
  });
}

TEST_CASE("a write_all that stopped half-way breaks its direction") {
  on_each_stream([](auto& near, auto& /*far*/) -> task<> {
    const std::string sent = pattern(flood_size);
    expect_eq(co_await failure_of(timeout(0s, near.write_all(sent))), std::errc::timed_out);
    expect_eq(co_await failure_of(near.write("x")), io_errc::partial_transfer);
  });
}

TEST_CASE("a read_exact that timed out breaks its direction only if it had taken bytes") {
  on_each_duplex([](auto& near, auto& far) -> task<> {
    std::string room(4, ' ');
    expect_eq(co_await failure_of(timeout(0s, far.read_exact(room))), std::errc::timed_out);
    co_await near.write_all("ab");
    co_await far.readable();
    expect_eq(co_await failure_of(timeout(0s, far.read_exact(room))), std::errc::timed_out);
    expect_eq(co_await failure_of(far.read(room)), io_errc::partial_transfer);
    co_await write_and_end(far, "still");
    expect_eq(co_await read_to_end(near), "still");
  });
}

TEST_CASE("a second reader or writer is refused") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    const std::string sent = pattern(flood_size);
    std::string got(sent.size(), ' ');
    auto reading = far.read_exact(got);
    auto writing = near.write_all(sent);
    expect(!reading.try_complete() && !writing.try_complete());
    expect_eq(co_await failure_of(far.read(got)), io_errc::busy);
    expect_eq(co_await failure_of(near.write("x")), io_errc::busy);
    co_await when_all([&]() -> task<> { co_await reading; }, [&]() -> task<> { co_await writing; });
    expect(got == sent);
  });
}

TEST_CASE("a read that has lost to a time-out or another case leaves the stream free, though it still exists") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    std::string letter(1, ' ');
    auto timed = as_result(timeout(1us, far.read(letter)));
    const auto late = co_await timed;
    expect(late.error() == std::errc::timed_out);
    auto chosen = select(timeout(1h, far.read(letter)), otherwise);
    const auto other = co_await chosen;
    expect_eq(other.index(), 1);
    co_await near.write_all("x");
    co_await far.read_exact(letter);
    expect_eq(letter, "x");
  });
}

TEST_CASE("close fails pending and later operations") {
  on_each_duplex([](auto& near, auto& /*far*/) -> task<> {
    std::string room = pattern(flood_size);
    char letter[1];
    const auto close_soon = [&]() -> task<> {
      co_await sleep(200us);
      near.close();
    };
    const auto all = co_await when_all(failure_of(near.read(letter)), failure_of(near.write_all(room)), close_soon);
    expect_eq(std::get<0>(all), io_errc::closed);
    expect_eq(std::get<1>(all), io_errc::closed);
    expect(!near.is_open());
    near.close();
    expect_eq(co_await failure_of(near.read(room)), io_errc::closed);
    expect_eq(co_await failure_of(near.readable()), io_errc::closed);
    expect_eq(near.try_write("x").error(), io_errc::closed);
  });
}

TEST_CASE("writing to a peer that has gone is an error that names the stream") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    far.close();
    const std::string sent = pattern(flood_size);
    const ending end = co_await ending_of(near.write_all(sent));
    expect(end.code == std::errc::broken_pipe || end.code == std::errc::connection_reset);
    expect_contains(end.what, "write to " + near.name());
  });
}

TEST_CASE("readable waits for bytes and takes none") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    std::string room(2, ' ');
    expect_eq(far.try_read(room).error(), std::errc::operation_would_block);
    co_await while_pending(far.readable(), [&] { return write_and_end(near, "hi"); });
    expect_eq(far.try_read(room).value(), 2);
    expect_eq(room, "hi");
    co_await far.readable();
    expect_eq(co_await read_to_end(far), "");
  });
}

TEST_CASE("readiness loses a race to a task that finishes") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    const auto finish_late = [] { return ending_of(sleep(1h)); };
    const auto against_writable = co_await race(finish_late, near.writable());
    expect_eq(against_writable.index(), 0);
    co_await near.write_all("x");
    const auto against_readable = co_await race(finish_late, far.readable());
    expect_eq(against_readable.index(), 0);
  });
}

TEST_CASE("writable waits for room") {
  on_each_stream([](auto& near, auto& far) -> task<> {
    std::string bytes = pattern(flood_size);
    std::size_t count = 0;
    while (const auto more = near.try_write(bytes)) count += *more;
    co_await when_all(near.writable(), far.read_exact({bytes.data(), count}));
    expect(co_await near.write("x") == 1);
  });
}

TEST_CASE("a memory stream's abort is a reset, and one of any capacity or none is safe to use") {
  on_each_size([]() -> task<> {
    auto [near, far] = memory_stream::pair(1);
    expect_eq(co_await near.write("abc"), 1);
    near.abort();
    std::string room(4, ' ');
    expect_eq(co_await far.read(room), 1);
    expect_eq(co_await failure_of(far.read(room)), std::errc::connection_reset);

    memory_stream empty;
    expect_eq(co_await failure_of(empty.read(room)), io_errc::closed);
    expect_eq(ending_of_call([] { return memory_stream::pair(0); }).code, std::errc::invalid_argument);
  });
}

}  // namespace plait::test
