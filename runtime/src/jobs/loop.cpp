// A pool's `parallel_for`: a job for each slot, all of which take chunks from one counter. A caller that is a job of
// the pool takes chunks too. Once none is left, the jobs that have not started are withdrawn.
#include <plait/runtime/log.hpp>

#include "jobs/submitting.hpp"

#include <algorithm>

namespace plait::detail {
namespace {

class shared_loop {
 public:
  shared_loop(std::size_t count, std::size_t jobs, chunk_body body) noexcept
      : count_(count), share_(4 * jobs), least_chunk_(std::max<std::size_t>(count / (16 * share_), 1)), body_(body) {}

  void take_chunks() noexcept {
    try {
      for (std::size_t first = next_.load(std::memory_order_relaxed); first < count_;) {
        // Large chunks come first, and small ones even out the end.
        const std::size_t left = count_ - first;
        const std::size_t last = first + std::min(std::max(left / share_, least_chunk_), left);
        if (!next_.compare_exchange_weak(first, last, std::memory_order_relaxed)) continue;
        body_.call(body_.callable, first, last);
        first = next_.load(std::memory_order_relaxed);
      }
    } catch (...) {
      next_.store(count_, std::memory_order_relaxed);
      if (failed_.exchange(true, std::memory_order_relaxed))
        return lowlevel::log_current_exception("another index of parallel_for had failed first");
      error_ = std::current_exception();
    }
  }

  bool has_chunks() const noexcept { return next_.load(std::memory_order_relaxed) < count_; }

  /// Once every job has ended.
  void check_outcome() const {
    if (error_) std::rethrow_exception(error_);
    if (has_chunks())
      throw_error(std::make_error_code(std::errc::operation_canceled),
                  "parallel_for: its jobs were dropped from their thread_pool before they started");
  }

 private:
  const std::size_t count_;
  const std::size_t share_;
  const std::size_t least_chunk_;
  const chunk_body body_;
  std::exception_ptr error_;
  std::atomic<bool> failed_{false};
  alignas(cache_line) std::atomic<std::size_t> next_{0};
};

struct loop_job {
  join_handle<> handle;
  task_record* task;
};

}  // namespace

void run_pool_loop(pool_core& pool, std::size_t count, chunk_body body, spawn_site site) {
  if (count == 0) return;
  const std::size_t width = std::min(count, pool.read().concurrency);
  const bool takes_part = pool.is_caller_inside();
  shared_loop loop(count, width, body);

  std::vector<loop_job> jobs;
  try {
    const std::size_t wanted = takes_part ? width - 1 : width;
    jobs.reserve(wanted);
    while (jobs.size() < wanted && loop.has_chunks()) {
      auto made = make_job(pool, 0, site, [&loop] { loop.take_chunks(); });
      task_record* const task = made.job.entry().task;
      submit_job_now(made.job);
      jobs.push_back({std::move(made.handle), task});
    }
  } catch (...) {
    if (jobs.empty() && !takes_part) throw;  // otherwise fewer jobs do all of it
  }

  if (takes_part) loop.take_chunks();
  for (const auto& [handle, task] : jobs) {
    if (!loop.has_chunks()) {
      pool_hooks.withdraw(*task);
      // It is in its last chunk, which is small, and sleeping would take longer.
      for (const nanos end = monotonic_now() + tuning::spin_limit; !handle.done() && monotonic_now() < end;)
        yield_cpu();
    }
    handle.wait_for(steady_clock::duration::max());
  }
  loop.check_outcome();
}

}  // namespace plait::detail
