// Requests in both versions of HTTP, some of which their clients give up, on a server that then drains.
#include <plait/http.hpp>

#include "loads.hpp"

namespace plait::test {
namespace {

task<> ask(const http::client& web, std::string url) {
  std::string sent(static_cast<std::size_t>(below(1 << below(18))), 0);
  for (int next = below(256); char& each : sent) each = static_cast<char>(next++ % 251);
  http::response reply = co_await web.post(url + (below(2) == 0 ? "/whole" : "/stream"), sent);
  const std::string received = co_await reply.body();
  expect(reply.status() == 200 && received == sent);
}

task<> visit(const http::client& web, std::string url) {
  for (int requests = 1 + below(6); requests > 0; --requests) {
    if (below(4) == 0) {
      static_cast<void>(co_await race(ask(web, url), sleep(up_to(2ms))));
    } else {
      co_await ask(web, url);
    }
  }
}

}  // namespace

task<> http_requests(commons& /*shared*/) {
  http::router routes;
  routes.post("/whole", [](http::request& asked) -> task<http::response> {
    if (below(2) == 0) co_await sleep(up_to(1ms));
    co_return http::response::text(co_await asked.body());
  });
  routes.post("/stream", [](http::request& asked) {
    return http::response::stream([&](http::body_writer& out) { return asked.content().write_to(out); });
  });

  // A Unix socket, since each TCP connection that closes in good order keeps a port for a minute.
  static std::atomic<int> servers = 0;
  const std::string path = "@plait-soak-" + std::to_string(::getpid()) + '-' + std::to_string(++servers);
  auto listener = unix_listener::bind(path);
  const time_limit never;
  const auto clients = [&]() -> task<> {
    const http::client web({.protocol = below(2) == 0 ? http::protocol::http1 : http::protocol::http2,
                            .unix_socket = path,
                            .connect_timeout = never,
                            .stall_timeout = never});
    co_await parallel_for(0, 1 + below(6), [&](int /*index*/) { return visit(web, "http://soak"); });
  };
  const http::server_options patient{
      .header_timeout = never, .idle_timeout = never, .stall_timeout = never, .drain_timeout = never};
  // The server outlives cancelled clients, which would otherwise fail by its going.
  co_await when_all(shield(http::serve(listener, routes, patient)), finally(clients, [&] { listener.close(); }));
}

}  // namespace plait::test
