// The process's one profile, from its start to its stop.
#include "diagnostics/profile/profiling.hpp"

#include <unistd.h>

#include <plait/runtime/blocking.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/lowlevel/after_fork.hpp>
#include <plait/runtime/profile.hpp>

#include "diagnostics/output_file.hpp"
#include "diagnostics/profile/pprof.hpp"
#include "diagnostics/profile/sampler.hpp"
#include "diagnostics/profile/unwinder.hpp"
#include "diagnostics/profile/waits.hpp"
#include "diagnostics/thread_list.hpp"
#include "os/threads.hpp"

#include <random>

namespace plait {
namespace detail {
namespace {

/// Work whose cost grows with the number of tasks or threads. It is repeated as often as a share of one CPU allows.
class paced_work {
 public:
  paced_work(nanos shortest_pause, int one_part_in) noexcept
      : shortest_pause_(shortest_pause), one_part_in_(one_part_in), due_(monotonic_now() + shortest_pause) {}

  nanos due() const noexcept { return due_; }

  template <class Work>
  void run_if_due(Work work) {
    if (!has_passed(due_)) return;
    due_ = monotonic_now() + shortest_pause_;  // in case it throws
    const nanos began = read_clock(CLOCK_THREAD_CPUTIME_ID);
    work();
    const nanos pause = std::max(shortest_pause_, one_part_in_ * (read_clock(CLOCK_THREAD_CPUTIME_ID) - began));
    // At random, or it could keep step with the program's own timers.
    due_ = monotonic_now() + std::uniform_int_distribution<nanos>(pause / 2, pause + pause / 2)(random_);
  }

 private:
  nanos shortest_pause_;
  int one_part_in_;
  nanos due_;
  std::minstd_rand random_;
};

nanos checked_period(profile_options settings) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw_error(std::make_error_code(std::errc::invalid_argument), rule);
  };
  require(settings.frequency >= 1 && settings.frequency <= 1000, "a profile's frequency must be 1 to 1,000");
  require(settings.memory >= std::size_t{64} << 10 && settings.memory <= std::size_t{64} << 30,
          "a profile's memory must be 64 KiB to 64 GiB");
  libdw();
  return second / settings.frequency;
}

/// A thread of its own unwinds the samples, and looks where tasks wait.
class running_profile {
 public:
  running_profile(const std::string& path, profile_options settings)
      : period_(checked_period(settings)),
        sampler_(period_),
        file_("profile", path),
        table_(modules_, settings.memory) {
    follow_modules();
    sampler_.cover_workers();
    sampler_.cover_other_threads();
    collector_ = start_service_thread("plait-profile", [this] { collect_until_stopped(); });
    ++observer_threads;
  }
  running_profile(const running_profile&) = delete;
  running_profile& operator=(const running_profile&) = delete;
  ~running_profile() { stop_collector(); }

  profile_totals finish() {
    stop_collector();
    sampler_.stop_timers();
    collect_cpu_time();
    unwinder_.reset();
    file_.write(encode_pprof(table_, modules_, {period_, began_on_calendar_, waits_counted_until_ - began_}));
    profile_totals totals{.dropped = table_.dropped_samples()};
    for (const auto& [stack, weight] : table_.stacks()) totals.samples += weight.samples;
    return totals;
  }

 private:
  void collect_until_stopped() noexcept {
    paced_work waits(2 * period_, 500);
    paced_work threads(100 * millisecond, 1000);
    for (;;) {
      const std::uint32_t seen = sampler::news().read();
      const bool is_last = stopping_;
      try {
        if (is_last) return collect_waits();
        sampler_.cover_workers();
        collect_cpu_time();
        waits.run_if_due([&] { collect_waits(); });
        threads.run_if_due([&] { sampler_.cover_other_threads(); });
      } catch (const std::exception& error) {  // short of memory or descriptors, which may pass
        if (!std::exchange(has_warned_, true)) warn(error);
        if (is_last) return;
        sleep_for(period_);
      }
      // Soon enough that few modules have been unloaded by the time that their samples are unwound.
      sampler::news().wait(seen, std::min({waits.due(), threads.due(), monotonic_now() + 100 * millisecond}));
    }
  }

