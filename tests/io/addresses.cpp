// Addresses, and names. No look-up leaves the machine: this program's `getaddrinfo` invents the names under ".test".
#include <dlfcn.h>
#include <netdb.h>

#include <sstream>
#include <unordered_set>

#include "fixtures.hpp"

namespace {

std::atomic<bool> resolver_stuck{false};
std::atomic<int> stuck_lookups{0};

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints, addrinfo** found) {
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  const std::string_view name = host;
  if (name == "localhost") return real(host, service, hints, found);
  if (name == "stuck.test") {
    ++stuck_lookups;
    resolver_stuck.wait(true);
    --stuck_lookups;
    return EAI_AGAIN;
  }
  if (name != "both.test") return EAI_NONAME;
  if (const int error = real("::1", service, hints, found); error != 0) return error;
  return real("127.0.0.1", service, hints, &(*found)->ai_next);
}

namespace plait::test {
namespace {

/// A listener whose queue is full, so that the kernel ignores further clients.
struct silent_listener {
  task<> fill() {
    for (int i = 0; i < 2; ++i) queued.push_back(co_await tcp_stream::connect(listener.local_address()));
  }

  tcp_listener listener = local_listener({.backlog = 1});
  std::vector<tcp_stream> queued;
};

TEST_CASE("an address reads back as it is written") {
  for (const char* text : {"127.0.0.1:80", "0.0.0.0:0", "[::1]:65535", "[::]:1", "[2001:db8::7]:443", "[fe80::1%lo]:9"})
    CHECK(address(text).to_string() == text);
  CHECK(address(" [0:0:0:0:0:0:0:1]:080\n") == address("::1", 80));
  CHECK(address("[::1]", 80).host() == "::1");
  CHECK(address("[2001:DB8::7]:1").is_v6());
  CHECK(address("10.0.0.1", 5).with_port(6).port() == 6);
  CHECK(address("[::ffff:127.0.0.1]:1").is_loopback());
  CHECK_FALSE(address("10.0.0.1:1").is_loopback());
  CHECK(address("10.0.0.1:9") < address("10.0.0.2:1"));
  CHECK(std::unordered_set{address("10.0.0.1:1"), address("10.0.0.1:2"), address("10.0.0.1", 1)}.size() == 2);
  std::ostringstream out;
  out << address("[::1]:7");
  CHECK(out.str() == "[::1]:7");
}

TEST_CASE("a malformed address is refused with the text and the reason") {
  const std::vector<std::pair<std::string, std::string>> cases{{"", "expected host:port"},
                                                               {"127.0.0.1", "expected host:port"},
                                                               {"[::1]", "expected host:port"},
                                                               {"127.0.0.1:", "the port"},
                                                               {"127.0.0.1:65536", "the port"},
                                                               {"127.0.0.1:-1", "the port"},
                                                               {"127.0.0.1:80x", "the port"},
                                                               {":80", "the host is missing"},
                                                               {"300.0.0.1:80", "not an IPv4"},
                                                               {"127.1:80", "not an IPv4"},
                                                               {"::1:80", "brackets"},
                                                               {"[::g]:80", "not an IPv6"},
                                                               {"[::1%nowhere]:80", "not an IPv6"},
                                                               {"http://a.test:80", "not a URL"},
                                                               {"a b.test:80", "a character"},
                                                               {std::string("127.0.0.1\0x:80", 14), "a character"},
                                                               {std::string(9000, 'a') + ":80", "too long"}};
  on_runtime({.procs = 1}, [&]() -> task<> {
    for (const auto& each : cases) {
      const std::string& text = each.first;
      expect(address::parse(text).error() == std::errc::invalid_argument);
      expect_failure(ending_of_call([&] { return address(text); }), io_errc::malformed_address, each.second);
      expect_failure(ending_of_call([&] { return tcp_listener::bind(text); }), io_errc::malformed_address, each.second);
      expect_failure(co_await ending_of(tcp_stream::connect(text)), io_errc::malformed_address, each.second);
    }
    expect_failure(ending_of_call([] { return address("a.test:80"); }), io_errc::malformed_address, "\"a.test:80\"");
    expect_failure(ending_of_call([] { return address("::1", 70000); }), io_errc::malformed_address, "70000");
  });
}

TEST_CASE("names are resolved for binding and connecting") {
  on_each_poller([]() -> task<> {
    auto listener = tcp_listener::bind("localhost:0");
    const address where = listener.local_address();
    const std::string port = ':' + std::to_string(where.port());
    expect_eq(where.host(), "127.0.0.1");
    expect_eq((co_await tcp_stream::connect("localhost" + port)).peer_address(), where);
    expect_eq(co_await resolve("both.test:7"), std::vector{address("[::1]:7"), address("127.0.0.1:7")});
    // Nobody listens at the first address.
    expect_eq((co_await tcp_stream::connect("both.test" + port)).peer_address(), where);
    const tcp_stream keeps_others_off_the_port = co_await listener.accept();
    listener.close();
    expect_failure(co_await ending_of(tcp_stream::connect("both.test" + port)), std::errc::connection_refused,
                   "both.test" + port + " ([::1]" + port + ", 127.0.0.1" + port + ')');
    expect_failure(co_await ending_of(tcp_stream::connect("missing.test:1")), io_errc::host_not_found, "missing.test");
    expect_failure(co_await ending_of(resolve("stuck.test:1")), io_errc::resolver_failed, "stuck.test");
  });
}

TEST_CASE("a resolver that does not answer holds up no time-out and no shutdown, and takes few threads") {
  resolver_stuck = true;
  on_runtime({.procs = 2}, [](runtime& rt) {
    for (int i = 0; i < 200; ++i) rt.spawn(tcp_stream::connect("stuck.test:1"));
    CHECK(eventually([] { return stuck_lookups == 64; }));
    expect_failure(rt.block_on(ending_of(timeout(1ms, resolve("stuck.test:1")))), std::errc::timed_out);
    CHECK(stuck_lookups == 64);
  });
  const long threads = thread_count();
  resolver_stuck = false;
  resolver_stuck.notify_all();
  CHECK(eventually([&] { return thread_count() <= threads - 64; }));
}

TEST_CASE("an address that does not answer is overtaken by the next") {
  on_runtime({.procs = 2}, []() -> task<> {
    silent_listener silent;
    co_await silent.fill();
    const tcp_listener live = local_listener();
    const std::vector peers{silent.listener.local_address(), live.local_address()};
    expect_eq((co_await tcp_stream::connect(peers)).peer_address(), live.local_address());
    expect_failure(co_await ending_of(tcp_stream::connect(std::vector<address>())),
                   std::errc::destination_address_required);
  });
}

TEST_CASE("a connect that is timed out leaves no descriptor") {
  on_runtime({.procs = 1, .poller = poller_kind::epoll}, []() -> task<> {
    silent_listener silent;
    co_await silent.fill();
    const long before = io_descriptor_count();
    const std::vector peers{silent.listener.local_address()};
    expect_failure(co_await ending_of(timeout(2ms, tcp_stream::connect(peers[0]))), std::errc::timed_out);
    expect_failure(co_await ending_of(timeout(2ms, tcp_stream::connect(peers))), std::errc::timed_out);
    expect_eq(io_descriptor_count(), before);
  });
}

}  // namespace
}  // namespace plait::test
