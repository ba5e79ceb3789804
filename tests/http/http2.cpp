// The server's HTTP/2, in raw frames.
#include "fixtures.hpp"

namespace plait::test {
namespace {

using namespace std::string_literals;

enum kind : char { data = 0, head = 1, reset = 3, settings = 4, ping = 6, goaway = 7, continuation = 9 };
constexpr char end_stream = 1;
constexpr char end_head = 4;

std::string number(std::size_t value, int bytes = 4) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

std::string frame(kind type, int flags, std::size_t stream, const std::string& payload = {}) {
  return number(payload.size(), 3) + static_cast<char>(type) + static_cast<char>(flags) + number(stream) + payload;
}

/// GET http://a/, from HPACK's static table.
const std::string get_fields = "\x82\x86\x84\x01\x01"s + 'a';
const std::string preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(settings, 0, 0);

std::string ask_for_root(std::size_t stream) { return frame(head, end_stream | end_head, stream, get_fields); }

/// The payload of the next frame of that type.
task<std::string> next_frame(tcp_stream& peer, kind type) {
  for (std::array<unsigned char, 9> start{};;) {
    co_await peer.read_exact(start);
    std::string payload(start[1] * 256U + start[2], 0);
    if (!payload.empty()) co_await peer.read_exact(payload);
    if (start[3] == static_cast<unsigned char>(type)) co_return payload;
  }
}

TEST_CASE("a drain sends GOAWAY twice, and answers a request that crossed the first") {
  on_each_size([] {
    return with_site(basic_routes(), {}, [](site& server) -> task<> {
      tcp_stream peer = co_await send_to(server, preface + ask_for_root(1));
      expect_eq(co_await next_frame(peer, data), "hello");
      co_await peer.write_all(ask_for_root(3));
      server.listener.close();
      const std::string rest = co_await read_to_end(peer);
      expect_contains(rest, frame(data, end_stream, 3, "hello"));
      expect_contains(rest, frame(goaway, 0, 0, number(0x7fffffff) + number(0)));
      expect_contains(rest, frame(goaway, 0, 0, number(3) + number(0)));
    });
  });
}

TEST_CASE("floods of resets and of continuations end the connection") {
  std::string resets;
  std::string continuations = frame(head, end_stream, 1, get_fields);
  for (std::size_t stream = 1; stream < 200; stream += 2) {
    resets += ask_for_root(stream) + frame(reset, 0, stream, number(8));
    continuations += frame(continuation, 0, 1);
  }
  on_runtime({}, [&] {
    return with_site(basic_routes(), {.max_resets = 50, .header_timeout = 1h}, [&](site& server) -> task<> {
      for (const std::string* flood : {&resets, &continuations}) {
        tcp_stream peer = co_await send_to(server, preface + *flood);
        expect_contains(co_await read_to_end(peer), number(8, 3) + static_cast<char>(goaway));
      }
    });
  });
}

TEST_CASE("a stream past the limit is refused, and a reset cancels one handler") {
  event begun;
  event ended;
  const auto waits = [&](http::request&) -> reply {
    co_await hang(begun, ended);
    co_return http::response();
  };
  on_runtime({}, [&] {
    return with_site(waits, {.max_streams = 1}, [&](site& server) -> task<> {
      tcp_stream peer = co_await send_to(server, preface + ask_for_root(1) + ask_for_root(3));
      expect_eq(co_await next_frame(peer, reset), number(7));
      co_await begun.wait();
      co_await peer.write_all(frame(reset, 0, 1, number(8)) + frame(ping, 0, 0, "12345678"));
      co_await ended.wait();
      expect_eq(co_await next_frame(peer, ping), "12345678");
    });
  });
}

TEST_CASE("a client that opens no window, or stays idle, is cut off") {
  on_runtime({}, [] {
    return with_site(basic_routes(), {.idle_timeout = 1ms, .stall_timeout = 4ms}, [](site& server) -> task<> {
      tcp_stream peer =
          co_await send_to(server, preface + frame(settings, 0, 0, number(4, 2) + number(0)) + ask_for_root(1));
      expect_eq(co_await next_frame(peer, reset), number(8));
      expect_eq(co_await next_frame(peer, goaway), number(1) + number(0));
    });
  });
}

}  // namespace
}  // namespace plait::test
