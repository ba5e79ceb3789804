// The ways into a pool's queue: from a thread, from a task, and with a reservation.
#include "jobs/submitting.hpp"

#include "task/upcalls.hpp"

namespace plait::detail {
namespace {

class [[nodiscard]] submit_operation : public lowlevel::operation<submit_operation, job_submitter> {
 public:
  static constexpr wait_reason reason = wait_reason::channel;

  submit_operation(new_job& offered, bool may_exceed_limit)
      : pool_(offered.entry().pool), may_exceed_limit_(may_exceed_limit || pool_->is_caller_inside()) {
    if (pool_->is_inherited()) throw_inherited();
    job = &offered;
    level = job_queue::make_level(offered.entry().priority);
  }

  bool attempt() noexcept { return pool_->offer(*this, may_exceed_limit_, false); }
  bool enlist() noexcept {
    if (!pool_->offer(*this, may_exceed_limit_, true)) return true;
    mark(state::completed);
    return false;
  }
  void delist() noexcept { pool_->delist(*this); }
  void take() const {
    if (refused)
      throw_error(std::make_error_code(std::errc::operation_canceled),
                  "this thread_pool takes no more jobs, because its runtime has shut down");
  }

 private:
  pool_core* pool_;
  bool may_exceed_limit_;
};

bool try_post(new_job& job) noexcept {
  job_entry& entry = job.entry();
  if (entry.priority != 0 || !entry.pool->try_post(entry)) return false;
  job.release();
  return true;
}

}  // namespace

void submit_job(new_job& job) {
  if (!try_post(job)) lowlevel::wait_blocking(submit_operation(job, false));
}

void submit_job_now(new_job& job) {
  if (!try_post(job)) lowlevel::wait_blocking(submit_operation(job, true));
}

task<> await_submission(new_job job) { co_await submit_operation(job, false); }

queue_place::queue_place(pool_core& pool) noexcept : pool_(&pool), error_(pool.reserve()) {
  if (error_) pool_ = nullptr;
}

queue_place::~queue_place() {
  if (pool_ != nullptr) pool_->end_reservation(nullptr);
}

std::error_code queue_place::fill(new_job& job) {
  job_submitter who;
  who.job = &job;
  who.level = job_queue::make_level(job.entry().priority);
  std::exchange(pool_, nullptr)->end_reservation(&who);
  return who.refused ? std::make_error_code(std::errc::operation_canceled) : std::error_code();
}

}  // namespace plait::detail
