// A server of HTTP/1.1 and HTTP/2, over TCP or TLS. GET / greets, POST /echo returns its body, GET /clock sends an
// event each second, GET /files/... serves a directory, and GET /metrics gives Prometheus the figures of the runtime
// and of each route. With --debug, `go tool pprof http://127.0.0.1:8080` takes a profile.
#include <plait/http.hpp>

#include "support/http.hpp"

namespace {

namespace http = plait::http;

plait::task<> tell_the_time(http::event_writer& events) {
  for (plait::ticker every(std::chrono::seconds(1));; co_await every.tick())
    co_await events.send(std::to_string(std::time(nullptr)));
}

http::router make_routes(const std::string& directory, bool debug) {
  http::router routes;
  routes.get("/", [](http::request&) { return http::response::text("Hello, world!\n"); });
  routes.post("/echo", [](http::request& request) -> plait::task<http::response> {
    co_return http::response(200, "application/octet-stream", co_await request.body());
  });
  routes.get("/clock", [](http::request&) { return http::response::events(tell_the_time); });
  samples::add_diagnostics(routes, debug);
  if (!directory.empty()) {
    routes.get("/files/{path...}",
               [directory](http::request& request) { return http::response::file(directory, request.param("path")); });
  }
  return routes;
}

}  // namespace

int main(int argc, char** argv) {
  samples::endpoint where{.port = 8080};
  plait::tls_identity identity;
  std::string directory;
  bool debug = false;
  double request_timeout = 10;
  double idle_timeout = 60;
  samples::command_line flags("Serves GET /, POST /echo, GET /clock and GET /metrics over HTTP/1.1 and HTTP/2.");
  flags.endpoint(where);
  flags.option("--cert", &identity.certificate_file, "PEM file of the certificate chain; turns on TLS");
  flags.option("--key", &identity.key_file, "PEM file of its private key");
  flags.option("--files", &directory, "A directory to serve under /files/");
  flags.option("--request-timeout", &request_timeout, "Seconds to send a request, or take a reply").within(0, 86400);
  flags.option("--idle-timeout", &idle_timeout, "Seconds that a connection may be silent").within(0, 86400);
  samples::add_debug_flag(flags, debug);
  return flags.run(argc, argv, [&] {
    using seconds = std::chrono::duration<double>;
    http::server_options settings{.header_timeout = seconds(request_timeout),
                                  .idle_timeout = seconds(idle_timeout),
                                  .stall_timeout = seconds(request_timeout),
                                  .drain_timeout = seconds(5)};
    if (!identity.certificate_file.empty() || !identity.key_file.empty())
      settings.tls = plait::tls_server_options{.identity = identity, .handshake_timeout = seconds(request_timeout)};
    return plait::run(samples::serve_until_signal(where, make_routes(directory, debug), settings));
  });
}
