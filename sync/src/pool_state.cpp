#include <plait/runtime/cancel_on.hpp>
#include <plait/runtime/select.hpp>
#include <plait/runtime/spawn.hpp>
#include <plait/runtime/timeout.hpp>
#include <plait/sync/detail/pool_state.hpp>

#include "arguments.hpp"

namespace plait::sync_detail {

pool_loan::pool_loan(std::shared_ptr<pool_state> pool, semaphore::permit permit)
    : pool_(std::move(pool)), permit_(std::move(permit)) {
  pool_->loans_.add();
}

pool_loan::~pool_loan() { drop(); }

void pool_loan::swap(pool_loan& other) noexcept {
  pool_.swap(other.pool_);
  std::swap(permit_, other.permit_);
  item_.swap(other.item_);
}

void pool_loan::drop() noexcept {  // NOLINT(bugprone-exception-escape): the constructor has added what `done` takes
  if (!pool_) return;
  item_.reset();
  permit_.release();
  std::exchange(pool_, nullptr)->loans_.done();
}

void pool_loan::give_back() noexcept {
  if (item_) pool_->keep(std::move(item_));
  drop();
}

void pool_loan::clean_or_drop() noexcept {
  try {
    if (item_ && pool_->can_clean() && lowlevel::running_task() != nullptr)
      spawn(pool_state::clean_up(std::move(*this)));
  } catch (...) {  // NOLINT(bugprone-empty-catch): with no memory or no runtime to clean it, the resource is dropped
  }
  drop();
}

pool_state::pool_state(const limits& given)
    : most_(require_within("a resource_pool's `most`", given.most, 1, semaphore::most)),
      idle_timeout_(require_positive("a resource_pool's `idle_timeout`", lowlevel::clamp_span(given.idle_timeout))),
      clean_timeout_(require_positive("a resource_pool's `clean_timeout`", lowlevel::clamp_span(given.clean_timeout))),
      permits_(most_) {}

task<pool_loan> pool_state::lend(std::shared_ptr<pool_state> self) {
  auto turn = co_await select_biased(self->permits_.acquire(), self->closed_.wait());
  if (self->closed_.is_set())
    lowlevel::throw_error(std::make_error_code(std::errc::operation_canceled), "acquire from a closed resource_pool");
  pool_state& pool = *self;
  pool_loan loan(std::move(self), std::get<0>(std::move(turn)));
  loan.item_ = pool.take_usable();
  if (!loan.item_) loan.item_ = co_await pool.create();
  co_return loan;
}

/// Null if none is left. It takes one at a time, since the caller's permit covers only one.
std::unique_ptr<pool_item> pool_state::take_usable() {
  const steady_clock::time_point now = steady_clock::now();
  for (;;) {
    std::unique_ptr<pool_item> item;
    bool expired = false;
    {
      const lowlevel::spin_guard guard(lock_);
      if (idle_.empty()) return nullptr;
      expired = now - idle_.front()->idle_since > idle_timeout_;
      item.reset(expired ? idle_.front() : idle_.back());
      idle_.remove(*item);
      --idle_count_;
    }
    if (!expired && check(*item)) return item;
  }
}

void pool_state::keep(std::unique_ptr<pool_item> item) noexcept {
  item->idle_since = steady_clock::now();
  const lowlevel::spin_guard guard(lock_);
  if (closed_.is_set()) return;
  idle_.push_back(*item.release());
  ++idle_count_;
}

task<> pool_state::clean_up(pool_loan loan) {
  pool_state& pool = *loan.pool_;
  if (pool.closed_.is_set()) co_return;
  constexpr std::string_view failed_clean_up = "cleaning a pool's resource failed, so it is destroyed";
  bool is_clean = false;
  try {
    auto cleaning = timeout(pool.clean_timeout_, pool.clean(*loan.item_));
    is_clean = co_await cancel_on(pool.stop_cleaning_.get_token(), std::move(cleaning));
  } catch (const cancelled&) {
    throw;
  } catch (const std::system_error& error) {
    if (!pool.closed_.is_set() || error.code() != std::errc::operation_canceled)
      lowlevel::log_current_exception(failed_clean_up);
  } catch (...) {
    lowlevel::log_current_exception(failed_clean_up);
  }
  if (is_clean) loan.give_back();
}

void pool_state::close() noexcept {
  // Before the list is emptied: keep() then either sees it, or has listed its resource already.
  closed_.set();
  stop_cleaning_.request_stop();
  lowlevel::intrusive_list<pool_item> unused;
  {
    const lowlevel::spin_guard guard(lock_);
    std::swap(unused, idle_);
    idle_count_ = 0;
  }
  while (const pool_item* each = unused.pop_front()) delete each;
}

std::size_t pool_state::idle() const noexcept {
  const lowlevel::spin_guard guard(lock_);
  return idle_count_;
}

}  // namespace plait::sync_detail
