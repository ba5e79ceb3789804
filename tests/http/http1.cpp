// The server's HTTP/1.1, in raw bytes.
#include "fixtures.hpp"

namespace plait::test {
namespace {

const std::string get = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
const std::string post = "POST /echo HTTP/1.1\r\nHost: a\r\n";
const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
const std::string upgrade =
    "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";

void on_site(const http::router& routes, const http::server_options& settings, const site_test& body) {
  on_each_size([&] { return with_site(routes, settings, body); });
}

TEST_CASE("what breaks RFC 9112 is refused, and nothing after it is taken for a request") {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"GET / HTTP/1.1\r\n\r\n", "400"},
      {"GET / HTTP/1.1\r\nHost: a\r\nHost: a\r\n\r\n", "400"},
      {"GET / HTTP/1.1\r\nHost: a b\r\n\r\n", "400"},
      {"GET / HTTP/1.1\r\nHost: u@a\r\n\r\n", "400"},
      {"GET / HTTP/1.1\r\nHost : a\r\n\r\n", "400"},
      {"GET / HTTP/1.1\nHost: a\n\n", "400"},
      {"\r\n\r\n\r\n", "400"},
      {"GET a HTTP/1.1\r\nHost: a\r\n\r\n", "400"},
      {"GET * HTTP/1.1\r\nHost: a\r\n\r\n", "400"},
      {"GET / HTTP/3.0\r\nHost: a\r\n\r\n", "505"},
      {"CONNECT a:1 HTTP/1.1\r\nHost: a\r\n\r\n", "501"},
      {"GET /" + std::string(40'000, 'x'), "414"},
      {post + "X: " + std::string(40'000, 'x'), "431"},
      {post + "X: a\r\n b\r\n\r\n", "400"},
      {post + "X:\r\n b\r\n\r\n", "400"},
      {post + "X: a\rb\r\n\r\n", "400"},
      {post + "Expect: more\r\n\r\n", "417"},
      {post + "Content-Length: +1\r\n\r\nx", "400"},
      {post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nxx", "400"},
      {post + "Content-Length: 500\r\n\r\nshort", "400"},
      {post + "Content-Length: 17000000\r\n\r\n", "413"},
      {post + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "400"},
      {post + "Transfer-Encoding: chunked, gzip\r\n\r\n0\r\n\r\n", "400"},
      {post + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", "501"},
      {"POST /echo HTTP/1.0\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "400"},
      {chunked + "1\r\nxx\r\n0\r\n\r\n", "400"},
      {chunked + "1;a=\"\n\"\r\nx\r\n0\r\n\r\n", "400"},
      {chunked + "fffffffffffffffff\r\n", "400"},
      {chunked + "1;" + std::string(100'000, 'x'), "400"}};
  on_site(basic_routes(), {}, [&](site& server) -> task<> {
    for (const auto& [bytes, status] : cases) {
      const std::string got = statuses(co_await replies_to(server, std::string(get).append(bytes).append(get)));
      expect_eq(bytes.substr(0, 90) + got, bytes.substr(0, 90) + "200 " + status);
    }
  });
}

TEST_CASE("pipelined requests are answered in order, however they are split, also after the client's FIN") {
  const std::string all =
      get + post + "Content-Length: 3\r\n\r\none\r\n" + "HEAD http://b?x HTTP/1.1\r\nHost: a\r\n\r\n" + chunked +
      "1\r\nt\r\n2;x=y\r\nwo\r\n0\r\nTrailer: x\r\n\r\n" + chunked + "0\r\n\r\n" +
      "PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 27\r\n\r\n" + get + post + "Content-Length: 200000\r\n\r\n";
  const std::string rest =
      pattern(200'000) + "GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\nGET / HTTP/1.0\r\n\r\n" + get;
  on_site(basic_routes(), {}, [&](site& server) -> task<> {
    for (const std::size_t step : {all.size(), std::size_t{1}}) {
      tcp_stream peer = co_await send_to(server, "");
      for (std::size_t at = 0; at < all.size(); at += step) {
        co_await peer.write_all(all.substr(at, step));
        co_await yield();
      }
      co_await peer.write_all(rest);
      peer.shutdown_write();
      const std::string replies = co_await read_to_end(peer);
      expect_eq(statuses(replies), "200 200 200 200 200 405 200 200 200");
      for (const char* part : {"\r\n\r\noneHTTP", "Length: 5\r\n\r\nHTTP", "\r\n\r\ntwoHTTP", "Connection: keep-alive"})
        expect(replies.find(part) != std::string::npos);
    }
  });
}

TEST_CASE("a waiting handler holds back no earlier answer, and what it gives after the client's FIN is sent") {
  http::router routes = basic_routes();
  routes.get("/wait", [](http::request&) -> reply {
    try {
      co_await sleep(1h);
    } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): it answers all the same
    }
    co_return http::response::stream([](http::body_writer& out) -> task<> {
      const std::string text = pattern(3'000'000);
      co_await out.write_all(text);
    });
  });
  on_site(routes, {}, [](site& server) -> task<> {
    tcp_stream peer = co_await send_to(server, get + "GET /wait HTTP/1.1\r\nHost: a\r\n\r\n");
    co_await read_through(peer, "hello");
    peer.shutdown_write();
    const std::string late = co_await read_to_end(peer);
    expect(late.size() > 3'000'000 && late.ends_with("\r\n0\r\n\r\n"));
  });
}

TEST_CASE("a client that expects 100 gets it only if its body is read") {
  on_site(basic_routes(), {}, [](site& server) -> task<> {
    const std::string expects = "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n";
    tcp_stream peer = co_await send_to(server, post + expects);
    expect_eq(co_await read_through(peer, "\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
    co_await peer.write_all("okPOST /missing HTTP/1.1\r\nHost: a\r\n" + expects);
    expect_eq(statuses(co_await read_to_end(peer)), "200 404");
  });
}

TEST_CASE("each kind of slow client is cut off") {
  const auto cut_off = [](http::server_options limits, std::string bytes, std::string expected) {
    return with_site(basic_routes(), limits, [=](site& server) -> task<> {
      tcp_stream peer = co_await send_to(server, bytes);
      expect_eq(statuses(co_await read_to_end(peer)), expected);
    });
  };
  on_runtime({}, [&]() -> task<> {
    const time_limit never;
    http::server_options limits{.header_timeout = 1ms, .idle_timeout = never, .stall_timeout = never};
    co_await cut_off(limits, "", "");
    limits = {.header_timeout = never, .idle_timeout = 1ms, .stall_timeout = never};
    co_await cut_off(limits, get, "200");
    limits = {.header_timeout = never, .idle_timeout = never, .stall_timeout = 1ms};
    co_await cut_off(limits, post + "Content-Length: 9\r\n\r\nx", "408");

    event ended;
    const auto endless = [](http::body_writer& out) -> task<> {
      for (const std::string part(100'000, 'x');;) co_await out.write_all(part);
    };
    const auto floods = [&](http::request&) {
      return http::response::stream(
          [&](http::body_writer& out) { return finally(endless(out), [&] { ended.set(); }); });
    };
    co_await with_site(floods, limits, [&](site& server) -> task<> {
      const tcp_stream deaf = co_await send_to(server, get);
      co_await ended.wait();
    });
  });
}

TEST_CASE("a connection past the limit gets 503, and a bad limit is named") {
  on_site(basic_routes(), {.max_connections = 1}, [](site& server) -> task<> {
    tcp_stream first = co_await send_to(server, get);
    co_await read_through(first, "hello");
    expect_eq(statuses(co_await replies_to(server, get)), "503");
    const http::server_options bad{.max_streams = 0};
    const ending refused = co_await ending_of(http::serve(server.listener, basic_routes(), bad));
    expect_contains(refused.what, "max_streams");
  });
}

TEST_CASE("a drain answers every request that has arrived, and closes idle connections") {
  on_site(basic_routes(), {.idle_timeout = time_limit()}, [](site& server) -> task<> {
    std::vector<tcp_stream> peers(9);
    for (tcp_stream& peer : peers) {
      peer = co_await send_to(server, get);
      co_await read_through(peer, "hello");
    }
    const std::string three = get + get + get;
    for (std::size_t index = 1; index < peers.size(); ++index) co_await peers[index].write_all(three);
    server.listener.close();
    for (tcp_stream& peer : peers)
      expect_eq(statuses(co_await read_to_end(peer)), &peer == peers.data() ? "" : "200 200 200");
    peers.clear();
    co_await server.drained.wait();
  });
}

TEST_CASE("in a drain, a streamed answer is its connection's last too") {
  site* running = nullptr;
  const auto starts_drain = [&](http::request&) {
    running->listener.close();
    return http::response::stream([](http::body_writer& out) { return out.write_all("x"); });
  };
  on_site(starts_drain, {}, [&](site& server) -> task<> {
    running = &server;
    tcp_stream peer = co_await send_to(server, get);
    expect_contains(co_await read_to_end(peer), "Connection: close");
  });
}

TEST_CASE("the end of the time for a drain cancels the handlers") {
  event begun;
  event ended;
  const auto waits = [&](http::request&) -> reply {
    co_await hang(begun, ended);
    co_return http::response();
  };
  on_runtime({}, [&] {
    return with_site(waits, {.drain_timeout = 1ms}, [&](site& server) -> task<> {
      tcp_stream peer = co_await send_to(server, get);
      co_await begun.wait();
      server.listener.close();
      co_await server.drained.wait();
      expect(ended.is_set());
      expect_eq(co_await read_to_end(peer), "");
    });
  });
}

TEST_CASE("a WebSocket passes messages, and tells its client of a failure") {
  const auto upgrades = [](http::request&) {
    const auto echo = [](http::websocket& peer) -> task<> {
      while (const std::optional<http::websocket_message> message = co_await peer.receive()) {
        if (message->is_binary) throw std::runtime_error("not text");
        co_await peer.send(message->data);
      }
    };
    return http::response::websocket(echo).with_header("X-Mark", "1");
  };
  on_site(upgrades, {}, [](site& server) -> task<> {
    using namespace std::string_literals;
    const log_capture logs;
    expect_eq(statuses(co_await replies_to(server, get + upgrade + "Origin: http://b\r\n\r\n")), "426 403");
    tcp_stream peer = co_await send_to(server, upgrade + "Origin: http://a\r\n\r\n\x81\x82\0\0\0\0hi"s);
    const std::string head = co_await read_through(peer, "\r\n\r\n");
    expect_contains(head, "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
    expect_contains(head, "X-Mark: 1");
    expect_eq(co_await read_through(peer, "hi"), "\x81\x02hi");
    co_await peer.write_all("\x82\x80\0\0\0\0"s);
    expect_eq(co_await read_through(peer, "\xf3"), "\x88\x02\x03\xf3");  // 1011
    expect_eq(logs.count("not text"), 1);
  });
}

TEST_CASE("a conversation that never receives is cancelled when its client goes") {
  event begun;
  event ended;
  const auto upgrades = [&](http::request&) {
    return http::response::websocket([&](http::websocket&) { return hang(begun, ended); });
  };
  on_runtime({}, [&] {
    return with_site(upgrades, {}, [&](site& server) -> task<> {
      tcp_stream peer = co_await send_to(server, upgrade + "\r\n\x81\x80mask");
      co_await read_through(peer, "\r\n\r\n");
      peer.close();
      co_await ended.wait();
    });
  });
}

}  // namespace
}  // namespace plait::test
