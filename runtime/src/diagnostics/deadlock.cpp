#include "diagnostics/deadlock.hpp"

#include <plait/runtime/runtime.hpp>

#include "diagnostics/snapshot.hpp"
#include "diagnostics/stats.hpp"
#include "diagnostics/watchdog.hpp"
#include "os/kernel_file.hpp"
#include "scheduler/timer_signal.hpp"
#include "task/task_walk.hpp"
#include "task/tasks.hpp"

#include <charconv>
#include <csignal>

namespace plait::detail {
namespace {

/// Leaves the outcome in the record.
class ending_operation : public lowlevel::operation<ending_operation, join_waiter> {
 public:
  explicit ending_operation(task_record& task) noexcept { task_ = &task; }
  static void take() noexcept {}
};

/// Zero if /proc cannot say.
int threads_of_process() {
  constexpr std::string_view key = "\nThreads:\t";
  const std::string status = read_kernel_file("/proc/self/status");
  int count = 0;
  if (const std::size_t at = status.find(key); at != std::string::npos)
    std::from_chars(status.data() + at + key.size(), status.data() + status.size(), count);
  return count;
}

struct worker_count {
  int attached = 0;  // neither starting nor ending
  int between_tasks = 0;
};

worker_count count_workers(const scheduler& owner) noexcept {
  worker_count counted;
  thread_list().for_each([&](const watched_thread& each) {
    if (&each.self->shared() != &owner) return;
    ++counted.attached;
    counted.between_tasks += each.self->hold().is_between_tasks() ? 1 : 0;
  });
  return counted;
}

bool program_handles_signals() noexcept {
  constexpr std::array faults{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};  // only running code has them
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
      continue;
    const bool ours = watchdog::handles(number) || (number == timer_signal && timer_signal_handler.is_installed() &&
                                                    !timer_signal_handler.displaced_a_handler());
    if (!ours && std::ranges::find(faults, number) == faults.end()) return true;
  }
  return false;
}

}  // namespace

void deadlock_watch::await_main(task_record& main) {
  {
    const std::scoped_lock guard(mutex_);
    main_ = &main;
  }
  armed_ = true;
  suspect();  // the monitor may have fallen asleep since the task was spawned
  lowlevel::wait_blocking(ending_operation(main));
  const std::scoped_lock guard(mutex_);
  main_ = nullptr;
  armed_ = found_;  // the other tasks may need more help to unwind
  if (found_) {
    throw_error(std::make_error_code(std::errc::resource_deadlock_would_occur),
                "plait::run: deadlock: every task was waiting, and nothing could wake one");
  }
}

bool deadlock_watch::has_timers() const noexcept {
  return std::ranges::any_of(owner_.pool().processors(),
                             [](auto* each) { return each->timers().next_deadline() != never; });
}

void deadlock_watch::suspect() noexcept {
  if (armed_ && !has_timers()) upkeep_.request(250 * millisecond);
}

bool deadlock_watch::is_idle() const noexcept {
  const processor_pool& pool = owner_.pool();
  return pool.idle() >= pool.procs() && count_workers(owner_).between_tasks == pool.threads().threads();
}

bool deadlock_watch::is_deadlocked(int service_threads) const {
  // Whatever could wake a task is ruled out before the tasks are looked at, so one that has just done so is noticed by
  // its work. A worker must take a processor to run that task, which counts as a switch.
  const std::uint32_t switches = owner_.pool().total_switches();
  const int other_threads = service_threads + 1;  // the caller of `run`
  if (!is_idle() || has_timers()) return false;
  if (lowlevel::poller* sockets = owner_.events().poller(); sockets != nullptr && sockets->has_waiters()) return false;
  // A thread of the program's that was starting a trace must not be taken for the writer, which it has counted since.
  const observer_count::reading observing = observer_threads.read();
  if (threads_of_process() != owner_.pool().threads().threads() + other_threads + observing.count) return false;
  if (observer_threads.read() != observing) return false;
  if (program_handles_signals()) return false;

  const auto undisturbed = exclude_snapshots();
  const runtime_stats tasks = read_stats(owner_, true);
  // A sleep without end has no timer, and is meant.
  if (tasks.active_tasks != 0 || tasks.waiting_tasks[static_cast<std::size_t>(wait_reason::timer)] != 0) return false;
  full_fence();
  return is_idle() && owner_.pool().total_switches() == switches;
}

void deadlock_watch::check(int service_threads) noexcept {
  if (!armed_) return;
  // A thread that is starting may be in a hook, and nothing tells us when it has become a spare.
  if (count_workers(owner_).attached < owner_.pool().threads().threads()) return suspect();
  try {
    bool again = false;
    {
      const std::scoped_lock guard(mutex_);
      if (!is_deadlocked(service_threads)) return;
      // Once the main task has ended, the caller is on its way to cancel the rest.
      if (!found_ && (main_ == nullptr || (main_->status().load() & status::done) != 0)) return;
      again = std::exchange(found_, true);
    }
    if (!again) {
      log_dump(owner_, lowlevel::log_level::error, "deadlock: every task waits, and nothing can wake one");
      const auto undisturbed = exclude_snapshots();
      for_each_root_task(owner_.id(), cancel, [&](task_record& task) { release_on_worker(owner_, task); });
      return suspect();  // that may have woken none
    }
    // Those that are still stuck are behind a shield.
    for_each_task_tree(owner_, [](task_tree tree) {
      for (const task_sample& each : tree) cancel_through_shield(*each.record);
    });
  } catch (const std::exception&) {  // short of memory or descriptors
    suspect();
  }
}

}  // namespace plait::detail
