#pragma once

#include <plait/runtime/clock.hpp>
#include <plait/runtime/options.hpp>
#include <plait/runtime/spawn.hpp>
#include <plait/runtime/stats.hpp>

// After the other includes, which would remove its macros.
#include <plait/runtime/detail/overloads_begin.hpp>

namespace plait {

namespace detail {
class shared_core;
struct settings;
}  // namespace detail

/// A scheduler and its threads. A process may have several. Every member may be called from any thread. In the child
/// of a `fork`, an inherited one throws `std::logic_error` on use, and its destructor does nothing.
class runtime {
  template <class... Parts>
  auto start(spawn_site site, Parts&&... parts) {
    if (shutting_down_.load(std::memory_order_relaxed)) [[unlikely]]
      refuse_outsider();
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
  /// Cancels every task, waits for them to unwind and for plain jobs and loops of plain calls to finish, and joins the
  /// threads. After 4 s without progress it logs what it waits for. It does not wait for what has been abandoned. One
  /// of its own tasks cannot wait at all: it gets an error in the log, and the threads go on.
  ~runtime();

  /// As `plait::spawn`, from any thread.
  PLAIT_WITH_ARGUMENTS(spawn, start)

  /// `spawn`, and then `get()`.
  PLAIT_WITH_ARGUMENTS(block_on, finish)

  /// Blocks until every spawned task has ended. Throws `std::logic_error` inside one of them, which would never end.
  void wait_idle() { wait_idle_within(steady_clock::duration::max()); }
  /// The same, but false if `span` passes first. It cancels nothing.
  template <class Rep, class Period>
  bool wait_idle_for(std::chrono::duration<Rep, Period> span) {
    return wait_idle_within(lowlevel::clamp_span(span));
  }

  /// Cancels every task, waits for at most `span` until they have ended, and joins the threads. False if something was
  /// still running, which it logs and abandons: what has started goes on by itself, and so must own what it uses, and
  /// what has not is dropped. A later call only waits for those.
  ///
  /// From the call on, `spawn` throws `system_error(operation_canceled)`, except in the runtime's own tasks while they
  /// are waited for. Throws `std::logic_error` inside one of those.
  template <class Rep, class Period>
  bool shutdown(std::chrono::duration<Rep, Period> span) {
    return shut_down_within(lowlevel::clamp_span(span));
  }

  int procs() const noexcept;
  /// Changes the number of processors, which then no longer follows the cgroup's quota; zero brings the default back.
  /// A processor that is removed ends at its next task switch. Throws as the constructor does.
  void set_procs(quantity procs);

  /// Counters, gauges and the histogram of scheduler wait. It takes a few nanoseconds for each task.
  runtime_stats stats() const;
  /// Every task with its name, its state and, if it waits, for how long and its chain of awaits. Like ones are grouped,
  /// the longest waits first. The tasks run on meanwhile, so one that starts, ends or wakes just then may be left out.
  std::string dump() const;

 protected:
  runtime(std::in_place_t /*resolved*/, detail::settings&& chosen);

 private:
  bool wait_idle_within(steady_clock::duration span);
  bool shut_down_within(steady_clock::duration span);
  void refuse_outsider() const;

  friend detail::scheduler& scheduler_of(runtime& owner) noexcept { return *owner.scheduler_; }

  friend detail::shared_core& core_of(runtime& owner) noexcept { return *owner.core_; }

  detail::shared_core* core_;
  detail::scheduler* scheduler_;
  std::atomic<bool> shutting_down_{false};
};

namespace detail {

/// Blocks until `main` has ended. Throws if the runtime's tasks were deadlocked.
void await_main(runtime& owner, task_record& main);

template <class... Parts>
decltype(auto) run(const options& settings, spawn_site site, Parts&&... parts) {
  runtime owner(settings);
  auto& main = make_record<task_record>(site, std::forward<Parts>(parts)...);
  join_handle<typename std::remove_reference_t<decltype(main)>::value_type> outcome(main);
  launch(scheduler_of(owner), main);
  await_main(owner, main);
  return outcome.get();
}

template <class T>
concept not_options = !std::same_as<std::remove_cvref_t<T>, options>;

template <class First, class... Parts>
decltype(auto) run_from(spawn_site site, First&& first, Parts&&... parts) {
  if constexpr (not_options<First>) {
    return detail::run({}, site, std::forward<First>(first), std::forward<Parts>(parts)...);
  } else {
    return detail::run(first, site, std::forward<Parts>(parts)...);
  }
}

}  // namespace detail

/// Runs a task or a callable on a runtime that lasts as long as the call, and returns its result. If every task waits
/// and nothing can wake one, it logs the dump, cancels them, and throws `system_error(resource_deadlock_would_occur)`.
template <lowlevel::work W>
decltype(auto) run(W&& what, spawn_site site = PLAIT_HERE) {
  return detail::run({}, site, std::forward<W>(what));
}

/// The same with arguments or options: `run(f, args...)`, `run(settings, work)` and `run(settings, f, args...)`.
PLAIT_WITH_MORE_ARGUMENTS(run, detail::run_from, detail::not_options auto&&)
PLAIT_WITH_MORE_ARGUMENTS(run, detail::run_from, const options&)

// With more than 8 arguments after the first, the spawn site is not known.
template <class... Parts>
  requires(sizeof...(Parts) > 8)
decltype(auto) run(const options& settings, Parts&&... parts) {
  return detail::run(settings, detail::unknown_site, std::forward<Parts>(parts)...);
}

template <detail::not_options F, class... Args>
  requires(sizeof...(Args) > 8)
decltype(auto) run(F&& f, Args&&... args) {
  return detail::run({}, detail::unknown_site, std::forward<F>(f), std::forward<Args>(args)...);
}

}  // namespace plait

#include <plait/runtime/detail/overloads_end.hpp>
