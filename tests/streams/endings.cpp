// How the end or the failure of a stream reaches its peer, through TLS and through a proxy.
#include <openssl/ssl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "streams/kinds.hpp"
#include "support/process.hpp"

namespace plait::test {
namespace {

/// Writes until the stream takes no more, and returns what it took.
template <byte_stream Stream>
std::string fill(Stream& stream) {
  static const std::string bytes = pattern(4 * flood_size);
  std::size_t count = 0;
  while (const std::size_t more = stream.try_write(std::string_view(bytes).substr(count)).value_or(0)) count += more;
  return bytes.substr(0, count);
}

template <byte_stream Stream>
task<> expect_reset_after(Stream& stream, std::string bytes) {
  std::string got(bytes.size(), ' ');
  co_await stream.read_exact(got);
  expect(got == bytes);
  expect_eq(co_await failure_of(read_to_end(stream)), std::errc::connection_reset);
}

TEST_CASE("what was written arrives, and then the end, though input is unread at the close") {
  on_each_duplex([](auto& near, auto& far) -> task<> {
    co_await far.write_all("unread");
    const std::string sent = fill(near);
    near.close();
    const std::string got = co_await read_to_end(far);
    expect(got == sent);
  });
}

TEST_CASE("a TLS or memory stream that an exception destroys delivers what was written, and then an error") {
  on_each_poller([]() -> task<> {
    const auto check = [](auto ends) -> task<> {
      const std::string sent = fill(ends.first);
      const ending end = ending_of_call([&] {
        const auto owned = std::move(ends.first);
        throw std::runtime_error("half-way");
      });
      expect(!end.returned);
      co_await expect_reset_after(ends.second, sent);
    };
    co_await check(memory_stream::pair());
    co_await check(co_await tls_pair(memory_stream::pair()));
    co_await check(co_await tls_pair(co_await tcp_pair()));
  });
}

TEST_CASE("a TLS stream that is full when it is closed outside a runtime still delivers everything") {
  checked([] {
    auto ends =
        run([]() -> task<std::pair<tls_stream, tls_stream>> { co_return co_await tls_pair(co_await tcp_pair()); });
    // The write that fills the socket leaves part of a record, which only a runtime can keep sending meanwhile.
    runtime sending({.procs = 1});
    const std::string sent = sending.block_on([&] { return fill(ends.first); });
    ends.first.close();
    expect(run(read_to_end(ends.second)) == sent);
  });
}

TEST_CASE("a TLS write or close between two records of a session ticket waits for the second") {
  const tls_server server({.identity = identity_of("server"), .client_ca_file = certificate_path("root.pem")});
  const tls_client client({.ca_file = certificate_path("root.pem"), .identity = identity_of("alice")});
  SSL_CTX_set_max_send_fragment(server.native_handle(), 512);  // the ticket holds the client's certificate
  const bool writes = GENERATE(true, false);
  on_each_size([&]() -> task<> {
    auto outer = memory_stream::pair();
    auto inner = memory_stream::pair();
    tls_stream near;
    tls_stream far;
    const auto shake = [&]() -> task<> {
      std::tie(near, far) = co_await when_all(client.connect(std::move(outer.first), "localhost"),
                                              server.accept(std::move(inner.second)));
    };
    co_await race(shake, copy(outer.second, inner.first), copy(inner.first, outer.second));
    co_await write_and_end(far, "hello");
    const std::string records = co_await read_to_end(inner.first);
    const std::size_t first =
        5U + 256U * static_cast<unsigned char>(records[3]) + static_cast<unsigned char>(records[4]);
    co_await outer.second.write_all(records.substr(0, first));
    std::array<char, 1> room{};
    expect_eq(near.try_read(room).error(), std::errc::operation_would_block);
    expect_eq(SSL_in_init(near.native_handle()), 1);

    const auto the_rest = [&]() -> task<> { co_await outer.second.write_all(records.substr(first)); };
    if (writes) co_await while_pending(near.write_all("request"), the_rest);
    near.shutdown_write();
    if (!writes) co_await the_rest();
    co_await copy(outer.second, inner.first);
    expect_eq(co_await read_to_end(far), writes ? "request" : "");
    expect_eq(co_await read_to_end(near), "hello");
  });
}

TEST_CASE("a ca_file may hold only the authority that issued the certificate") {
  const tls_client client({.ca_file = certificate_path("intermediate.pem")});
  const tls_server other({.identity = identity_of("wildcard")});
  on_runtime({.procs = 1}, [&]() -> task<> {
    const auto meet = [&](const tls_server& server, std::string host) -> task<std::error_code> {
      auto [near, far] = memory_stream::pair();
      const auto both = co_await when_all(failure_of(client.connect(std::move(near), host)),
                                          failure_of(server.accept(std::move(far))));
      co_return std::get<0>(both);
    };
    expect_eq(co_await meet(usual_server(), "localhost"), std::error_code());
    expect_eq(co_await meet(other, "www.example.test"), tls_errc::certificate_rejected);
  });
}

TEST_CASE("copy_both_ways passes on an answer that came before a reset, though a write meets the reset first") {
  on_each_poller([]() -> task<> {
    auto [client, front] = co_await tcp_pair();
    auto [back, server] = co_await tcp_pair();
    fill(client);
    co_await server.write_all("refused");
    co_await back.readable();
    server.abort();
    expect_eq(co_await failure_of(copy_both_ways(front, back)), std::errc::connection_reset);
    co_await expect_reset_after(client, "refused");
  });
}

TEST_CASE("copy_both_ways notices a reset after a half-close") {
  on_each_poller([]() -> task<> {
    auto [client, front] = co_await tcp_pair();
    auto [back, server] = co_await tcp_pair();
    auto copying = spawn(failure_of(copy_both_ways(front, back)));
    co_await write_and_end(client, "question");
    expect_eq(co_await read_to_end(server), "question");
    client.abort();
    expect_eq(co_await copying, std::errc::connection_reset);
  });
}

TEST_CASE("copy_both_ways notices a reset while the other side is full, and gives up on a side that does not read") {
  on_runtime({.procs = 2}, []() -> task<> {
    auto [client, front] = co_await tcp_pair();
    auto [back, server] = memory_stream::pair(1);
    auto copying = spawn(failure_of(copy_both_ways(front, back)));
    co_await client.write_all("more than it holds");
    co_await server.readable();
    client.abort();
    expect_eq(co_await copying, std::errc::connection_reset);
    co_await expect_reset_after(server, "m");
  });
}

bool checks_openssl_at_exit = false;

/// Registered before OpenSSL's exit handler could be, and so run after it, as the destructor of a static runtime is.
[[gnu::constructor(101)]] void register_check_at_exit() {
  static_cast<void>(std::atexit([] {
    if (checks_openssl_at_exit) _exit(SSL_CTX_new(TLS_client_method()) != nullptr ? 0 : 1);
  }));
}

TEST_CASE("OpenSSL still works while the program exits") {
  REQUIRE(usual_client().native_handle() != nullptr);
  const pid_t child = fork_when_alone();
  if (child == 0) {
    checks_openssl_at_exit = true;
    std::exit(2);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

}  // namespace
}  // namespace plait::test
