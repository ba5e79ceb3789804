// Succeeds if plait::http is linked with all that it needs, and its client reaches its server.
#include <plait/http.hpp>

int main() {
  namespace http = plait::http;
  auto listener = plait::tcp_listener::bind("127.0.0.1:0");
  const auto upgrade = [](http::request&) {
    return http::response::websocket([](http::websocket&) -> plait::task<> { co_return; });
  };
  const http::client web;
  const std::string url = "http://" + listener.local_address().to_string();
  return std::get<0>(plait::run(plait::race(web.get(url), http::serve(listener, upgrade)))).status() == 426 ? 0 : 1;
}
