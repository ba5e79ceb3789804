// What the peer of a closed socket gets.
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "fixtures.hpp"

namespace plait::test {
namespace {

/// Writes until the kernel takes no more, and returns what it took.
std::string fill(descriptor_stream& stream) {
  static const std::string bytes = noise(1 << 20);
  std::size_t count = 0;
  while (const std::size_t more = stream.try_write(std::string_view(bytes).substr(count)).value_or(0)) count += more;
  return bytes.substr(0, count);
}

/// Leaves a byte from `peer` unread in `stream`.
task<> leave_input(descriptor_stream& stream, descriptor_stream& peer) {
  co_await peer.write_all("?");
  co_await stream.readable();
}

/// Reads to the end, and keeps sending, as a peer with a heartbeat does.
task<std::string> read_while_sending(descriptor_stream& from) {
  std::string all;
  std::string part(20'000, '\0');
  for (;;) {
    static_cast<void>(from.try_write("."));
    const std::size_t count = co_await from.read(part);
    if (count == 0) co_return all;
    all.append(part, 0, count);
  }
}

TEST_CASE("what was written arrives though input is unread or comes later, however a socket is closed") {
  using closer = void (*)(tcp_stream&);
  const closer close = GENERATE(
      as<closer>(),  //
      [](tcp_stream& stream) { stream.close(); }, [](tcp_stream& stream) { stream.shutdown_write(), stream.close(); },
      [](tcp_stream& stream) { const tcp_stream destroyed = std::move(stream); },
      [](tcp_stream& stream) { stream = tcp_stream(); },
      [](tcp_stream& stream) { std::thread([&] { stream.close(); }).join(); });
  const bool unread = GENERATE(false, true);
  on_each_poller([=]() -> task<> {
    auto [client, server] = co_await connected();
    if (unread) co_await leave_input(server, client);
    const std::string sent = fill(server);
    close(server);
    const std::string got = co_await read_while_sending(client);
    expect(got == sent);
  });
}

TEST_CASE("a socket that is closed with input unread ends cleanly, also when nothing is left to send") {
  on_each_poller([]() -> task<> {
    const auto check = [](descriptor_stream& near, descriptor_stream& far) -> task<> {
      co_await near.write_all("answer");
      co_await leave_input(near, far);
      near.close();
      expect_eq(co_await read_to_end(far), "answer");
    };
    auto [client, server] = co_await connected();
    co_await check(server, client);
    auto [near, far] = unix_stream::pair();
    co_await check(near, far);
  });
}

TEST_CASE("a process that ends right after a close still delivers what it wrote") {
  const bool closes_in_task = GENERATE(true, false);
  checked([=] {
    connection ends = run(connected());
    pipe_ends closed = make_pipe();
    const pid_t child = fork_when_alone();
    if (child == 0) {
      const auto write_and_close = [&] {
        const std::size_t count = fill(ends.server).size();
        ends.server.close();
        static_cast<void>(closed.writer.try_write({&count, sizeof count}));
      };
      if (!closes_in_task) write_and_close(), std::exit(0);
      run(write_and_close);
      _exit(0);
    }
    ends.server.close();
    run([&]() -> task<> {
      std::size_t count = 0;
      co_await closed.reader.read_exact({&count, sizeof count});
      expect_eq((co_await read_while_sending(ends.client)).size(), count);
    });
    expect_eq(waitpid(child, nullptr, 0), child);
  });
}

TEST_CASE("a forked child that closes its copy of a socket leaves the connection alone") {
  checked([] {
    connection ends = run(connected());
    run(ends.server.write_all("a"));
    run(leave_input(ends.server, ends.client));
    const pid_t child = fork();
    if (child == 0) ends.server.close(), _exit(0);
    expect_eq(waitpid(child, nullptr, 0), child);
    expect_eq(run(read_text(ends.server, 1)), "?");
    run(ends.server.write_all("b"));
    expect_eq(run(read_text(ends.client, 2)), "ab");
  });
}

TEST_CASE("peers that do not read hold only so many descriptors, and the rest are closed normally, with a warning") {
  on_runtime({.procs = 1}, []() -> task<> {
    const log_capture logs;
    constexpr long descriptors = 160;
    const scoped_limit limit(RLIMIT_NOFILE, descriptors);
    tcp_listener listener = local_listener();
    listener.set_send_buffer_size(100'000);
    const long before = io_descriptor_count();
    std::vector<std::pair<tcp_stream, std::size_t>> clients;
    while (clients.size() < 60) {
      auto [client, server] = co_await connect_to(listener);
      co_await leave_input(server, client);
      clients.emplace_back(std::move(client), fill(server).size());
    }
    expect_at_most(io_descriptor_count() - before - std::ssize(clients), descriptors / 4);
    expect_contains(logs.text(), "too many connections are closing");
    for (auto& [client, count] : clients) expect_eq((co_await read_to_end(client)).size(), count);
  });
}

TEST_CASE("a stream that an exception destroys delivers what was written and then a reset, unless it had ended") {
  const bool ended = GENERATE(false, true);
  on_each_poller([=]() -> task<> {
    auto [client, server] = co_await connected();
    co_await leave_input(server, client);
    const std::string sent = fill(server);
    if (ended) server.shutdown_write();
    const ending end = ending_of_call([&] {
      const tcp_stream owned = std::move(server);
      throw std::runtime_error("half-way");
    });
    expect(!end.returned);
    if (!ended) co_return co_await expect_reset_after(client, sent);
    const std::string got = co_await read_to_end(client);
    expect(got == sent);
  });
}

TEST_CASE("a cancelled task's stream, and one destroyed after half of a write_all, end with a reset") {
  on_each_poller([]() -> task<> {
    connection ends = co_await connected();
    auto echoing = spawn(echo_back(std::move(ends.server)));
    co_await expect_echo(ends.client, "hello");
    echoing.cancel();
    co_await expect_reset_after(ends.client, "");

    ends = co_await connected();
    ends.server.set_send_buffer_size(100'000);
    expect_failure(co_await ending_of(timeout(0s, ends.server.write_all(noise(1 << 20)))), std::errc::timed_out);
    {
      const tcp_stream destroyed = std::move(ends.server);
    }
    expect_failure(co_await ending_of(read_to_end(ends.client)), std::errc::connection_reset);
  });
}

TEST_CASE("a reset that a write has reported is no clean end to later reads, but an end before it is") {
  const bool ends_first = GENERATE(false, true);
  on_each_poller([=]() -> task<> {
    auto [client, server] = co_await connected();
    if (ends_first) server.shutdown_write();
    server.abort();
    while (co_await as_result(client.write("x"))) co_await yield();
    for (int again = 0; again < 2; ++again) {
      const ending end = co_await ending_of(read_to_end(client));
      expect(ends_first ? end.returned : end.code == std::errc::connection_reset);
    }
  });
}

TEST_CASE(
    "a coroutine that fails resets the stream that is its parameter, and its caller's streams still end cleanly") {
  on_each_poller([]() -> task<> {
    const auto fail = [](tcp_stream stream) -> task<> {
      co_await stream.write_all("half");
      throw std::runtime_error("the rest failed");
    };
    const auto finish = [](tcp_stream stream) -> task<> { co_await stream.write_all("whole"); };
    for (const bool timed : {false, true}) {
      connection failed = co_await connected();
      connection whole = co_await connected();
      task<> failing = fail(std::move(failed.server));
      if (timed) failing = timeout(1h, std::move(failing));
      expect(!(co_await ending_of(std::move(failing))).returned);
      co_await finish(std::move(whole.server));
      co_await expect_reset_after(failed.client, "half");
      expect_eq(co_await read_to_end(whole.client), "whole");
    }
  });
}

TEST_CASE("a stream that is destroyed after half of its buffered_writer's write_all ends with a reset") {
  on_each_poller([]() -> task<> {
    connection ends = co_await connected();
    ends.server.set_send_buffer_size(100'000);
    {
      tcp_stream destroyed = std::move(ends.server);
      buffered_writer out(destroyed);
      expect_failure(co_await ending_of(timeout(0s, out.write_all(noise(1 << 20)))), std::errc::timed_out);
    }
    expect_failure(co_await ending_of(read_to_end(ends.client)), std::errc::connection_reset);
  });
}

}  // namespace
}  // namespace plait::test
