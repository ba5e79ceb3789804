// A trace file, checked, and its events in order of time.
#pragma once

#include "diagnostics/trace/trace_format.hpp"

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace plait_trace {

namespace format = plait::detail::trace_format;

/// Since the trace began.
using nanos = std::int64_t;

struct event {
  const char* bytes;
  std::uint32_t thread;
  std::uint32_t runtime;
  bool after_gap;  // its thread dropped events just before it

  std::uint64_t ticks() const noexcept { return slot(0).first; }
  format::event_head head() const noexcept { return format::event_head::unpack(slot(0).second); }
  /// The event itself is the first.
  format::slot slot(std::size_t index) const noexcept;
  std::string_view text() const noexcept { return {bytes + sizeof(format::slot), head().detail}; }
  /// The bytes of their sites' ids.
  std::string_view awaits() const noexcept;
};

/// A line of the source.
struct site {
  std::string place;  // as file:line
  bool is_own;        // plait's, and not its user's
};

class recording {
 public:
  /// Throws `std::runtime_error` if the file is no trace that this program can read, is damaged, or is too large for
  /// this machine. Of one that is cut off, it keeps what comes before.
  explicit recording(const std::string& path);
  recording(const recording&) = delete;
  recording& operator=(const recording&) = delete;
  ~recording() = default;

  nanos time_of(std::uint64_t ticks) const noexcept;
  nanos length() const noexcept { return time_of(end_); }
  /// Null if the file does not have it.
  const site* find_site(std::uint64_t id) const noexcept;
  /// The earliest first. Those of one thread keep their order, so the times may step back by a few ticks.
  void for_each_event(const std::function<void(const event&)>& visit) const;

  std::uint32_t process = 0;
  std::uint64_t events = 0;
  std::uint64_t dropped = 0;
  std::vector<std::string> warnings;

 private:
  /// The events of one block, which are in order.
  struct event_run {
    event next;
    const char* end;
  };

  void read_blocks(const std::string& path);
  /// Each is false if the block makes no sense.
  bool read_block(format::block_type type, std::string_view body);
  bool read_clock(std::string_view body);
  bool read_site(std::string_view body);
  bool read_events(std::string_view body);

  std::string bytes_;
  std::vector<event_run> runs_;
  std::unordered_map<std::uint64_t, site> sites_;
  std::string_view own_root_ = "\n";  // with which no file's name begins
  std::vector<format::clock_block> clocks_;
  std::uint64_t begin_ = 0;
  std::uint64_t end_ = 0;
  bool ended_ = false;
  double nanos_per_tick_ = 1;
};

}  // namespace plait_trace
