#pragma once

#include <plait/http/router.hpp>
#include <plait/io/tcp.hpp>
#include <plait/io/unix.hpp>
#include <plait/tls/context.hpp>

namespace plait::http {

/// docs/http.md says what a client gets at each limit. A `time_limit{}` is for ever.
struct server_options {
  /// Turns on TLS. Unless it names its own protocols, it offers HTTP/2 and HTTP/1.1.
  std::optional<tls_server_options> tls{};
  bool http2 = true;

  quantity max_connections = 100'000;
  /// The bytes of a request's first line and header fields.
  quantity max_header_size = 32 << 10;
  /// What `request::body()` and `form()` accept.
  quantity max_body_size = 16 << 20;
  /// The requests at once on one HTTP/2 connection.
  quantity max_streams = 128;
  /// How many of its streams an HTTP/2 client may reset, or make the server reset, in ten seconds.
  quantity max_resets = 500;

  /// For a new connection's first byte, and from a request's first byte to the end of its header.
  time_limit header_timeout = std::chrono::seconds(10);
  /// Between requests.
  time_limit idle_timeout = std::chrono::seconds(60);
  /// For a client that sends no more of its body, or takes no more of the response.
  time_limit stall_timeout = std::chrono::seconds(30);
  /// In bytes a second: a request's body has stalled once it is `stall_timeout` behind this rate. Zero is none.
  quantity min_body_rate = 256;
  /// For each handler, as by the middleware `deadline`.
  time_limit request_timeout{};
  /// How long requests may go on after the listener is closed, before they are cancelled.
  time_limit drain_timeout = std::chrono::seconds(30);
};

/// Serves HTTP/1.1 and HTTP/2 on `listener`, which it borrows. `routes` may also be a single handler. Closing the
/// listener starts a drain, and it returns once every request that had arrived is answered. Throws
/// `std::system_error`, which names the option at fault.
/// Cancelled: so are the handlers, and it waits for them. The listener stays open.
task<> serve(tcp_listener& listener PLAIT_LIFETIMEBOUND, router routes, server_options settings = {},
             spawn_site site = PLAIT_HERE);
task<> serve(unix_listener& listener PLAIT_LIFETIMEBOUND, router routes, server_options settings = {},
             spawn_site site = PLAIT_HERE);

}  // namespace plait::http
