// A server on loopback for the length of a test, and peers that speak raw bytes.
#pragma once

#include <plait/http.hpp>

#include "support/log_capture.hpp"
#include "support/runner.hpp"

namespace plait::test {

using namespace std::chrono_literals;
using reply = task<http::response>;

struct site {
  tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
  address where = listener.local_address();
  std::string url = "http://" + where.to_string();
  event drained;
};

using site_test = std::function<task<>(site&)>;

/// Serves `routes` while `body` runs, and then drains.
task<> with_site(http::router routes, http::server_options settings, site_test body);
/// The same, with `peer` in the place of an HTTP server.
task<> with_raw_site(std::function<task<>(tcp_stream)> peer, site_test body);

/// Runs `body` for HTTP/1.1 and HTTP/2, each with and without TLS, with a client that has `settings`.
void on_each_protocol(const http::router& routes, const std::function<task<>(site&, http::client&)>& body,
                      const http::server_options& limits = {}, const http::client_options& settings = {});

std::string certificate(const std::string& name);

/// GET / greets, and POST /echo returns its body.
http::router basic_routes();
/// Bytes in which no stretch repeats soon.
std::string pattern(std::size_t size);

/// "200 text"
task<std::string> summary(task<http::response> asking);

/// What comes until the end, or an error.
task<std::string> read_to_end(tcp_stream& peer);
/// Reads up to and including `mark`, and no further.
task<std::string> read_through(tcp_stream& peer, std::string_view mark);
task<tcp_stream> send_to(const site& server, std::string bytes);
/// Sends `bytes` and the end of the stream, and returns all that comes back.
task<std::string> replies_to(const site& server, std::string bytes);
/// The statuses in HTTP/1.1 responses, as in "200 404".
std::string statuses(std::string_view replies);

/// Waits until it is cancelled, and says when it has begun and ended.
task<> hang(event& begun, event& ended);

}  // namespace plait::test
