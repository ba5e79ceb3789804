#pragma once

#include <plait/runtime/detail/job.hpp>
#include <plait/runtime/parallel.hpp>
#include <plait/runtime/runtime.hpp>

#include <memory>
#include <optional>

// After the other includes, which would remove its macros.
#include <plait/runtime/detail/overloads_begin.hpp>

namespace plait {

/// Goes before the callable in `submit`, `try_submit` and `run`. Higher starts first, and a job without one has 0.
struct priority {
  int value = 0;
};

/// A value out of range makes the pool's constructor throw `std::system_error(invalid_argument)`.
struct pool_options {
  /// Jobs that have started and not ended, from 1 to 65,536. By default, the runtime's number of processors.
  std::optional<quantity> concurrency{};  // NOLINT(*-redundant-member-init): see `options::thread_name`
  /// Jobs that wait to start. Zero means no limit.
  quantity queue_limit = 0;
};

/// A queue of jobs, of which at most `concurrency` have started and not ended, whether they compute, block, await or
/// are preempted. They start in order. Every member may be called from any thread, and from the pool's own jobs.
///
/// A job that waits for an unstarted job of its pool, or for a nested `parallel_for`, runs it at once and lends it its
/// slot, so that the pool does not deadlock.
class thread_pool {
  template <class... Parts>
  auto make(spawn_site site, Parts&&... parts) {
    return detail::make_job(*core_, 0, site, std::forward<Parts>(parts)...);
  }
  template <class Priority, class... Parts>
    requires std::same_as<std::remove_cvref_t<Priority>, priority>
  auto make(spawn_site site, Priority&& rank, Parts&&... parts) {  // NOLINT(*-missing-std-forward)
    return detail::make_job(*core_, rank.value, site, std::forward<Parts>(parts)...);
  }

  template <class... Parts>
  auto submit_at(spawn_site site, Parts&&... parts) {
    auto made = make(site, std::forward<Parts>(parts)...);
    detail::submit_job(made.job);
    return std::move(made.handle);
  }

  template <class... Parts>
  auto try_submit_at(spawn_site site, Parts&&... parts) {
    using outcome = result<decltype(make(site, std::forward<Parts>(parts)...).handle)>;
    detail::queue_place place(*core_);
    if (place.error()) return outcome(place.error());
    auto made = make(site, std::forward<Parts>(parts)...);
    if (const std::error_code refusal = place.fill(made.job)) return outcome(refusal);
    return outcome(std::move(made.handle));
  }

  template <class... Parts>
  auto run_at(spawn_site site, Parts&&... parts) {
    return detail::submit_and_join(make(site, std::forward<Parts>(parts)...));
  }

 public:
  /// On a runtime of its own, which has a processor for each slot. By default it has as many as a runtime would.
  thread_pool() : thread_pool(pool_options{}) {}
  explicit thread_pool(quantity concurrency) : thread_pool(pool_options{.concurrency = concurrency}) {}
  explicit thread_pool(const pool_options& settings);
  /// On `shared`, beside its tasks and other pools. Once that has shut down, the pool takes no more jobs.
  explicit thread_pool(runtime& shared, const pool_options& settings = {})
      : thread_pool(scheduler_of(shared), settings) {}
  /// On the runtime of the calling task. Throws `std::logic_error` outside one.
  static thread_pool on_this_runtime(const pool_options& settings = {});
  thread_pool(const thread_pool&) = delete;
  thread_pool& operator=(const thread_pool&) = delete;
  /// Resumes a paused pool, and waits for every job, but for those that `runtime::shutdown` has abandoned. One of its
  /// own jobs cannot wait for that: it gets an error in the log, and the pool goes on.
  ~thread_pool();

  /// `submit([priority,] callable, args...)` or `submit([priority,] task)`: queues a job, which owns the callable and
  /// copies of the arguments, and returns its `join_handle`. A job that returns a task keeps its slot until that ends.
  /// Blocks while the queue is full, unless the caller is a job of this pool. Throws
  /// `std::system_error(operation_canceled)` once the runtime has shut down.
  PLAIT_WITH_ARGUMENTS(submit, submit_at)

  /// The same as a `result`, without blocking. If the queue is full, the error is `resource_unavailable_try_again`, and
  /// nothing has been moved from.
  PLAIT_WITH_ARGUMENTS(try_submit, try_submit_at)

  /// The same as a task, which waits for room and then for the job's result.
  /// Cancelled: a job that has not started never does; one that has is cancelled and waited for.
  PLAIT_WITH_ARGUMENTS(run, run_at)

  /// Calls `body(i)` for each `i` from `first` up to `last`, in up to `concurrency` jobs, and blocks until they have
  /// ended. After the first exception, which is rethrown, the remaining chunks are skipped. Throws
  /// `std::system_error(operation_canceled)` if `purge` drops all of its jobs.
  template <std::integral First, std::integral Last, class Body>
  void parallel_for(First first, Last last, Body&& body, spawn_site site = PLAIT_HERE) {  // NOLINT(*-std-forward)
    const detail::index_range indices(first, last);
    static_assert(!detail::awaitable<decltype(body(indices.at(0)))>,
                  "a pool's parallel_for takes a plain function: for a coroutine, await plait::parallel_for");
    auto run_chunk = [&body, indices](std::size_t from, std::size_t to) {
      for (auto i = indices.at(from), end = indices.at(to); i != end; ++i) body(decltype(i){i});
    };
    const auto call = [](void* callable, std::size_t from, std::size_t to) {
      (*static_cast<decltype(run_chunk)*>(callable))(from, to);
    };
    detail::run_pool_loop(*core_, indices.count, {&run_chunk, call}, site);
  }

  /// The calling job's index: below its pool's `concurrency` when it started, and different from that of every other
  /// running job. Throws `std::logic_error` outside a job.
  static std::size_t slot();
  /// Whether the caller is a job of this pool.
  bool in_job() const noexcept;

  /// Blocks until every job has ended; while the pool is paused, until the running ones have. This and the next two
  /// throw `std::logic_error` in a job of this pool, which would wait for itself.
  void wait();
  /// Blocks until every job has ended, or for `duration`. True if they have.
  template <class Rep, class Period>
  bool wait_for(std::chrono::duration<Rep, Period> duration) {
    return wait_until(lowlevel::deadline_after(duration));
  }
  /// For a task: waits until every job has ended. Cancelled: they go on.
  task<> idle() PLAIT_LIFETIMEBOUND;

  /// No job starts between these, unless a running one waits for it.
  void pause() noexcept;
  void resume() noexcept;
  bool paused() const noexcept;
  /// Drops the jobs that have not started, and returns their number. Their handles say `dropped()`.
  std::size_t purge() noexcept;
  /// Running jobs keep their slots, and none starts until fewer than `concurrency` run. Throws as the constructor does.
  void resize(quantity concurrency);

  std::size_t queued() const noexcept;
  /// A job that runs in a lent slot is not counted.
  std::size_t running() const noexcept;
  std::size_t concurrency() const noexcept;

 private:
  thread_pool(detail::scheduler& target, const pool_options& settings);
  bool wait_until(steady_clock::time_point deadline);

  std::unique_ptr<runtime> own_runtime_;
  detail::pool_core* core_ = nullptr;
};

}  // namespace plait

#include <plait/runtime/detail/overloads_end.hpp>
