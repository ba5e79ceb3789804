// A scenario uses some of the public operations and checks their results. It lets their errors out.
#pragma once

#include <source_location>
#include <span>
#include <string>
#include <string_view>

namespace plait::faults {

struct scenario {
  std::string_view name;
  /// Sets things up, calls `arm`, and goes on.
  void (*run)();
  /// The calls whose failure it can only wait out, each followed by a comma.
  std::string_view waits_out{};
  /// If not empty, the only calls that are failed, likewise.
  std::string_view only{};
  /// Each trial has a new process, for what the libraries do only once.
  bool cold = false;
  /// Whether to fail the calls that the scheduler makes in every scenario.
  bool with_background = false;
};

std::span<const scenario> runtime_scenarios();
std::span<const scenario> io_scenarios();
std::span<const scenario> http_scenarios();

/// Fails the trial unless `holds`, whatever has been injected. Threads: any. It does not allocate.
void require(bool holds, std::source_location site = std::source_location::current()) noexcept;

/// A path in a folder of this run's own.
std::string scratch(std::string_view name);

}  // namespace plait::faults
