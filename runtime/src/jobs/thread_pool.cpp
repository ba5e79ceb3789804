#include <plait/runtime/log.hpp>
#include <plait/runtime/lowlevel/holdup.hpp>
#include <plait/runtime/thread_pool.hpp>

#include "config/sizing.hpp"
#include "jobs/pool_core.hpp"
#include "scheduler/worker.hpp"
#include "task/timed_wait.hpp"
#include "task/upcalls.hpp"

#include <string>

namespace plait {
namespace {

using detail::pool_core;
using detail::pool_stage;
using goal = detail::pool_watcher::goal;

class [[nodiscard]] watch_operation : public lowlevel::operation<watch_operation, detail::pool_watcher> {
 public:
  static constexpr wait_reason reason = wait_reason::join;

  watch_operation(pool_core& pool, goal end) noexcept : pool_(&pool) { wanted = end; }

  bool attempt() noexcept { return pool_->watch(*this, false); }
  bool enlist() noexcept { return !pool_->watch(*this, true); }
  void delist() noexcept { pool_->delist(*this); }
  static void take() noexcept {}

 private:
  pool_core* pool_;
};

watch_operation watch_from_outside(pool_core& pool, goal wanted) {
  if (pool.is_inherited()) detail::throw_inherited();
  if (pool.is_caller_inside())
    lowlevel::throw_misuse("a job cannot wait for its own thread_pool, since it would wait for itself");
  return {pool, wanted};
}

/// Waits for the jobs, and reports them if their number stops falling.
void await_finish(pool_core& pool) {
  constexpr int looks = 8;
  constexpr auto interval = steady_clock::duration(lowlevel::holdup_patience) / looks;
  std::size_t fewest = SIZE_MAX;
  for (int idle_looks = 0; idle_looks < looks;) {
    if (detail::wait_blocking_until(watch_operation(pool, goal::finished), lowlevel::deadline_after(interval))) return;
    const pool_core::counts now = pool.read();
    idle_looks = now.queued + now.running < fewest ? 0 : idle_looks + 1;
    fewest = std::min(fewest, now.queued + now.running);
  }
  lowlevel::report_holdup(pool.listing.runtime_serial, "a thread_pool's destructor is still waiting for its jobs");
  lowlevel::wait_blocking(watch_operation(pool, goal::finished));
}

[[noreturn]] void throw_bad_option(const std::string& what) {
  throw std::system_error(std::make_error_code(std::errc::invalid_argument), "a thread_pool's " + what);
}

std::size_t checked_concurrency(std::int64_t given) {
  if (given < 1 || std::cmp_greater(given, detail::slot_set::most))
    throw_bad_option("concurrency must be from 1 to 65,536, and is " + std::to_string(given));
  return static_cast<std::size_t>(given);
}

std::size_t checked_limit(std::int64_t given) {
  if (given < 0) throw_bad_option("queue_limit must not be negative, and is " + std::to_string(given));
  return given == 0 ? pool_core::no_limit : static_cast<std::size_t>(given);
}

/// With a processor for each slot, jobs that block need no hand-off, and the kernel shares the CPUs among the rest.
std::size_t procs_for_slots(std::size_t concurrency) noexcept {
  return std::min<std::size_t>(concurrency, detail::tuning::max_procs);
}

pool_core* create_core(detail::scheduler& target, std::size_t concurrency, std::size_t queue_limit) {
  auto* core = new pool_core(target, concurrency, queue_limit);
  list_pool(*core, target);
  return core;
}

}  // namespace

thread_pool::thread_pool(const pool_options& settings) {
  const std::size_t slots =
      checked_concurrency(settings.concurrency ? *settings.concurrency : quantity(detail::default_procs()));
  const std::size_t limit = checked_limit(settings.queue_limit);
  own_runtime_ = std::make_unique<runtime>(options{.procs = procs_for_slots(slots), .thread_name = "plait-pool"});
  core_ = create_core(scheduler_of(*own_runtime_), slots, limit);
}

thread_pool::thread_pool(detail::scheduler& target, const pool_options& settings)
    : core_(create_core(target, checked_concurrency(settings.concurrency.value_or(target.pool().procs())),
                        checked_limit(settings.queue_limit))) {}

[[gnu::noinline]] thread_pool thread_pool::on_this_runtime(const pool_options& settings) {
  if (detail::current.self == nullptr)
    lowlevel::throw_misuse("thread_pool::on_this_runtime was called outside a task: pass the pool a runtime");
  return {detail::current.self->shared(), settings};
}

thread_pool::~thread_pool() {
  if (core_->is_inherited()) return;
  core_->advance_to(pool_stage::draining);
  if (core_->is_caller_inside()) {
    lowlevel::log(lowlevel::log_level::error,
                  "a thread_pool was destroyed by one of its own jobs, so it is left running");
    std::ignore = own_runtime_.release();
    return;
  }
  await_finish(*core_);
  // Abandoned jobs still use the core, and the list of pools keeps it.
  if (core_->read().stage == pool_stage::abandoned) return;
  unlist_pool(*core_);
  core_->advance_to(pool_stage::closed);  // which waits for whoever has just launched a runner
  delete core_;
}

std::size_t thread_pool::slot() {
  const detail::job_entry* job = detail::running_job();
  if (job == nullptr) lowlevel::throw_misuse("thread_pool::slot was called outside a job of a pool");
  return job->slot;
}

bool thread_pool::in_job() const noexcept { return core_->is_caller_inside(); }

void thread_pool::wait() { lowlevel::wait_blocking(watch_from_outside(*core_, goal::quiet)); }

bool thread_pool::wait_until(steady_clock::time_point deadline) {
  return detail::wait_blocking_until(watch_from_outside(*core_, goal::empty), deadline);
}

task<> thread_pool::idle() { co_await watch_from_outside(*core_, goal::empty); }

void thread_pool::pause() noexcept { core_->set_paused(true); }
void thread_pool::resume() noexcept { core_->set_paused(false); }
bool thread_pool::paused() const noexcept { return core_->read().paused; }
std::size_t thread_pool::purge() noexcept { return core_->purge(); }

void thread_pool::resize(quantity concurrency) {
  if (core_->is_inherited()) detail::throw_inherited();
  const std::size_t slots = checked_concurrency(concurrency);
  core_->resize(slots);
  if (own_runtime_) own_runtime_->set_procs(procs_for_slots(slots));
}

std::size_t thread_pool::queued() const noexcept { return core_->read().queued; }
std::size_t thread_pool::running() const noexcept { return core_->read().running; }
std::size_t thread_pool::concurrency() const noexcept { return core_->read().concurrency; }

}  // namespace plait
