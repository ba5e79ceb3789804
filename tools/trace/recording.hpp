// A trace file, checked and put in order of time.
#pragma once

#include "diagnostics/trace/trace_format.hpp"

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace plait_trace {

namespace format = plait::detail::trace_format;

/// Since the trace began.
using nanos = std::int64_t;

struct event {
  std::uint64_t ticks;
  const char* bytes;
  std::uint32_t thread;
  std::uint32_t runtime : 31;
  bool after_gap : 1;  // its thread dropped events just before it

  format::event_head head() const noexcept { return format::event_head::unpack(slot(0).second); }
  /// The event itself is the first.
  format::slot slot(std::size_t index) const noexcept;
  std::string_view text() const noexcept { return {bytes + sizeof(format::slot), head().detail}; }
};

class recording {
 public:
  /// Throws `std::runtime_error` if the file is no trace that this program can read. Of one that is cut off or damaged,
  /// it keeps what comes before.
  explicit recording(const std::string& path);
  recording(const recording&) = delete;
  recording& operator=(const recording&) = delete;
  ~recording() = default;

  nanos time_of(std::uint64_t ticks) const noexcept;
  nanos length() const noexcept { return time_of(end_); }

  std::uint32_t process = 0;
  std::uint64_t dropped = 0;
  std::vector<event> events;
  std::unordered_map<std::uint64_t, std::string> sites;  // as file:line
  std::vector<std::string> warnings;

 private:
  void read_blocks();
  /// Each is false if the block makes no sense.
  bool read_block(format::block_type type, std::string_view body);
  bool read_events(std::string_view body);

  std::string bytes_;
  std::vector<format::clock_block> clocks_;
  std::uint64_t begin_ = 0;
  std::uint64_t end_ = 0;
  bool ended_ = false;
  double nanos_per_tick_ = 1;
};

}  // namespace plait_trace
