// Writes one trace file. Every member throws `std::system_error`, with the path, if it cannot.
#pragma once

#include <plait/runtime/trace.hpp>

#include "diagnostics/output_file.hpp"
#include "diagnostics/trace/recorder.hpp"

#include <unordered_set>

namespace plait::detail {

/// Blocks of events.
using trace_snapshot = std::vector<std::vector<trace_format::slot>>;

/// An event for every task of the process, all at `time`.
trace_snapshot take_snapshot(std::uint64_t time);

class trace_file {
 public:
  /// Fails with `device_or_resource_busy`, and leaves the file as it is, while another trace is being written to it.
  explicit trace_file(const std::string& path);

  /// `since` is a reading from when the recorder started.
  void write_header(std::uint64_t begin, trace_format::clock_block since);
  void write_snapshot(const trace_snapshot& snapshot);
  void write_chunks(std::span<const trace_chunk* const> chunks);
  trace_totals write_end(std::uint64_t time, std::uint64_t dropped);

 private:
  template <class Block>
  void add_block(trace_format::block_type type, const Block& block, std::string_view rest = {});
  void add_events(trace_format::events_block source, std::span<const trace_format::slot> slots);
  void add_site(std::uint64_t id);
  void flush();

  output_file file_;
  std::string pending_;
  std::unordered_set<std::uint64_t> sites_;
  std::array<std::uint64_t, 251> recent_sites_{};  // spares most look-ups in `sites_`
  std::uint64_t events_ = 0;
};

}  // namespace plait::detail
