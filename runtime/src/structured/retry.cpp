#include <plait/runtime/log.hpp>
#include <plait/runtime/retry.hpp>
#include <plait/runtime/this_task.hpp>

#include <algorithm>
#include <random>
#include <stdexcept>
#include <string>

namespace plait::detail {
namespace {

void require(bool holds, const char* what) {
  if (!holds) throw_error(std::make_error_code(std::errc::invalid_argument), what);
}

/// From 0.5 to 1. The time sets processes apart, and the thread's state sets apart the tasks of a simulation, where
/// both follow from the seed.
double jitter(steady_clock::time_point now) {
  std::seed_seq seed{static_cast<std::uint32_t>(now.time_since_epoch().count()), ++this_thread().random};
  std::uint32_t bits = 0;
  seed.generate(&bits, &bits + 1);
  return 0.5 + bits * 0x1p-33;
}

}  // namespace

retry_schedule::retry_schedule(retry_options settings) : settings_(std::move(settings)) {
  // Written so that a NaN fails.
  require(settings_.attempts >= 1, "retry's `attempts` must be at least 1");
  require(settings_.delay.count() >= 0, "retry's `delay` must not be negative");
  require(settings_.max_delay.count() >= 0, "retry's `max_delay` must not be negative");
  require(settings_.multiplier >= 1, "retry's `multiplier` must be at least 1");
}

std::optional<steady_clock::time_point> retry_schedule::after(const std::exception_ptr& failure) {
  if (++failures_ >= settings_.attempts || this_task::is_cancelled()) return std::nullopt;
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    const bool is_worth_it =
        settings_.when ? settings_.when(error) : dynamic_cast<const std::logic_error*>(&error) == nullptr;
    if (!is_worth_it) return std::nullopt;

    const std::chrono::duration<double> longest = std::min(settings_.delay, settings_.max_delay);
    settings_.delay = longest * settings_.multiplier;
    const steady_clock::time_point now = steady_clock::now();
    const steady_clock::time_point next = lowlevel::later(now, lowlevel::clamp_span(longest * jitter(now)));
    if (const auto deadline = this_task::deadline(); deadline && next >= *deadline) return std::nullopt;
    lowlevel::log(lowlevel::log_level::debug,
                  "retrying after attempt " + std::to_string(failures_) + ": " + error.what());
    return next;
  } catch (...) {
    return std::nullopt;
  }
}

}  // namespace plait::detail
