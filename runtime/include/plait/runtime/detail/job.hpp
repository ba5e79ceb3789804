// A job of a `thread_pool` is a root task whose record ends with its pool's entry for it.
#pragma once

#include <plait/runtime/lowlevel/list.hpp>
#include <plait/runtime/spawn.hpp>

namespace plait::detail {

class pool_core;

/// The links are those of the queue until the job starts, and then those of the jobs that share its slot.
struct alignas(task_record) job_entry : lowlevel::list_links {
  task_record* task = nullptr;
  pool_core* pool = nullptr;
  job_entry* wanted_by = nullptr;  // a job that waits for this one, and whose slot is lent to another
  int priority = 0;
  std::uint16_t slot = 0;
  std::uint8_t generation = 0;  // of the process that submitted it
  bool shares_slot = false;     // it has lent its slot, or borrowed it
};

extern const job_hooks pool_hooks;

template <class Call>
struct job_record : Call {
  using Call::Call;
  job_entry entry;  // last, so that `entry_of` can find it from the record's size
  PLAIT_OWN_TO_EACH_COPY static const task_kind this_kind;
};

template <class Call>
const task_kind job_record<Call>::this_kind{
    &Call::start, std::is_trivially_destructible_v<typename Call::call_type> ? nullptr : &Call::retire, Call::destroyer,
    sizeof(job_record), &pool_hooks};

/// Owns a job that its pool has not accepted yet, and drops it unless that happens.
class new_job {
 public:
  new_job(pool_core& pool, task_record& task, int priority) noexcept;
  new_job(new_job&& other) noexcept : entry_(std::exchange(other.entry_, nullptr)) {}
  new_job& operator=(new_job&&) = delete;
  ~new_job() {
    if (entry_ != nullptr) discard();
  }

  job_entry& entry() const noexcept { return *entry_; }
  job_entry& release() noexcept { return *std::exchange(entry_, nullptr); }

 private:
  void discard() noexcept;

  job_entry* entry_;
};

template <class T>
struct job_and_handle {
  join_handle<T> handle;
  new_job job;
};

template <class W, class... Args>
auto make_job(pool_core& pool, int priority, spawn_site site, W&& what, Args&&... args) {
  if constexpr (awaitable<W>) {
    static_assert(sizeof...(Args) == 0, "a task has its arguments already: write submit(f(x)) or submit(f, x)");
    // Inside a callable, it is destroyed with that if the job is dropped.
    return make_job(pool, priority, site,
                    [body = as_task(std::forward<W>(what))]() mutable { return std::move(body); });
  } else {
    static_assert(std::invocable<std::decay_t<W>, std::decay_t<Args>...>,
                  "a pool copies a job's arguments and passes them as rvalues: use std::ref for a reference parameter");
    using record = job_record<call_record<task_record, std::decay_t<W>, std::decay_t<Args>...>>;
    using value = typename record::value_type;
    static_assert(sizeof(record) <= largest_block);
    auto& made = create_record<record>(site, std::forward<W>(what), std::forward<Args>(args)...);
    return job_and_handle<value>{join_handle<value>(made), new_job(pool, made, priority)};
  }
}

/// Each puts the job in its pool's queue once that has room. They throw if the pool takes no more jobs.
void submit_job(new_job& job);
task<> await_submission(new_job job);

/// A place in a pool's queue, taken before the job is made so that a refusal leaves its arguments alone.
class queue_place {
 public:
  explicit queue_place(pool_core& pool) noexcept;
  queue_place(const queue_place&) = delete;
  queue_place& operator=(const queue_place&) = delete;
  ~queue_place();

  /// Why there is no place.
  std::error_code error() const noexcept { return error_; }
  /// Returns why the pool has refused the job after all.
  std::error_code fill(new_job& job);

 private:
  pool_core* pool_;  // null once the place is used, or if there is none
  std::error_code error_;
};

template <class T>
task<T> submit_and_join(job_and_handle<T> made) {
  co_await await_submission(std::move(made.job));
  co_return co_await std::move(made.handle).into_task();
}

/// A reference to a callable that takes the first offset of a chunk and the one after its last.
struct chunk_body {
  void* callable;
  void (*call)(void*, std::size_t, std::size_t);
};

void run_pool_loop(pool_core& pool, std::size_t count, chunk_body body, spawn_site site);

}  // namespace plait::detail
