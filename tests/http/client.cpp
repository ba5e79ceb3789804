// The client: its pool, retries, redirects, gzip, limits and TLS.
#include <zlib.h>

#include "fixtures.hpp"

namespace plait::test {
namespace {

const std::string ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

std::string gzip(std::string text) {
  z_stream state{};
  deflateInit2(&state, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&state, text.size()), 0);
  state.next_in = reinterpret_cast<Bytef*>(text.data());
  state.avail_in = static_cast<unsigned>(text.size());
  state.next_out = reinterpret_cast<Bytef*>(packed.data());
  state.avail_out = static_cast<unsigned>(packed.size());
  deflate(&state, Z_FINISH);
  packed.resize(state.total_out);
  deflateEnd(&state);
  return packed;
}

/// How a GET ends, if the server sends `bytes` and closes.
task<std::string> outcome_of(std::string bytes) {
  const auto answers = [&](tcp_stream peer) -> task<> {
    co_await read_through(peer, "\r\n\r\n");
    co_await peer.write_all(bytes);
  };
  std::string outcome;
  co_await with_raw_site(answers, [&](site& server) -> task<> {
    const http::client web({.max_body_size = 1 << 20});
    const result<std::string> got = co_await as_result(summary(web.get(server.url)));
    outcome = got ? *got : got.error().message();
  });
  co_return outcome;
}

TEST_CASE("each framing of a response is read, and a broken one is an error") {
  const std::string zipped = "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n";
  const auto error = [](http::errc code) { return make_error_code(code).message(); };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"HTTP/1.0 200 OK\r\n\r\nto the end", "200 to the end"},
      {"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n" + ok, "200 ok"},
      {"HTTP/1.1 404 \r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n", "404 ab"},
      {"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\nContent-Encoding: gzip\r\n\r\n", "304 "},
      {zipped + gzip(pattern(200'000)) + gzip("more"), "200 " + pattern(200'000) + "more"},
      {zipped + gzip(std::string(5 << 20, 0)), error(http::errc::too_large)},
      {zipped + gzip(pattern(1000)).substr(0, 50), error(http::errc::bad_encoding)},
      {zipped + "plain text", error(http::errc::bad_encoding)},
      {ok.substr(0, ok.size() - 1), error(http::errc::connection_lost)},
      {"", error(http::errc::connection_lost)},
      {"SSH-2.0-nonsense\r\n", error(http::errc::malformed_message)}};
  on_runtime({}, [&]() -> task<> {
    for (const auto& [bytes, expected] : cases) expect_eq(co_await outcome_of(bytes), expected);
  });
}

TEST_CASE("only an idempotent request is repeated when a kept connection turns out to be dead") {
  std::atomic<int> requests = 0;
  const auto answers_once = [&](tcp_stream peer) -> task<> {
    co_await read_through(peer, "\r\n\r\n");
    ++requests;
    co_await peer.write_all(ok);
    if (co_await as_result(read_through(peer, "\r\n\r\n"))) ++requests;
  };
  on_runtime({}, [&] {
    return with_raw_site(answers_once, [&](site& server) -> task<> {
      const http::client web;
      for (int round = 0; round < 2; ++round) expect_eq(co_await summary(web.get(server.url)), "200 ok");
      expect_eq(requests.load(), 3);
      const ending posted = co_await ending_of(web.post(server.url + "/path?key", ""));
      expect_contains(posted.what, "POST " + server.url + "/path:");
      expect_eq(requests.load(), 4);
    });
  });
}

TEST_CASE("requests share connections, within the limit") {
  const auto port = [](http::request& asked) { return http::response::text(std::to_string(asked.peer().port())); };
  const auto test = [](site& server, http::client& web) -> task<> {
    std::vector<task<std::string>> asking(40);
    for (auto& each : asking) each = summary(web.get(server.url));
    std::vector<std::string> ports = co_await when_all(std::move(asking));
    std::ranges::sort(ports);
    expect_at_most(std::unique(ports.begin(), ports.end()) - ports.begin(), 3);
  };
  on_each_protocol(port, test, {.max_streams = 2}, {.max_connections = 3});
}

