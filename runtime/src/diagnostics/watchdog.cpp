#include "diagnostics/watchdog.hpp"

#include <plait/runtime/lowlevel/after_fork.hpp>
#include <plait/runtime/lowlevel/signal_handler.hpp>

#include "diagnostics/observers.hpp"
#include "diagnostics/snapshot.hpp"
#include "diagnostics/stats.hpp"
#include "diagnostics/trace/tracing.hpp"
#include "os/threads.hpp"
#include "task/format.hpp"

#include <cerrno>
#include <csignal>
#include <cstdio>

namespace plait::detail {
namespace {

/// Every watchdog of the process sleeps on this, so the signal's handler need know none of them.
constinit event_count watchdog_wakeup;

struct dump_signal_use {
  std::atomic<std::uint32_t> arrivals{0};
  int runtimes = 0;
  lowlevel::signal_handler handler;
};
constinit std::array<dump_signal_use, NSIG> dump_signals{};
constinit std::mutex dump_signals_mutex;

dump_signal_use& use_of(int number) noexcept { return dump_signals[static_cast<std::size_t>(number)]; }

[[gnu::constructor]] void mend_dump_signals_after_fork() {
  lowlevel::after_fork([] {
    std::construct_at(&dump_signals_mutex);
    for (dump_signal_use& use : dump_signals) {
      if (std::exchange(use.runtimes, 0) != 0) use.handler.restore();
    }
  });
}

void on_dump_signal(int number, siginfo_t* /*info*/, void* /*context*/) noexcept {
  const int saved = errno;
  ++use_of(number).arrivals;
  watchdog_wakeup.signal();
  errno = saved;
}

void count_dump_signal_users(int number, int change) noexcept {
  if (number == 0) return;
  const std::scoped_lock guard(dump_signals_mutex);
  dump_signal_use& use = use_of(number);
  if (use.runtimes == 0) use.handler.install(number, on_dump_signal);
  use.runtimes += change;
  if (use.runtimes == 0) use.handler.restore();
}

}  // namespace

bool watchdog::handles(int signal_number) noexcept {
  const std::scoped_lock guard(dump_signals_mutex);
  return use_of(signal_number).handler.is_installed();
}

void watchdog::start() {
  if (chosen_.report_interval == 0 && chosen_.stall_threshold == 0 && chosen_.dump_signal == 0) return;
  signals_answered_ = use_of(chosen_.dump_signal).arrivals;
  thread_ = start_service_thread("plait-watchdog", [this] { run(); });
  ++observer_threads;
  count_dump_signal_users(chosen_.dump_signal, 1);
  if (chosen_.stall_threshold != 0) add_stall_watchers(1);
}

void watchdog::stop() noexcept {
  if (!thread_.joinable()) return;
  if (chosen_.stall_threshold != 0) add_stall_watchers(-1);
  count_dump_signal_users(chosen_.dump_signal, -1);
  --observer_threads;
  stopping_ = true;
  watchdog_wakeup.signal();
  thread_.join();
}

void watchdog::wake() noexcept {
  this_watched_thread.watchdog_sleeps = false;
  watchdog_wakeup.signal();
}

bool watchdog::look_or_sleep(nanos now) {
  if (look_for_stalls(now)) return false;
  thread_list().for_each([&](watched_thread& each) {
    if (&each.self->shared() == &owner_) each.watchdog_sleeps = true;
  });
  heavy_fence();  // either a worker sees that, or the second look sees its run
  return !look_for_stalls(now);
}

void watchdog::run() noexcept {
  const nanos began = monotonic_now();
  nanos next_line = chosen_.report_interval != 0 ? began : never;
  nanos next_look = never;
  for (;;) {
    const std::uint32_t seen = watchdog_wakeup.read();
    if (stopping_) return;
    const nanos now = monotonic_now();
    try {
      if (now >= next_line) {
        next_line = now + chosen_.report_interval - (now - began) % chosen_.report_interval;
        print_state(now - began);
      }
      if (chosen_.stall_threshold != 0 && (now >= next_look || next_look == never)) {
        next_look = now + std::max(chosen_.stall_threshold / 4, 100 * microsecond);
        if (look_or_sleep(now)) next_look = never;
      }
      const std::uint32_t arrivals = use_of(chosen_.dump_signal).arrivals;
      if (std::exchange(signals_answered_, arrivals) != arrivals) {
        update_configured_trace();
        log_dump(owner_, lowlevel::log_level::warning, "task dump");
      }
    } catch (const std::bad_alloc&) {
      lowlevel::log(lowlevel::log_level::warning, "a report was left out for want of memory");
    }
    watchdog_wakeup.wait(seen, std::min(next_line, next_look));
  }
}

void watchdog::print_state(nanos elapsed) const {
  const runtime_stats stats = read_stats(owner_, false);
  const std::size_t background = std::min(owner_.global().size(task_class::background), stats.global_queue);
  std::string queues;
  for (const processor* each : owner_.pool().processors()) {
    if (each->index() < stats.procs) queues += fmt::format("{}{}", queues.empty() ? "" : " ", each->queue().size());
  }
  const std::string line = fmt::format(
      "plait sched {}ms: runtime={} procs={} idle_procs={} threads={} spinning_threads={} idle_threads={} "
      "global_queue={} backlog={} local_queues=[{}]\n",
      elapsed / millisecond, owner_.serial(), stats.procs, stats.idle_procs, stats.threads, stats.spinning_threads,
      stats.idle_threads, stats.global_queue - background, background, queues);
  std::ignore = std::fputs(line.c_str(), stderr);
}

bool watchdog::look_for_stalls(nanos now) {
  bool active = false;
  std::unordered_map<pid_t, suspect> present;
  for (const thread_sample& seen : sample_threads(owner_)) {
    const auto known = suspects_.find(seen.thread);
    const bool unchanged = known != suspects_.end() && known->second.runs == seen.runs;
    suspect& history = present[seen.thread] = unchanged ? known->second : suspect{seen.runs, now};
    // The end of a marked call counts as a run, so it need not be watched meanwhile.
    const bool unmarked = seen.task != nullptr && !seen.in_syscall;
    active = active || !unchanged || (unmarked && !history.reported);
    if (unmarked && !history.reported) judge(seen, history, now);
  }
  suspects_.swap(present);
  return active;
}

void watchdog::judge(const thread_sample& seen, suspect& history, nanos now) {
  const nanos duration = now - history.since;
  if (!history.asked) {
    // A task that passes check points is no stall, but it yields only when asked.
    if (duration < chosen_.stall_threshold / 2) return;
    history.asked = true;
    return thread_list().for_each([&](watched_thread& each) {
      if (each.self->hold().thread_id() == seen.thread)
        each.context->yield_requested.store(true, std::memory_order_relaxed);
    });
  }
  if (duration < chosen_.stall_threshold || now < next_report_) return;
  history.reported = report_stall(seen, duration);
  if (history.reported) next_report_ = now + second;
}

/// False if the task was not found.
bool watchdog::report_stall(const thread_sample& seen, nanos duration) const {
  std::string who;
  for_each_task_tree(owner_, [&](task_tree tree) {
    for (std::size_t member = 0; member < tree.size(); ++member) {
      const auto& on = tree[member].runs_on;
      if (on && on->thread == seen.thread && on->runs == seen.runs)
        who = describe_task(tree, principal_of(tree, member));
    }
  });
  if (who.empty()) return false;
  lowlevel::log(lowlevel::log_level::warning,
                fmt::format("stall: {} has held thread {} for {} ms without an await: put long work in "
                            "plait::blocking, or give it check points",
                            who, seen.thread, duration / millisecond));
  return true;
}

}  // namespace plait::detail
