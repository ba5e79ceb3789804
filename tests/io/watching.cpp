// Waits that take nothing from a descriptor, and the drain that is built on one.
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fixtures.hpp"

namespace plait::test {
namespace {

template <class Op>
task<bool> is_ready(Op op) {
  const auto chosen = co_await select_biased(std::move(op), otherwise);
  co_return chosen.index() == 0;
}

bool all_acknowledged(const tcp_stream& sender) {
  int bytes = 0;
  return ::ioctl(sender.native_handle(), SIOCOUTQ, &bytes) == 0 && bytes == 0;
}

/// Two connected descriptors that are not plait's.
struct foreign_pair {
  foreign_pair() { expect_eq(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0); }
  foreign_pair(const foreign_pair&) = delete;
  foreign_pair& operator=(const foreign_pair&) = delete;
  ~foreign_pair() {
    for (const int fd : ends) ::close(fd);
  }

  void send() const { expect_eq(::write(ends[1], "x", 1), 1); }
  void receive() const {
    char byte = 0;
    expect_eq(::recv(ends[0], &byte, 1, MSG_DONTWAIT), 1);
  }

  std::array<int, 2> ends{};
};

TEST_CASE("peer_closed ends at the peer's end or reset, not at its bytes, and leaves those to be read") {
  on_each_poller([]() -> task<> {
    for (const bool resets : {false, true}) {
      auto [client, server] = co_await connected();
      auto watching = spawn(server.peer_closed());
      co_await client.write_all("unread");
      co_await server.readable();
      co_await settle();
      expect(!watching.done() && !co_await is_ready(server.peer_closed()));
      resets ? client.abort() : client.shutdown_write();
      co_await watching;
      co_await server.peer_closed();
      expect_eq(co_await read_text(server, 6), "unread");
      if (resets) co_await expect_reset_after(server, "");
    }
  });
}

TEST_CASE("peer_closed sees an end that came earlier, works on pipes, and fails at a close on its own side") {
  on_each_poller([]() -> task<> {
    auto [near, far] = unix_stream::pair();
    far.close();
    expect(co_await is_ready(near.peer_closed()));
    auto [reader, writer] = make_pipe();
    auto watching = spawn(writer.peer_closed());
    auto own_side = spawn(reader.peer_closed());
    co_await settle();
    reader.close();
    co_await watching;
    expect_failure(co_await ending_of(own_side), io_errc::closed);
    expect_failure(co_await ending_of(tcp_stream().peer_closed()), io_errc::closed);
  });
}

TEST_CASE("a time-out beside a wait for the client's end is not blamed on the client") {
  on_runtime({.procs = 1}, []() -> task<> {
    const log_capture logs;
    tcp_listener listener = local_listener();
    auto serving = spawn(serve(listener, [](tcp_stream peer) -> task<> { co_await timeout(1ms, peer.peer_closed()); }));
    tcp_stream client = co_await tcp_stream::connect(listener.local_address());
    co_await expect_reset_after(client, "");
    listener.close();
    co_await serving;
    expect_eq(logs.count("[error]"), 1);
  });
}

TEST_CASE("a drain by select_biased answers every request that has begun to arrive") {
  on_each_poller([]() -> task<> {
    constexpr int count = 40;
    tcp_listener listener = local_listener();
    wait_group idle(count);
    auto serving = spawn(serve(listener, [&](tcp_stream peer) -> task<> {
      buffered_reader in(peer);
      idle.done();
      for (;;) {
        const auto next = co_await select_biased(in.peek(1), listener.closed());
        if (next.index() == 1) co_return;
        const std::optional<std::string> request = co_await in.read_line();
        if (!request) co_return;
        co_await peer.write_all(*request);
      }
    }));
    std::vector<tcp_stream> clients(count);
    for (tcp_stream& client : clients) client = co_await tcp_stream::connect(listener.local_address());
    co_await idle.wait();
    co_await settle();
    for (tcp_stream& client : std::span(clients).subspan(1)) expect(client.try_write("one\ntw") == 6U);
    for (const tcp_stream& client : clients) expect(eventually([&] { return all_acknowledged(client); }));
    listener.close();
    expect_eq(co_await read_to_end(clients[0]), "");
    for (tcp_stream& client : std::span(clients).subspan(1)) {
      co_await client.write_all("o\n");
      expect_eq(co_await read_to_end(client), "onetwo");
    }
    co_await serving;
  });
}

TEST_CASE("a biased select asks the kernel before a read loses, since its event may be on its way") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    auto [near, far] = unix_stream::pair();
    std::array<char, 1> room{};
    expect_failure(co_await ending_of(timeout(1ms, near.read(room))), std::errc::timed_out);
    expect(far.try_write("x") == 1U);
    const auto chosen = co_await select_biased(near.read(room), sleep(0s));
    expect_eq(chosen.index(), 0);
  });
}

TEST_CASE("an fd_watch reports what is ready now, whatever the library has read meanwhile") {
  on_each_poller([]() -> task<> {
    const foreign_pair library;
    const fd_watch watch(library.ends[0]);
    expect_eq(watch.native_handle(), library.ends[0]);
    auto readable = watch.readable();
    for (int round = 0; round < 3; ++round) {
      auto waiting = spawn(watch.readable());
      co_await settle();
      library.send();
      co_await waiting;
      co_await readable;  // again, with nothing read
      library.receive();
      library.send();
      co_await settle();
      library.receive();
      expect(!co_await is_ready(watch.readable()));
      co_await watch.writable();
    }
  });
}

TEST_CASE("forgetting a watch fails its waits, and spares those of whoever has the number next") {
  on_each_poller([]() -> task<> {
    const foreign_pair library;
    const foreign_pair replacement;
    const int fd = library.ends[0];
    fd_watch stale(fd);
    auto pending = spawn(stale.readable());
    co_await settle();
    expect_eq(::dup2(replacement.ends[0], fd), fd);
    fd_watch watch(fd);
    expect_failure(co_await ending_of(pending), io_errc::closed);
    pending = spawn(watch.readable());
    co_await settle();
    stale.forget();
    replacement.send();
    co_await pending;
    replacement.receive();

    pending = spawn(watch.readable());
    auto borrower = spawn(wait_readable(fd));
    co_await settle();
    watch.forget();
    expect_failure(co_await ending_of(pending), io_errc::closed);
    expect_eq(watch.native_handle(), -1);
    replacement.send();
    co_await borrower;
  });
}

TEST_CASE("an fd_watch refuses a descriptor that is not open, or is plait's") {
  checked([] {
    const tcp_listener listener = local_listener();
    expect_failure(ending_of_call([] { return fd_watch(-1); }), std::errc::bad_file_descriptor, "descriptor -1");
    expect_failure(ending_of_call([] { return fd_watch(1 << 23); }), std::errc::bad_file_descriptor);
    expect_failure(ending_of_call([&] { return fd_watch(listener.native_handle()); }), std::errc::invalid_argument,
                   "one of plait's objects");
  });
}

}  // namespace
}  // namespace plait::test
