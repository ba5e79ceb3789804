#include "fixtures.hpp"

namespace plait::test {
namespace {

task<> around(site& server, task<> serving, site_test body) {
  co_await scope([&](task_group& group) -> task<> {
    group.spawn(finally(std::move(serving), [&] { server.drained.set(); }));
    co_await body(server);
    server.listener.close();
  });
}

}  // namespace

task<> with_site(http::router routes, http::server_options settings, site_test body) {
  site server;
  if (settings.tls) server.url.insert(4, "s");
  co_await around(server, http::serve(server.listener, routes, settings), body);
}

task<> with_raw_site(std::function<task<>(tcp_stream)> peer, site_test body) {
  site server;
  co_await around(server, serve(server.listener, peer), body);
}

std::string certificate(const std::string& name) { return PLAIT_CERTIFICATES "/" + name; }

void on_each_protocol(const http::router& routes, const std::function<task<>(site&, http::client&)>& body,
                      const http::server_options& limits, const http::client_options& settings) {
  for (const bool secure : {false, true}) {
    for (const auto version : {http::protocol::http1, http::protocol::http2}) {
      CAPTURE(secure, version);
      http::server_options served = limits;
      http::client_options asked = settings;
      asked.protocol = secure && version == http::protocol::http2 ? http::protocol::automatic : version;
      if (secure) {
        served.tls = tls_server_options{.identity = {certificate("combined.pem")}};
        asked.tls.ca_file = certificate("root.pem");
      }
      on_runtime({.procs = secure ? 1 : 3}, [&] {
        return with_site(routes, served, [&](site& server) -> task<> {
          http::client web(asked);
          co_await body(server, web);
        });
      });
    }
  }
}

http::router basic_routes() {
  http::router routes;
  routes.get("/", [](http::request&) { return http::response::text("hello"); });
  routes.post("/echo", [](http::request& asked) -> reply { co_return http::response::text(co_await asked.body()); });
  return routes;
}

std::string pattern(std::size_t size) {
  std::string text;
  for (unsigned count = 0; text.size() < size; ++count) text += std::to_string(count) + " abcdefghijklmnopqrstuvwxyz ";
  text.resize(size);
  return text;
}

task<std::string> summary(task<http::response> asking) {
  http::response got = co_await asking;
  const std::string text = co_await got.body();
  co_return std::to_string(got.status()) + ' ' + text;
}

task<std::string> read_to_end(tcp_stream& peer) {
  std::string all;
  for (std::string part(16384, 0);;) {
    const result<std::size_t> count = co_await as_result(peer.read(part));
    if (count.value_or(0) == 0) co_return all;
    all.append(part, 0, *count);
  }
}

task<std::string> read_through(tcp_stream& peer, std::string_view mark) {
  std::string all;
  for (std::array<char, 1> byte{}; !all.ends_with(mark); all += byte[0]) co_await peer.read_exact(byte);
  co_return all;
}

task<tcp_stream> send_to(const site& server, std::string bytes) {
  tcp_stream peer = co_await tcp_stream::connect(server.where);
  static_cast<void>(co_await as_result(peer.write_all(bytes)));  // a server may stop reading what it refuses
  co_return std::move(peer);
}

task<std::string> replies_to(const site& server, std::string bytes) {
  tcp_stream peer = co_await send_to(server, std::move(bytes));
  peer.shutdown_write();
  co_return co_await read_to_end(peer);
}

std::string statuses(std::string_view replies) {
  std::string list;
  for (std::size_t at = 0; (at = replies.find("HTTP/1.1 ", at)) != std::string_view::npos; at += 9)
    list.append(list.empty() ? "" : " ").append(replies.substr(at + 9, 3));
  return list;
}

task<> hang(event& begun, event& ended) {
  begun.set();
  co_await finally(sleep(std::chrono::hours::max()), [&] { ended.set(); });
}

}  // namespace plait::test
