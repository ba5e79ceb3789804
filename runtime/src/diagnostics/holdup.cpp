#include "diagnostics/holdup.hpp"

#include <plait/runtime/lowlevel/holdup.hpp>

#include "diagnostics/snapshot.hpp"

namespace plait {
namespace detail {
namespace {

using lowlevel::log_level;

constexpr nanos holdup_span = std::chrono::nanoseconds(lowlevel::holdup_patience).count();
// Looks are counted, so that a time for which the whole process was stopped is not taken for a hold-up.
constexpr int looks_per_report = 16;

}  // namespace

nanos holdup_watch::look() noexcept {
  if (reported_) return never;
  if (!has_passed(due_)) return due_;
  const auto [spawned, finished] = owner_.roots().totals();
  // Jobs that spawn their successors end all the time, and get nowhere.
  if (due_ == 0 || finished - finished_ > (spawned - spawned_) * 5 / 4) {
    spawned_ = spawned;
    finished_ = finished;
    idle_looks_ = 0;
  } else if (++idle_looks_ == looks_per_report) {
    report("shutdown is still waiting for");
    return never;
  }
  return due_ = monotonic_now() + holdup_span / looks_per_report;
}

void holdup_watch::report(const char* opening) noexcept {
  reported_ = true;
  try {
    log_dump(owner_, log_level::warning,
             std::string(opening) + " tasks that block, compute, respawn, or catch plait::cancelled and go on");
  } catch (const std::bad_alloc&) {
    lowlevel::log(log_level::warning, opening);
  }
}

nanos holdup_watch::thread_patience() noexcept { return holdup_span; }

void holdup_watch::report_threads(const char* opening) noexcept {
  try {
    lowlevel::log(log_level::warning,
                  std::string(opening) + " a worker that is in a thread hook, or in a thread_local's destructor");
  } catch (const std::bad_alloc&) {
    lowlevel::log(log_level::warning, opening);
  }
}

}  // namespace detail

void lowlevel::report_holdup(std::uint64_t runtime, std::string_view heading) noexcept {
  try {
    detail::registration::for_each([&](detail::scheduler& each) {
      if (each.serial() == runtime) detail::log_dump(each, log_level::warning, heading);
    });
  } catch (const std::bad_alloc&) {
    log(log_level::warning, heading);
  }
}

}  // namespace plait
