#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "fixtures.hpp"

namespace plait::test {
namespace {

/// More than the socket buffers of a connection can hold once `shrink` has had them.
constexpr std::size_t overfull = 1 << 20;

void shrink(connection& pair) {
  pair.client.set_send_buffer_size(32768);
  pair.server.set_receive_buffer_size(65536);
}

TEST_CASE("a connection carries bytes both ways, and each direction ends by itself") {
  on_each_poller([]() -> task<> {
    for (const char* where : {"127.0.0.1:0", has_ipv6() ? "[::1]:0" : "127.0.0.2:0"}) {
      auto listener = tcp_listener::bind(where);
      connection pair = co_await connect_to(listener);
      expect_eq(pair.client.peer_address(), listener.local_address());
      expect_eq(pair.server.peer_address(), pair.client.local_address());
      co_await write_and_end(pair.client, "question");
      expect_eq(co_await read_to_end(pair.server), "question");
      expect_eq(co_await read_to_end(pair.server), "");
      co_await write_and_end(pair.server, "answer");
      expect_eq(co_await read_to_end(pair.client), "answer");
    }
  });
}

TEST_CASE("any range of bytes is a buffer, and a literal has no NUL") {
  on_runtime({.procs = 1}, []() -> task<> {
    connection pair = co_await connected();
    char plain[] = {'c', '\0'};
    const std::vector<unsigned char> numbers{'d'};
    const std::array bytes{std::byte{'e'}};
    expect_eq(co_await pair.client.write("ab"), 2);
    co_await pair.client.write_all(plain);
    co_await pair.client.write_all(numbers);
    co_await pair.client.write_all(bytes);
    co_await pair.client.write_all(std::string_view("f"));
    expect_eq(co_await pair.client.write(""), 0);
    co_await pair.server.read_exact(std::span<char>());
    expect_failure(co_await ending_of(pair.server.read(std::span<char>())), std::errc::invalid_argument, "empty");
    expect_eq(co_await read_text(pair.server, 7), std::string("abc\0def", 7));
  });
}

TEST_CASE("a reader and a writer overlap, through transfers far larger than the buffers") {
  on_each_poller([]() -> task<> {
    connection pair = co_await connected();
    shrink(pair);
    const std::string sent = noise(overfull);
    auto echoing = spawn(echo_back(std::move(pair.server)));
    const auto both = co_await when_all(read_text(pair.client, sent.size()), write_and_end(pair.client, sent));
    expect(std::get<0>(both) == sent);
    co_await echoing;
  });
}

TEST_CASE("vectored writes and send_file deliver every byte in order") {
  const scratch_folder folder;
  const std::string whole = noise(overfull);
  std::vector<const_buffer> parts;
  for (std::size_t at = 0, size = 0; at < whole.size(); at += size, size = (size + 997) % 2991)
    parts.emplace_back(std::string_view(whole).substr(at, size));
  on_each_poller([&]() -> task<> {
    connection pair = co_await connected();
    shrink(pair);
    co_await write_file(folder / "whole", whole);
    const file source = co_await file::open(folder / "whole");
    auto reading = spawn(read_to_end(pair.server));
    expect_eq(co_await pair.client.write_vectored(std::span(parts).first(2)), 997);
    co_await pair.client.write_all_vectored(std::span(parts).subspan(2));
    co_await pair.client.write_all_vectored({});
    expect_eq(co_await pair.client.send_file(source, 0, 10), 10);
    expect_eq(co_await pair.client.send_file(source, 10), whole.size() - 10);
    expect_eq(co_await pair.client.send_file(source, whole.size() + 1), 0);
    pair.client.close();
    expect(co_await reading == whole + whole);
  });
}

TEST_CASE("a second reader or writer gets an error, and the first goes on") {
  on_each_poller([]() -> task<> {
    connection pair = co_await connected();
    shrink(pair);
    std::array<char, 4> first{};
    std::array<char, 4> second{};
    const auto reads = co_await select(as_result(pair.client.read(first)), as_result(pair.client.read(second)));
    expect(std::visit([](const auto& read) { return read.error() == io_errc::busy; }, reads));

    const std::string sent = noise(overfull);
    auto writing = spawn(write_and_end(pair.client, sent));
    co_await pair.server.readable();
    expect_failure(co_await ending_of(pair.client.write("x")), std::errc::device_or_resource_busy, "Another task");
    expect(co_await read_to_end(pair.server) == sent);
    co_await writing;
  });
}

TEST_CASE("after a partial write_all or read_exact, that direction alone fails") {
  on_each_poller([]() -> task<> {
    connection pair = co_await connected();
    shrink(pair);
    std::array<char, 4> room{};
    expect_failure(co_await ending_of(timeout(1ms, pair.client.read_exact(room))), std::errc::timed_out);
    co_await pair.server.write_all("abcdef");
    expect_eq(co_await read_text(pair.client, 4), "abcd");  // nothing had come, so nothing was broken
    expect_failure(co_await ending_of(timeout(1ms, pair.client.read_exact(room))), std::errc::timed_out);
    expect_failure(co_await ending_of(pair.client.read(room)), io_errc::partial_transfer);

    const std::string sent = noise(overfull);
    expect_failure(co_await ending_of(timeout(1ms, pair.client.write_all(sent))), std::errc::timed_out);
    expect_failure(co_await ending_of(pair.client.write("x")), io_errc::partial_transfer);
    pair.client.shutdown_write();
    expect_failure(co_await ending_of(read_text(pair.server, sent.size())), io_errc::unexpected_end);
  });
}

TEST_CASE("a cancelled read takes nothing") {
  on_each_poller([]() -> task<> {
    connection pair = co_await connected();
    auto reading = spawn(read_text(pair.server, 2));
    co_await settle();
    reading.cancel();
    expect_failure(co_await ending_of(reading), std::errc::operation_canceled);
    co_await pair.client.write_all("hi");
    expect_eq(co_await read_text(pair.server, 2), "hi");
  });
}

TEST_CASE("readiness can be awaited or selected, and tried without a buffer in hand") {
  on_each_poller([]() -> task<> {
    connection pair = co_await connected();
    std::array<char, 8> room{};
    expect(pair.server.try_read(room).error() == std::errc::operation_would_block);
    expect_eq((co_await select(pair.server.readable(), sleep(1ms))).index(), 1);
    co_await pair.client.writable();
    expect_eq(pair.client.try_write("abc").value(), 3);
    // Borrowing the number of one of plait's own sockets must not disturb it.
    expect_eq((co_await select(wait_readable(pair.server.native_handle()), sleep(1h))).index(), 0);
    co_await pair.server.readable();
    expect_eq(pair.server.try_read(room).value(), 3);
    auto reading = spawn(read_to_end(pair.server));
    co_await settle();
    co_await write_and_end(pair.client, "d");
    expect_eq(co_await reading, "d");
  });
}

TEST_CASE("a port in use and a refused connection are named") {
  on_each_poller([]() -> task<> {
    tcp_listener listener = local_listener();
    const std::string where = listener.local_address().to_string();
    expect_failure(ending_of_call([&] { return tcp_listener::bind(where); }), std::errc::address_in_use,
                   "bind " + where);
    const connection keeps_others_off_the_port = co_await connect_to(listener);
    listener.close();
    expect_failure(co_await ending_of(tcp_stream::connect(where)), std::errc::connection_refused,
                   "connect to " + where);
    expect((co_await as_result(tcp_stream::connect(where))).error() == std::errc::connection_refused);
    expect_failure(co_await ending_of(listener.accept()), io_errc::closed, "accept");
    expect_failure(ending_of_call([] { return local_listener({.backlog = -1}); }), std::errc::invalid_argument);
  });
}

TEST_CASE("a stream that is closed, moved from or empty gives errors") {
  on_runtime({.procs = 1}, []() -> task<> {
    connection pair = co_await connected();
    const tcp_stream moved = std::move(pair.client);
    pair.server.close();
    pair.server.close();
    tcp_stream empty;
    for (tcp_stream* stream : {&pair.client, &pair.server, &empty}) {  // NOLINT(bugprone-use-after-move)
      expect(!stream->is_open());
      expect_failure(co_await ending_of(stream->write("x")), std::errc::bad_file_descriptor);
      expect_failure(co_await ending_of(stream->readable()), io_errc::closed);
      expect_failure(ending_of_call([&] { return stream->peer_address(); }), io_errc::closed);
      expect_failure(ending_of_call([&] { return stream->release(); }), io_errc::closed);
    }
  });
}

TEST_CASE("sockets have safe defaults and take options") {
  on_runtime({.procs = 1}, []() -> task<> {
    tcp_listener listener = local_listener({.reuse_port = true});
    connection pair = co_await connect_to(listener);
    for (const tcp_stream* stream : {&pair.client, &pair.server}) {
      expect_eq(stream->option(IPPROTO_TCP, TCP_NODELAY), 1);
      expect_eq(stream->option(SOL_SOCKET, SO_KEEPALIVE), 1);
      expect_eq(stream->option(IPPROTO_TCP, TCP_KEEPIDLE), 60);
      expect_eq(stream->option(IPPROTO_TCP, TCP_KEEPINTVL) * stream->option(IPPROTO_TCP, TCP_KEEPCNT), 60);
      expect_eq(fcntl(stream->native_handle(), F_GETFD), FD_CLOEXEC);
    }
    pair.client.set_no_delay(false);
    pair.client.set_keep_alive(40s);
    pair.server.set_keep_alive(0s);
    expect_eq(pair.server.option(SOL_SOCKET, SO_KEEPALIVE), 0);
    expect_eq(pair.client.option(IPPROTO_TCP, TCP_NODELAY), 0);
    expect_eq(pair.client.option(SOL_SOCKET, SO_KEEPALIVE), 1);
    expect_eq(pair.client.option(IPPROTO_TCP, TCP_KEEPIDLE), 40);
    expect_failure(ending_of_call([&] { pair.client.set_option(IPPROTO_TCP, 9999, 1); }), std::errc::no_protocol_option,
                   listener.local_address().to_string());
    const auto second = tcp_listener::bind(listener.local_address(), {.reuse_port = true});
    expect_eq(second.local_address(), listener.local_address());
  });
}

TEST_CASE("a descriptor can be released and adopted again, but only as what it is") {
  on_each_poller([]() -> task<> {
    auto listener = tcp_listener::adopt(local_listener().release());
    connection pair = co_await connect_to(listener);
    std::array<char, 1> room{};
    expect_failure(co_await ending_of(timeout(1ms, pair.server.read(room))), std::errc::timed_out);
    const int fd = pair.server.native_handle();
    expect_failure(ending_of_call([&] { return tcp_stream::adopt(fd); }), std::errc::file_exists, "owns it");
    expect_eq(pair.server.release(), fd);
    expect_failure(ending_of_call([&] { return tcp_listener::adopt(fd); }), std::errc::invalid_argument, "listening");
    expect_failure(ending_of_call([&] { return udp_socket::adopt(fd); }), std::errc::wrong_protocol_type);
    expect_failure(ending_of_call([&] { return unix_stream::adopt(fd); }), std::errc::address_family_not_supported);
    expect_failure(ending_of_call([] { return tcp_stream::adopt(-1); }), std::errc::bad_file_descriptor);
    auto echoing = spawn(echo_back(tcp_stream::adopt(fd)));
    co_await settle();
    co_await expect_echo(pair.client, "adopted");
    pair.client.close();
    co_await echoing;
  });
}

TEST_CASE("sockets are made outside a runtime, outlive one, and are shared by two") {
  checked([] {
    tcp_listener listener = local_listener();
    connection pair;
    const auto round_trip = [&](runtime& reader, runtime& writer) {
      auto reading = reader.spawn(read_text(pair.server, 2));
      reader.block_on(settle());
      writer.block_on(pair.client.write_all("hi"));
      CHECK(reading.get() == "hi");
    };
    {
      runtime first({.procs = 1});
      pair = first.block_on(connect_to(listener));
      round_trip(first, first);
    }
    runtime second({.procs = 2});
    runtime third({.procs = 1, .poller = poller_kind::epoll});
    for (int i = 0; i < 3; ++i) {
      round_trip(second, third);
      round_trip(third, second);
    }
    auto reading = second.spawn(ending_of(read_text(pair.server, 1)));
    second.block_on(settle());
    pair.server.close();
    expect_failure(reading.get(), io_errc::closed);
  });
}

TEST_CASE("a connection that was queued before its listener was adopted has TCP_NODELAY") {
  on_runtime({.procs = 1}, []() -> task<> {
    tcp_listener original = local_listener();
    original.set_option(IPPROTO_TCP, TCP_NODELAY, 0);
    const tcp_stream client = co_await tcp_stream::connect(original.local_address());
    tcp_listener adopted = tcp_listener::adopt(original.release());
    expect_eq((co_await adopted.accept()).option(IPPROTO_TCP, TCP_NODELAY), 1);
  });
}

TEST_CASE("an answer and a reset that come before connect has returned are both read") {
  on_each_poller([]() -> task<> {
    tcp_listener listener = local_listener();
    auto refusing = spawn(serve(listener, [](tcp_stream peer) {
      expect_eq(peer.try_write("busy").value_or(0), 4);
      peer.abort();
    }));
    for (int round = 0; round < scaled(200); ++round) {
      tcp_stream client = co_await tcp_stream::connect(listener.local_address());
      co_await expect_reset_after(client, "busy");
    }
    listener.close();
    co_await refusing;
  });
}

/// Moves this process to a network of its own, where `port` is the only one that a connection can come from. False if
/// the system refuses.
bool enter_network_with_one_port(int port) {
  if (::unshare(CLONE_NEWNET) != 0 && ::unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) return false;
  ifreq loopback{};
  std::ranges::copy("lo", std::begin(loopback.ifr_name));
  loopback.ifr_flags = IFF_UP;
  return ::ioctl(::socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &loopback) == 0 &&
         std::ofstream("/proc/sys/net/ipv4/ip_local_port_range")
             << std::to_string(port) + ' ' + std::to_string(port) << std::flush;
}

TEST_CASE("a connection to itself is refused, also at an address that is not loopback's") {
  constexpr int no_network = 2;
  const std::string host = GENERATE("127.0.0.1", "0.0.0.0");
  const pid_t child = fork_when_alone();
  if (child == 0) {
    if (!enter_network_with_one_port(40000)) ::_exit(no_network);
    const result<tcp_stream> outcome = run(as_result(tcp_stream::connect(host + ":40000")));
    ::_exit(outcome.error() == std::errc::connection_refused ? 0 : 1);
  }
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  if (WIFEXITED(status) && WEXITSTATUS(status) == no_network) {
    WARN("skipped: the system refuses a network namespace");
  } else {
    CHECK(status == 0);
  }
}

TEST_CASE("a thread outside any runtime gets an error where it would have to wait for a socket") {
  checked([] {
    connection ends = run(connected());
    std::array<char, 1> room{};
    expect_failure(ending_of_call([&] { return lowlevel::wait_blocking(ends.server.read(room)); }),
                   std::errc::operation_not_supported, "read from");
    lowlevel::wait_blocking(ends.client.write_all("x"));
    expect_eq(run(read_text(ends.server, 1)), "x");
  });
}

}  // namespace
}  // namespace plait::test