TEST_CASE("redirects are followed, and credentials stay with their origin") {
  http::router routes;
  routes.any("/go/{status}", [](http::request& asked) {
    return http::response::redirect(*asked.query("to"), std::stoi(std::string(asked.param("status"))));
  });
  routes.any("/end", [](http::request& asked) -> reply {
    const std::string body = co_await asked.body();
    co_return http::response::text(std::string(asked.method()) + body + std::string(asked.header("Authorization")));
  });
  const http::headers secret{{"Authorization", "+key"}};
  const auto test = [&](site& server) -> task<> {
    const http::client web;
    expect_eq(co_await summary(web.post(server.url + "/go/303?to=../end", "+b", secret)), "200 GET+key");
    expect_eq(co_await summary(web.post(server.url + "/go/307?to=/end", "+b", secret)), "200 POST+b+key");
    expect((co_await ending_of(web.get(server.url + "/go/302?to="))).code == http::errc::too_many_redirects);
    expect((co_await ending_of(web.get(server.url + "/go/302?to=file:///x"))).code == http::errc::malformed_url);
    const http::server_options defaults;
    co_await with_site(routes, defaults, [&](site& other) -> task<> {
      expect_eq(co_await summary(web.get(server.url + "/go/301?to=" + other.url + "/end", secret)), "200 GET");
    });
  };
  on_runtime({}, [&] { return with_site(routes, {}, test); });
}

TEST_CASE("a URL that is malformed, or could split the request, is refused") {
  on_runtime({}, []() -> task<> {
    const http::client web;
    for (const char* url : {"", "127.0.0.1:1", "ftp://127.0.0.1:1", "http:///", "http://127.0.0.1:65536",
                            "http://127.0.0.1:1/\r\nX: y", "http://u:secret@127.0.0.1:1/", "http://127.0.0.1:1/%"}) {
      const ending refused = co_await ending_of(web.get(url));
      expect(refused.code == http::errc::malformed_url && refused.what.find("secret") == std::string::npos);
    }
  });
}

TEST_CASE("a deadline ends the wait for a head, and for a body") {
  http::router routes;
  routes.get("/head", [](http::request&) -> reply {
    co_await sleep(1h);
    co_return http::response();
  });
  routes.get("/body", [](http::request&) {
    return http::response::stream([](http::body_writer&) -> task<> { co_await sleep(1h); });
  });
  const auto test = [](site& server, http::client& web) -> task<> {
    for (const char* path : {"/head", "/body"})
      expect((co_await ending_of(summary(web.get(server.url + path)))).code == std::errc::timed_out);
  };
  on_each_protocol(routes, test, {}, {.timeout = 30ms, .stall_timeout = time_limit()});
}

TEST_CASE("an HTTP/2 connection that answers no PING after a request was given up is closed") {
  event asked;
  event closed;
  const auto falls_silent = [&](tcp_stream peer) -> task<> {
    co_await peer.write_all(std::string("\0\0\0\4\0\0\0\0\0", 9));        // SETTINGS
    if (co_await as_result(read_through(peer, "\x82\x86"))) asked.set();  // GET, and http
    co_await read_to_end(peer);
    closed.set();
  };
  on_runtime({}, [&] {
    return with_raw_site(falls_silent, [&](site& server) -> task<> {
      const http::client web(
          {.protocol = http::protocol::http2, .connect_timeout = 200ms, .idle_timeout = time_limit()});
      // On a busy machine the time for connecting may run out first.
      static_cast<void>(co_await race(as_result(web.get(server.url)), asked.wait()));
      if (asked.is_set()) co_await closed.wait();
    });
  });
}

TEST_CASE("the client verifies its server, and resumes its session") {
  on_runtime({}, []() -> task<> {
    const tls_server secure(tls_server_options{.identity = {certificate("combined.pem")}});
    const auto tells_if_resumed = [&](tcp_stream plain) -> task<> {
      result<tls_stream> peer = co_await as_result(secure.accept(std::move(plain)));
      if (!peer) co_return;
      buffered_reader in(*peer);
      co_await in.read_until("\r\n\r\n");
      co_await peer->write_all(std::string("HTTP/1.0 200 OK\r\n\r\n") + (peer->is_resumed() ? "resumed" : "new"));
    };
    co_await with_raw_site(tells_if_resumed, [](site& server) -> task<> {
      const std::string url = "https://" + server.where.to_string();
      const http::client doubting({.tls = {.ca_file = certificate("stranger.pem")}});
      expect((co_await ending_of(doubting.get(url))).code == tls_errc::certificate_rejected);
      const http::client web({.tls = {.ca_file = certificate("root.pem")}});
      for (const char* expected : {"200 new", "200 resumed", "200 resumed"})
        expect_eq(co_await summary(web.get(url)), expected);
    });
  });
}

}  // namespace
}  // namespace plait::test
