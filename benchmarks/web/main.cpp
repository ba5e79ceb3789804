// plait's side of benchmarks/web/compare.py.
//   plait-web server PORT                      GET / greets, /compute/MS and /block/MS take that long, /stream/MIB
//   streams plait-web client|client2 URL TASKS COUNT   makes COUNT requests, by HTTP/1.1 or HTTP/2, and reads the
//   bodies
#include <iostream>
#include <plait/http.hpp>
#include <thread>

namespace {

namespace http = plait::http;
using std::chrono::milliseconds;

int amount(const http::request& request) { return std::stoi(std::string(request.param("amount"))); }

plait::task<> server(std::string port) {
  http::router routes;
  routes.get("/", [](http::request&) { return http::response::text("Hello, world!\n"); });
  routes.get("/compute/{amount}", [](http::request& request) {
    const auto end = std::chrono::steady_clock::now() + milliseconds(amount(request));
    while (std::chrono::steady_clock::now() < end) continue;
    return http::response(204);
  });
  routes.get("/block/{amount}", [](http::request& request) {
    std::this_thread::sleep_for(milliseconds(amount(request)));
    return http::response(204);
  });
  routes.get("/stream/{amount}", [](http::request& request) {
    return http::response::stream([&](http::body_writer& out) -> plait::task<> {
      const std::string part(1 << 20, 'x');
      for (int left = amount(request); left > 0; --left) co_await out.write_all(part);
    });
  });
  auto listener = plait::tcp_listener::bind("127.0.0.1:" + port);
  co_await http::serve(listener, routes);
}

plait::task<> client(http::client web, std::string url, int tasks, int count) {
  const auto ask = [&]() -> plait::task<> {
    std::vector<char> part(65536);
    for (int left = count / tasks; left > 0; --left) {
      http::response reply = co_await web.get(url);
      if (reply.status() != 200) throw std::runtime_error("wrong status");
      while (co_await reply.read(part) != 0) continue;
    }
  };
  co_await plait::scope([&](plait::task_group& group) {
    for (int each = 0; each < tasks; ++each) group.spawn(ask);
  });
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2 && words[0] == "server") {
    plait::run(server(words[1]));
  } else if (words.size() == 4 && words[0].starts_with("client")) {
    const http::client web({.protocol = words[0] == "client2" ? http::protocol::http2 : http::protocol::http1});
    plait::run(client(web, words[1], std::stoi(words[2]), std::stoi(words[3])));
  } else {
    std::cerr << "usage: plait-web server PORT, or plait-web client|client2 URL TASKS COUNT\n";
    return 2;
  }
}
