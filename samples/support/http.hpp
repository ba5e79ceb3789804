// What the HTTP samples share.
#pragma once

#include <iostream>
#include <plait/http.hpp>

#include "support/command_line.hpp"

namespace samples {

inline plait::task<> close_on(plait::signal_set& stop, plait::tcp_listener& listener) {
  co_await stop.wait();
  listener.close();
}

/// Binds, prints "listening on ADDRESS", and serves until SIGINT or SIGTERM has come and the drain is over.
inline plait::task<int> serve_until_signal(endpoint where, plait::http::router routes,
                                           plait::http::server_options settings = {}) {
  plait::signal_set stop{SIGINT, SIGTERM};
  auto listener = plait::tcp_listener::bind(where.text());
  std::cout << "listening on " << listener.local_address() << '\n' << std::flush;
  co_await plait::when_all(plait::http::serve(listener, routes, settings), close_on(stop, listener));
  co_return 0;
}

/// Adds GET /metrics, and with `debug` also the dump, the profile and the flight recording, under /debug/.
inline void add_diagnostics(plait::http::router& routes, bool debug) {
  if (debug) {
    routes.mount("/", plait::http::diagnostic_routes());
  } else {
    routes.get("/metrics", plait::http::metrics_handler());
  }
}

inline void add_debug_flag(command_line& flags, bool& debug) {
  flags.flag("--debug", debug, "Also serve /debug/dump, /debug/pprof/profile and /debug/trace");
}

}  // namespace samples
