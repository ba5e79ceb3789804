#include "observe/lookout.hpp"

#include <spdlog/fmt/fmt.h>

#include "observe/census.hpp"
#include "observe/hooks.hpp"
#include "observe/tracing.hpp"
#include "scheduler.hpp"

#include <cerrno>
#include <csignal>
#include <cstdio>

namespace plait::detail {
namespace {

/// Every lookout of the process sleeps on this, so the signal's handler need know none of them.
constinit event_count lookout_bell;

struct dump_signal_use {
  std::atomic<std::uint32_t> arrivals{0};
  int runtimes = 0;
  struct sigaction earlier{};
};
constinit std::array<dump_signal_use, NSIG> dump_signals{};
constinit std::mutex dump_signals_mutex;

dump_signal_use& use_of(int number) noexcept { return dump_signals[static_cast<std::size_t>(number)]; }

void on_dump_signal(int number) noexcept {
  const int saved = errno;
  ++use_of(number).arrivals;
  lookout_bell.signal();
  errno = saved;
}

void count_dump_signal_users(int number, int change) noexcept {
  if (number == 0) return;
  const std::scoped_lock guard(dump_signals_mutex);
  dump_signal_use& use = use_of(number);
  struct sigaction ours{};
  ours.sa_handler = on_dump_signal;
  ours.sa_flags = SA_RESTART | SA_ONSTACK;
  if (use.runtimes == 0) sigaction(number, &ours, &use.earlier);
  use.runtimes += change;
  if (use.runtimes == 0 && lookout::handles(number)) sigaction(number, &use.earlier, nullptr);
}

}  // namespace

bool lookout::handles(int signal_number) noexcept {
  struct sigaction installed{};
  return sigaction(signal_number, nullptr, &installed) == 0 && installed.sa_handler == on_dump_signal;
}

void lookout::start() {
  trace_as_configured(chosen_);
  if (chosen_.report_interval == 0 && chosen_.stall_threshold == 0 && chosen_.dump_signal == 0) return;
  signals_answered_ = use_of(chosen_.dump_signal).arrivals;
  thread_ = start_service_thread([](void* self) { static_cast<lookout*>(self)->run(); }, this);
  ++observer_threads;
  count_dump_signal_users(chosen_.dump_signal, 1);
  if (chosen_.stall_threshold != 0) add_stall_watchers(1);
}

void lookout::stop() noexcept {
  if (!thread_.joinable()) return;
  if (chosen_.stall_threshold != 0) add_stall_watchers(-1);
  count_dump_signal_users(chosen_.dump_signal, -1);
  --observer_threads;
  stopping_ = true;
  lookout_bell.signal();
  thread_.join();
}

void lookout::rouse() noexcept {
  if (dormant_.exchange(false)) lookout_bell.signal();
}

void lookout::run() noexcept {
  set_up_thread("plait-lookout");
  const nanos began = monotonic_now();
  nanos next_line = chosen_.report_interval != 0 ? began : never;
  nanos next_look = chosen_.stall_threshold != 0 ? began : never;
  for (;;) {
    const std::uint32_t seen = lookout_bell.read();
    if (stopping_) return;
    const nanos now = monotonic_now();
    try {
      if (now >= next_line) {
        next_line = now + chosen_.report_interval - (now - began) % chosen_.report_interval;
        print_state(now - began);
      }
      if (now >= next_look && !dormant_) {
        next_look = now + std::max(chosen_.stall_threshold / 4, 100 * microsecond);
        if (!look_for_stalls(now)) {
          dormant_ = true;
          heavy_fence();  // either a worker sees that, or the second look sees its stint
          if (look_for_stalls(now)) dormant_ = false;
        }
      }
      const std::uint32_t arrivals = use_of(chosen_.dump_signal).arrivals;
      if (std::exchange(signals_answered_, arrivals) != arrivals) {
        update_configured_trace();
        log_dump(owner_, lowlevel::log_level::warning, "task dump");
      }
    } catch (const std::bad_alloc&) {
      lowlevel::log(lowlevel::log_level::warning, "a report was left out for want of memory");
    }
    lookout_bell.wait(seen, dormant_ ? next_line : std::min(next_line, next_look));
  }
}

void lookout::print_state(nanos elapsed) const {
  const runtime_stats stats = read_stats(owner_, false);
  std::string queues;
  for (const processor* each : owner_.processors()) {
    if (each->index < stats.procs) queues += fmt::format("{}{}", queues.empty() ? "" : " ", each->queue_length());
  }
  const std::string line = fmt::format(
      "plait sched {}ms: runtime={} procs={} idle_procs={} threads={} spinning_threads={} idle_threads={} "
      "global_queue={} backlog={} local_queues=[{}]\n",
      elapsed / millisecond, owner_.serial(), stats.procs, stats.idle_procs, stats.threads, stats.spinning_threads,
      stats.idle_threads, owner_.global.size(), owner_.backlog.size(), queues);
  std::ignore = std::fputs(line.c_str(), stderr);
}

bool lookout::look_for_stalls(nanos now) {
  bool active = false;
  std::unordered_map<pid_t, suspect> present;
  for (const thread_sighting& seen : sight_threads(owner_)) {
    const auto known = suspects_.find(seen.thread);
    const bool unchanged = known != suspects_.end() && known->second.stint == seen.stint;
    suspect& history = present[seen.thread] = unchanged ? known->second : suspect{seen.stint, now};
    // The end of a marked call begins a stint, so it need not be watched meanwhile.
    const bool unmarked = seen.task != nullptr && !seen.in_syscall;
    active = active || !unchanged || (unmarked && !history.reported);
    if (unmarked && !history.reported) judge(seen, history, now);
  }
  suspects_.swap(present);
  return active;
}

void lookout::judge(const thread_sighting& seen, suspect& history, nanos now) {
  const nanos span = now - history.since;
  if (!history.asked) {
    // A task that passes check points is no stall, but it yields only when asked.
    if (span < chosen_.stall_threshold / 2) return;
    history.asked = true;
    return thread_roll().for_each([&](watched_thread& each) {
      if (each.self->thread_id == seen.thread) each.context->interrupted.store(true, std::memory_order_relaxed);
    });
  }
  if (span < chosen_.stall_threshold || now < next_report_) return;
  history.reported = report_stall(seen, span);
  if (history.reported) next_report_ = now + second;
}

/// False if the task was not found.
bool lookout::report_stall(const thread_sighting& seen, nanos span) const {
  std::string who;
  for_each_family(owner_, [&](task_family family) {
    for (std::size_t member = 0; member < family.size(); ++member) {
      const auto& on = family[member].runs_on;
      if (on && on->thread == seen.thread && on->stint == seen.stint)
        who = describe_task(family[principal_of(family, member)]);
    }
  });
  if (who.empty()) return false;
  lowlevel::log(lowlevel::log_level::warning,
                fmt::format("stall: {} has held thread {} for {} ms without an await: put long work in "
                            "plait::blocking, or give it check points",
                            who, seen.thread, span / millisecond));
  return true;
}

}  // namespace plait::detail