  static void warn(const std::exception& error) noexcept {
    lowlevel::log(lowlevel::log_level::warning, "the profile may miss samples, because of this error:");
    lowlevel::log(lowlevel::log_level::warning, error.what());
  }

  void follow_modules() {
    if (modules_.update() || !unwinder_) unwinder_.emplace(modules_);
  }

  void collect_cpu_time() {
    follow_modules();
    const std::uint64_t lost = sampler_.drain([&](const cpu_sample& sample) {
      const native_stack& native = unwinder_->unwind(sample);
      stack_.frames.clear();
      for (const std::uintptr_t call : native.calls) table_.add_native(stack_, call);
      if (native.is_cut) stack_.frames.push_back(stack_table::cut);
      table_.add_awaits(stack_, sample.task);
      stack_.task = sample.task.name();
      table_.count(stack_, {.samples = sample.periods});
    });
    table_.count_dropped({.samples = lost});
  }

  void collect_waits() {
    const nanos now = monotonic_now();
    sample_waits(table_, now - std::exchange(waits_counted_until_, now));
  }

  void stop_collector() noexcept {
    if (!collector_.joinable()) return;
    --observer_threads;
    stopping_ = true;
    sampler::news().signal();
    collector_.join();
  }

  const nanos period_;
  sampler sampler_;
  const output_file file_;
  const nanos began_on_calendar_ = read_clock(CLOCK_REALTIME);
  const nanos began_ = monotonic_now();
  nanos waits_counted_until_ = began_;
  module_list modules_;
  std::optional<unwinder> unwinder_;
  stack_table table_;
  profile_stack stack_;
  bool has_warned_ = false;
  std::atomic<bool> stopping_{false};
  std::thread collector_;
};

/// Holds the profile, whose work may block. Its state is never destroyed, since runtimes may outlast `main`.
class profile_access {
 public:
  profile_access() : guard_(shared().mutex) {}

  bool is_running() const noexcept { return shared().running != nullptr; }
  void start(const std::string& path, profile_options settings) const {
    shared().running = std::make_unique<running_profile>(path, settings);
  }
  profile_totals stop() const { return std::exchange(shared().running, nullptr)->finish(); }

 private:
  struct state {
    std::mutex mutex;
    std::unique_ptr<running_profile> running;
    running_profile* inherited = nullptr;  // a parent process's, which is not destroyed, and is no leak
  };

  static state& shared() {
    static state* const only = [] {
      auto* made = new state;
      std::ignore = std::atexit(finish_at_exit);
      lowlevel::after_fork([] {
        std::construct_at(&shared().mutex);
        if (shared().running) shared().inherited = shared().running.release();
      });
      return made;
    }();
    return *only;
  }

  static void finish_at_exit() noexcept {
    try {
      if (const profile_access profile; profile.is_running()) profile.stop();
    } catch (const std::exception& error) {
      lowlevel::log(lowlevel::log_level::error, error.what());
    }
  }

  blocking_region region_;
  std::scoped_lock<std::mutex> guard_;
};

constinit std::atomic<bool> profile_was_configured{false};

}  // namespace

void profile_as_configured(const std::string& path) {
  if (path.empty() || profile_was_configured) return;
  const profile_access profile;
  if (profile_was_configured || profile.is_running()) return;
  try {
    profile.start(path, {});
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::device_or_resource_busy) throw;
    // Most likely this is a child process, which has inherited the variable.
    profile.start(path + '.' + std::to_string(getpid()), {});
  }
  profile_was_configured = true;
}

}  // namespace detail

void start_profile(const std::string& path, profile_options settings) {
  const detail::profile_access profile;
  if (profile.is_running()) detail::throw_misuse("a profile is already running: call stop_profile first");
  profile.start(path, settings);
}

profile_totals stop_profile() {
  const detail::profile_access profile;
  if (!profile.is_running()) detail::throw_misuse("no profile is running: call start_profile first");
  return profile.stop();
}

}  // namespace plait
