// Handlers that show the inside of the process. None is served unless you add it to a router. They tell its code and
// its tasks to whoever asks, so keep them on a listener of their own, or behind middleware that checks who that is.
#pragma once

#include <plait/http/router.hpp>

namespace plait::http {

/// Answers with the figures of the runtime that serves it, and those of every route of the process, for Prometheus.
/// Requests are counted and timed only once one of these has been created.
std::function<task<response>(request&)> metrics_handler();

/// Answers with the task dump of the runtime that serves it.
std::function<task<response>(request&)> dump_handler();

/// Takes a profile for `?seconds=`, which is 10 unless given and at most 300, and answers with it. Gives 400 if that
/// would pass the request's deadline, and 409 while another profile is running.
std::function<task<response>(request&)> profile_handler();

/// Answers with what the flight recorder holds, or with 409 if none is running.
std::function<task<response>(request&)> flight_recording_handler();

/// All four, at GET /metrics, /debug/dump, /debug/pprof/profile and /debug/trace.
router diagnostic_routes();

}  // namespace plait::http
