#include <openssl/ssl.h>

#include "streams/kinds.hpp"
#include "support/log_capture.hpp"
#include "support/process.hpp"

namespace plait::test {
namespace {

/// How a handshake, and a first exchange after it, went on each side.
struct meeting {
  tls_stream client;
  tls_stream server;
  ending client_end;
  ending server_end;

  bool succeeded() const { return client_end.returned && server_end.returned; }
};

/// With TLS 1.3, a client learns that it was refused only when it reads.
task<> greet(lowlevel::fallible<tls_stream> handshake, tls_stream& into) {
  into = co_await handshake;
  static_cast<void>(into.try_write("!"));
  char letter[1];
  co_await into.read_exact(letter);
}

meeting meet(const tls_client& client, const tls_server& server, std::string_view host = "localhost") {
  meeting met;
  on_runtime({.procs = 2}, [&]() -> task<> {
    auto [near, far] = memory_stream::pair();
    std::tie(met.client_end, met.server_end) =
        co_await when_all(ending_of(greet(client.connect(std::move(near), host), met.client)),
                          ending_of(greet(server.accept(std::move(far)), met.server)));
  });
  return met;
}

tls_server server_as(std::string_view name) { return tls_server({.identity = identity_of(name)}); }

tls_client client_with(tls_client_options settings) {
  settings.ca_file = certificate_path("root.pem");
  return tls_client(settings);
}

void check_failure(const ending& end, std::error_code code, const std::string& reason) {
  CHECK(end.code == code);
  CHECK_THAT(end.what, Catch::Matchers::ContainsSubstring(reason));
}

}  // namespace

TEST_CASE("a TLS client accepts a trusted chain for the host, however that is written") {
  const std::string host = GENERATE("localhost", "LocalHost.", " localhost\n", "127.0.0.1", "::1", "[::1]");
  const meeting met = meet(usual_client(), usual_server(), host);
  REQUIRE(met.succeeded());
  CHECK(met.client.version() == "TLSv1.3");
  CHECK(met.client.peer_subject() == "CN=server");
  CHECK(met.server.peer_subject().empty());
  CHECK(met.server.server_name().size() == (host.find('1') == std::string::npos ? 9 : 0));
}

TEST_CASE("a TLS client rejects a wrong name, an expired certificate and an unknown authority, and says which") {
  constexpr tls_errc rejected = tls_errc::certificate_rejected;
  const meeting misnamed = meet(usual_client(), usual_server(), "other.test");
  check_failure(misnamed.client_end, rejected, "other.test at a memory stream (hostname mismatch)");
  check_failure(misnamed.server_end, tls_errc::protocol_error, "alert");
  check_failure(meet(usual_client(), usual_server(), "127.0.0.2").client_end, rejected, "IP address mismatch");
  check_failure(meet(usual_client(), server_as("wildcard"), "a.b.example.test").client_end, rejected, "mismatch");
  check_failure(meet(usual_client(), server_as("expired")).client_end, rejected, "expired");
  check_failure(meet(usual_client(), server_as("untrusted")).client_end, rejected, "issuer");
  check_failure(meet(tls_client(), usual_server()).client_end, rejected, "issuer");
  CHECK(meet(tls_client({.insecure_skip_verification = true}), server_as("untrusted"), "any.test").succeeded());
}

TEST_CASE("a host that would switch the name check off is refused") {
  using namespace std::string_literals;
  const std::string host = GENERATE(""s, "."s, ".example.test"s, "localhost\0.test"s, "localhost:443"s);
  CHECK(meet(usual_client(), usual_server(), host).client_end.code == tls_errc::bad_configuration);
}

TEST_CASE("a TLS server chooses its certificate by SNI, and its protocol by its own preference") {
  const tls_server server({.identity = identity_of("server"),
                           .other_identities = {identity_of("wildcard")},
                           .protocols = {"h2", "http/1.1"}});
  const meeting other = meet(client_with({.protocols = {"http/1.1", "h2"}}), server, "www.example.test");
  REQUIRE(other.succeeded());
  CHECK(other.client.peer_subject() == "CN=wildcard");
  CHECK(other.server.server_name() == "www.example.test");
  CHECK(other.client.protocol() == "h2");
  CHECK(other.server.protocol() == "h2");

  const meeting usual = meet(usual_client(), server);
  CHECK(usual.client.peer_subject() == "CN=server");
  CHECK(usual.server.protocol().empty());
  check_failure(meet(client_with({.protocols = {"imap"}}), server).client_end, tls_errc::protocol_error,
                "no application protocol");
}

TEST_CASE("a TLS server that asks for a client certificate admits only a trusted one, under every name") {
  const std::string host = GENERATE("localhost", "www.example.test");
  const tls_server server({.identity = identity_of("server"),
                           .other_identities = {identity_of("wildcard")},
                           .client_ca_file = certificate_path("root.pem")});
  const meeting known = meet(client_with({.identity = identity_of("alice")}), server, host);
  REQUIRE(known.succeeded());
  CHECK(known.server.peer_subject() == "CN=alice");

  const meeting nameless = meet(usual_client(), server, host);
  check_failure(nameless.server_end, tls_errc::protocol_error, "did not return a certificate");
  check_failure(nameless.client_end, tls_errc::protocol_error, "certificate required");
  check_failure(meet(client_with({.identity = identity_of("untrusted")}), server, host).server_end,
                tls_errc::certificate_rejected, "issuer");
}

TEST_CASE("TLS 1.2 is the oldest version that either side speaks") {
  const tls_client client = client_with({});
  CHECK(SSL_CTX_get_min_proto_version(client.native_handle()) >= TLS1_2_VERSION);
  SSL_CTX_set_max_proto_version(client.native_handle(), TLS1_2_VERSION);
  CHECK(meet(client, usual_server()).server.version() == "TLSv1.2");

  SSL_CTX_set_security_level(client.native_handle(), 0);
  SSL_CTX_set_min_proto_version(client.native_handle(), TLS1_VERSION);
  SSL_CTX_set_max_proto_version(client.native_handle(), TLS1_1_VERSION);
  check_failure(meet(client, usual_server()).server_end, tls_errc::protocol_error, "unsupported protocol");
}

TEST_CASE("an unusable TLS setting is refused at once, by name") {
  const auto serving = [](const std::string& certificate, const std::string& key) {
    return ending_of_call(
        [&] { return tls_server({.identity = {certificate_path(certificate), certificate_path(key)}}); });
  };
  constexpr tls_errc unusable = tls_errc::bad_configuration;
  check_failure(serving("missing.pem", "server.key"), {ENOENT, std::system_category()}, "missing.pem");
  check_failure(serving("server.key", "server.key"), unusable, "load the certificate from");
  check_failure(serving("server.pem", "alice.key"), unusable, "mismatch");
  check_failure(serving("server.pem", "encrypted.key"), unusable, "unencrypted key");
  check_failure(ending_of_call([] { return tls_server({}); }), unusable, "no file");
  check_failure(ending_of_call([] { return client_with({.protocols = {""}}); }), unusable, "ALPN");
  check_failure(ending_of_call([] { return tls_client({.ca_file = certificate_path("root.key")}); }), unusable,
                "root.key");
  CHECK(meet(usual_client(), tls_server({.identity = {certificate_path("combined.pem")}})).succeeded());
}

TEST_CASE("a handshake with a silent, departed or plain peer fails, and closes the stream") {
  const tls_server hasty({.identity = identity_of("server"), .handshake_timeout = 1ms});
  const tls_client impatient = client_with({.handshake_timeout = 1ms});
  on_each_size([&]() -> task<> {
    auto ends = memory_stream::pair();
    expect_eq(co_await failure_of(hasty.accept(std::move(ends.first))), std::errc::timed_out);
    expect_eq(co_await read_to_end(ends.second), "");

    ends = memory_stream::pair();
    expect_eq(co_await failure_of(impatient.connect(std::move(ends.first), "localhost")), std::errc::timed_out);

    ends = memory_stream::pair();
    ends.second.close();
    expect_eq(co_await failure_of(usual_server().accept(std::move(ends.first))), tls_errc::truncated);

    ends = memory_stream::pair();
    co_await ends.second.write_all("GET / HTTP/1.1\r\n\r\n");
    expect_contains((co_await ending_of(usual_server().accept(std::move(ends.first)))).what, "http request");
  });
}

TEST_CASE("a TLS stream that is cut short or altered gives an error, never the end") {
  const bool alters = GENERATE(false, true);
  on_each_size([=]() -> task<> {
    auto outer = memory_stream::pair();
    auto inner = memory_stream::pair();
    std::pair<tls_stream, tls_stream> ends;
    // Relay the handshake, and then one record by hand.
    const auto shake = [&]() -> task<> {
      ends = co_await tls_pair(std::pair(std::move(outer.first), std::move(inner.second)));
    };
    co_await race(shake, copy(outer.second, inner.first), copy(inner.first, outer.second));
    co_await ends.first.write_all("pay 100");
    std::string record(100, ' ');
    record.resize(co_await outer.second.read(record));
    if (alters) record.back() ^= 1;
    co_await write_and_end(inner.first, record);

    if (!alters) expect_eq(co_await ends.second.read(record), 7);
    for (int again = 0; again < 2; ++again)
      expect_eq(co_await failure_of(ends.second.read(record)), alters ? tls_errc::protocol_error : tls_errc::truncated);
  });
}

TEST_CASE("a TLS stream that is aborted, or closed in mid-message, gives its peer an error") {
  const bool aborts = GENERATE(false, true);
  on_each_size([=]() -> task<> {
    auto [client, server] = co_await tls_pair(memory_stream::pair());
    const std::string sent = pattern(flood_size);
    if (!aborts) expect_eq(co_await failure_of(timeout(0s, client.write_all(sent))), std::errc::timed_out);
    aborts ? client.abort() : client.close();
    expect_eq(co_await failure_of(read_to_end(server)),
              aborts ? std::errc::connection_reset : std::errc::connection_aborted);
  });
}

TEST_CASE("a TLS client connects by name, and loses nothing if it only writes and closes") {
  on_each_poller([]() -> task<> {
    auto listener = tcp_listener::bind("127.0.0.1:0");
    const std::string sent = pattern(4 * flood_size);
    const auto send = [&]() -> task<> {
      const std::string target = "localhost:" + std::to_string(listener.local_address().port());
      tls_stream stream = co_await usual_client().connect(target);
      co_await stream.write_all(sent);
    };
    const auto receive = [&]() -> task<> {
      tls_stream stream = co_await usual_server().accept(co_await listener.accept());
      expect(co_await read_to_end(stream) == sent);
    };
    co_await when_all(send, receive);
  });
}

TEST_CASE("TLS runs inside TLS, over a stream that moves one byte at a time") {
  on_runtime({.procs = 2}, []() -> task<> {
    auto [client, server] = co_await tls_pair(co_await tls_pair(memory_stream::pair(1)));
    const auto [nothing, got] = co_await when_all(write_and_end(client, "nested"), read_to_end(server));
    expect_eq(got, "nested");
    expect_eq(std::get<1>(co_await when_all(write_and_end(server, "back"), read_to_end(client))), "back");
  });
}

TEST_CASE("two TLS peers that both close with bytes unsent do not wait for each other") {
  const log_capture log;  // giving up would be logged
  on_each_size([]() -> task<> {
    auto [client, server] = co_await tls_pair(memory_stream::pair(100));
    expect_eq(co_await client.write(pattern(1000)), 1000);
    expect_eq(co_await server.write(pattern(1000)), 1000);
  });
  CHECK(log.text().empty());
}

TEST_CASE("a task does not park on a TLS stream after another has brought bytes in from the transport") {
  on_runtime({.procs = 1}, []() -> task<> {
    auto [client, server] = co_await tls_pair(memory_stream::pair());
    auto readable = server.readable();
    expect(!readable.try_complete());
    std::array<char, 1> letter{};
    co_await client.write_all("ab");
    co_await server.read_exact(letter);
    expect(!readable.begin_wait(lowlevel::ticket(*detail::this_thread().task)));
    readable.end_wait();
    expect(readable.try_complete());
  });
}

TEST_CASE("a TLS stream may outlive its runtime, and still says goodbye") {
  checked([] {
    const long before = io_descriptor_count();
    auto ends = run(tls_pair(unix_stream::pair()));
    ends.first = {};
    expect_eq(run(read_to_end(ends.second)), "");
    ends.second.close();
    expect_eq(io_descriptor_count(), before);
  });
}

}  // namespace plait::test
