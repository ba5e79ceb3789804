// The execution trace: what each task of the process did and waited for. `plait-trace` reads the file.
#pragma once

#include <plait/runtime/lowlevel/compiler.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace plait {

struct trace_options {
  /// All the memory for events, from 64 KiB to 64 GiB. Events that find no room are dropped, and counted.
  std::size_t memory = std::size_t{32} << 20;
};

struct trace_totals {
  std::uint64_t events = 0;  // in the file
  std::uint64_t dropped = 0;
};

// A process has one trace at a time, which covers all its runtimes. Any thread or task may call these. They throw
// `std::system_error` for a bad option or if the file cannot be written, and `std::logic_error` when out of order.

/// Records into `path` until `stop_trace`, or until the program exits.
void start_trace(const std::string& path, trace_options settings = {});

/// Records into memory, and keeps the last `window` of events, or as many as fit.
void start_flight_recorder(std::chrono::duration<double> window, trace_options settings = {});

/// Writes what the flight recorder holds. It goes on recording.
trace_totals save_flight_recording(const std::string& path);

/// Ends the trace and completes its file, or ends the flight recorder. With neither, it does nothing.
trace_totals stop_trace();

/// Whether a trace or the flight recorder is running.
bool is_tracing() noexcept;

/// Names a part of the running task's life in the trace. It may span awaits. Outside a task, or with no trace, it
/// does nothing.
class [[nodiscard]] trace_region {
 public:
  explicit trace_region(std::string_view name) noexcept;
  trace_region(const trace_region&) = delete;
  trace_region& operator=(const trace_region&) = delete;
  ~trace_region();

 private:
  bool recorded_ = false;
};

}  // namespace plait
