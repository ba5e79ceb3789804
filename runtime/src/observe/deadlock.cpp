#include "observe/deadlock.hpp"

#include <plait/runtime/runtime.hpp>

#include "block_pool.hpp"
#include "observe/census.hpp"
#include "scheduler.hpp"
#include "sizing.hpp"
#include "tasks.hpp"
#include "timer_signal.hpp"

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

bool program_handles_signals() noexcept {
  constexpr std::array faults{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};  // only running code has them
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
      continue;
    const bool ours = lookout::handles(number) || (number == SIGURG && timer_signal_is_unshared());
    if (!ours && std::ranges::find(faults, number) == faults.end()) return true;
  }
  return false;
}

std::uint32_t task_switches(const scheduler& owner) noexcept {
  std::uint32_t total = 0;
  for (const processor* each : owner.processors()) total += each->tick.load();
  return total;
}

}  // namespace

void await_main(scheduler& owner, task_record& main) { owner.watch.deadlock.await_main(main); }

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
  return std::ranges::any_of(owner_.processors(),
                             [](const auto* each) { return each->timers.next_deadline() != never; });
}

void deadlock_watch::suspect() noexcept {
  if (armed_ && !has_timers()) owner_.crew.tidy_up(250 * millisecond);
}

bool deadlock_watch::is_at_rest() const noexcept {
  const handoff& hands = owner_.hands;
  return hands.idle() >= owner_.procs() && hands.sleepers() + hands.spares() == owner_.crew.threads();
}

bool deadlock_watch::is_deadlocked() const {
  // Whatever could wake a task is ruled out before the tasks are looked at, so one that has just done so is noticed by
  // its work. A worker must take a processor to run that task, which counts as a switch.
  const std::uint32_t switches = task_switches(owner_);
  constexpr int monitor_steward_and_caller = 3;
  if (!is_at_rest() || has_timers()) return false;
  if (lowlevel::poller* sockets = owner_.room.poller(); sockets != nullptr && sockets->has_waiters()) return false;
  // A thread of the program's that was starting a trace must not be taken for the writer, which it has counted since.
  const observer_count::reading observing = observer_threads.read();
  if (threads_of_process() != owner_.crew.threads() + monitor_steward_and_caller + observing.count) return false;
  if (observer_threads.read() != observing) return false;
  if (program_handles_signals()) return false;

  const auto undisturbed = exclude_census();
  const runtime_stats tasks = read_stats(owner_, true);
  // A sleep without end has no timer, and is meant.
  if (tasks.active_tasks != 0 || tasks.waiting_tasks[static_cast<std::size_t>(wait_reason::timer)] != 0) return false;
  full_fence();
  return is_at_rest() && task_switches(owner_) == switches;
}

void deadlock_watch::check() noexcept {
  if (!armed_) return;
  try {
    bool again = false;
    {
      const std::scoped_lock guard(mutex_);
      if (!is_deadlocked()) return;
      // Once the main task has ended, the caller is on its way to cancel the rest.
      if (!found_ && (main_ == nullptr || (main_->status().load() & status::done) != 0)) return;
      again = std::exchange(found_, true);
    }
    if (!again) {
      log_dump(owner_, lowlevel::log_level::error, "deadlock: every task waits, and nothing can wake one");
      const auto undisturbed = exclude_census();
      for_each_root_task(owner_.id(), cancel, [&](task_record& task) { release_on_worker(owner_, task); });
      return suspect();  // that may have woken none
    }
    // Those that are still stuck are behind a shield.
    for_each_family(owner_, [](task_family family) {
      for (const task_sighting& each : family) cancel_through_shield(*each.record);
    });
  } catch (const std::exception&) {  // short of memory or descriptors
    suspect();
  }
}

}  // namespace plait::detail
