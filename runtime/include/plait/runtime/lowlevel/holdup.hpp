// For a library whose shutdown waits for its users' tasks, and must not hang in silence.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace plait::lowlevel {

/// How long such a wait lasts before it is reported.
constexpr std::chrono::seconds holdup_patience(4);

/// Logs a warning: `heading`, and the dump of the runtime with that `runtime_serial`, if it still exists. Threads: any.
void report_holdup(std::uint64_t runtime, std::string_view heading) noexcept;

}  // namespace plait::lowlevel
