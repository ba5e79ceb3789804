#include <plait/http.hpp>

#include "faults/armed.hpp"

namespace plait::faults {
namespace {

/// A stream is sent, echoed as a stream, and must come back whole or fail.
template <http::protocol Version>
task<> echo() {
  auto listener = tcp_listener::bind("127.0.0.1:0");
  http::router routes;
  routes.post("/{name}", [](http::request& asked) {
    return http::response::stream([&](http::body_writer& out) { return asked.content().write_to(out); });
  });
  const auto visit = [&]() -> task<> {
    const http::client web({.protocol = Version});
    const auto produce = [](http::body_writer& out) -> task<> { co_await out.write_all("a text that is not short"); };
    const std::string url = "http://" + listener.local_address().to_string() + "/echo";
    http::response reply = co_await web.post(url, http::message_body::stream(produce));
    if (reply.status() == 500) throw std::system_error(std::make_error_code(std::errc::io_error), "the handler");
    const std::string text = co_await reply.body();
    require(reply.status() == 200 && text == "a text that is not short");
  };
  static_cast<void>(co_await race(visit(), http::serve(listener, routes)));
}

constexpr std::string_view memory = "operator new,frame or record,";

constexpr std::array http_list{
    scenario{.name = "http1", .run = armed<echo<http::protocol::http1>, 1, poller_kind::epoll>, .only = memory},
    scenario{.name = "http2", .run = armed<echo<http::protocol::http2>, 1, poller_kind::epoll>, .only = memory},
};

}  // namespace

std::span<const scenario> http_scenarios() { return http_list; }

}  // namespace plait::faults
