#pragma once

#include <plait/runtime/options.hpp>
#include <plait/runtime/spawn.hpp>
#include <plait/runtime/stats.hpp>

namespace plait {

namespace detail {
struct settings;
}

/// A scheduler and its threads. A process may have several. Every member may be called from any thread.
class runtime {
  template <class... Parts>
  auto start(spawn_site site, Parts&&... parts) {
    return detail::spawn_on(*scheduler_, site, std::forward<Parts>(parts)...);
  }
  template <class... Parts>
  decltype(auto) finish(spawn_site site, Parts&&... parts) {
    return start(site, std::forward<Parts>(parts)...).get();
  }

 public:
  runtime() : runtime(options{}) {}
  /// So that `runtime rt({})` is not taken for a copy.
  explicit runtime(std::initializer_list<std::monostate> /*empty*/) : runtime() {}
  /// Throws `std::system_error` for a bad option or setting, or if the system refuses the first threads.
  explicit runtime(const options& settings);
  runtime(const runtime&) = delete;
  runtime& operator=(const runtime&) = delete;
  /// Cancels every task, waits for them to unwind and for plain jobs to run, and joins the threads. One of its
  /// own tasks cannot wait for that: it gets an error in the log, and the threads go on.
  ~runtime();

  /// As `plait::spawn`, from any thread.
  PLAIT_WITH_ARGUMENTS(spawn, start)

  /// `spawn`, and then `get()`.
  PLAIT_WITH_ARGUMENTS(block_on, finish)

  /// Blocks until every spawned task has ended. Throws `std::logic_error` inside one of them, which would never end.
  void wait_idle();

  int procs() const noexcept;
  /// Changes the number of processors, which then no longer follows the cgroup's quota; zero brings the default back.
  /// A processor that is removed ends at its next task switch. Throws as the constructor does.
  void set_procs(quantity procs);

  /// Counters, gauges and the histogram of scheduler wait. It takes a few nanoseconds for each task.
  runtime_stats stats() const;
  /// Every task with its name, its state and, if it waits, its chain of awaits. Like ones are grouped. The tasks run on
  /// meanwhile, so one that starts, ends or wakes just then may be left out.
  std::string dump() const;

 protected:
  runtime(std::in_place_t /*resolved*/, detail::settings&& chosen);

 private:
  friend detail::scheduler& scheduler_of(runtime& owner) noexcept { return *owner.scheduler_; }

  detail::scheduler* scheduler_;
};

namespace detail {

/// Blocks until `main` has ended. Throws if the runtime's tasks were deadlocked.
void await_main(scheduler& owner, task_record& main);

template <class... Parts>
decltype(auto) run(const options& settings, spawn_site site, Parts&&... parts) {
  runtime owner(settings);
  auto& main = make_record<task_record>(site, std::forward<Parts>(parts)...);
  launch(scheduler_of(owner), main);
  join_handle<typename std::remove_reference_t<decltype(main)>::value_type> outcome(main);
  await_main(scheduler_of(owner), main);
  return outcome.get();
}

template <class T>
concept not_options = !std::same_as<std::remove_cvref_t<T>, options>;

}  // namespace detail

/// Runs a task or a callable on a runtime that lasts as long as the call, and gives its result. If every task waits
/// and nothing can wake one, it logs the dump, cancels them, and throws `system_error(resource_deadlock_would_occur)`.
template <lowlevel::work W>
decltype(auto) run(const options& settings, W&& what, spawn_site site = PLAIT_HERE) {
  return detail::run(settings, site, std::forward<W>(what));
}

template <lowlevel::work W>
decltype(auto) run(W&& what, spawn_site site = PLAIT_HERE) {
  return detail::run({}, site, std::forward<W>(what));
}

/// The same for a callable with arguments.
template <class F, class Arg, class... Args>
decltype(auto) run(const options& settings, F&& f, Arg&& arg, Args&&... args) {
  return detail::run(settings, PLAIT_HERE, std::forward<F>(f), std::forward<Arg>(arg), std::forward<Args>(args)...);
}

template <detail::not_options F, class Arg, class... Args>
decltype(auto) run(F&& f, Arg&& arg, Args&&... args) {
  return detail::run({}, PLAIT_HERE, std::forward<F>(f), std::forward<Arg>(arg), std::forward<Args>(args)...);
}

}  // namespace plait
