#include "steward.hpp"

#include <plait/runtime/blocking.hpp>
#include <plait/runtime/log.hpp>

#include "scheduler.hpp"
#include "slabs.hpp"
#include "timer_signal.hpp"

#include <algorithm>
#include <string>

namespace plait::detail {
namespace {

constexpr nanos jog_interval = 800 * microsecond;

/// Threads inherit the signal mask of their maker.
class signal_mask_guard {
 public:
  explicit signal_mask_guard(const sigset_t& mask) noexcept { pthread_sigmask(SIG_SETMASK, &mask, &saved_); }
  signal_mask_guard(const signal_mask_guard&) = delete;
  signal_mask_guard& operator=(const signal_mask_guard&) = delete;
  ~signal_mask_guard() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }

 private:
  sigset_t saved_{};
};

}  // namespace

std::thread start_service_thread(void (*body)(void*), void* argument) {
  sigset_t all;
  sigfillset(&all);
  const signal_mask_guard mask(all);
  try {
    return std::thread(body, argument);
  } catch (const std::system_error& error) {
    throw_error(error.code(), "starting the runtime: creating a thread");
  }
}

steward::steward(scheduler& owner, int max_threads) : owner_(owner), max_threads_(max_threads) {
  pthread_sigmask(SIG_SETMASK, nullptr, &worker_signal_mask_);
}

void steward::start(int workers) {
  while (threads_ < std::min(workers, max_threads_)) {
    const std::error_code refusal = make_worker();
    if (refusal && threads_ == 0) throw_error(refusal, "starting the runtime: creating a thread");
    if (refusal) break;
  }
  needed_.store(threads_ < std::min(workers, max_threads_), std::memory_order_relaxed);
  thread_ = start_service_thread([](void* self) { static_cast<steward*>(self)->run(); }, this);
}

void steward::stop() noexcept {
  stopping_.store(true, std::memory_order_relaxed);
  requests_.signal();
  if (thread_.joinable()) thread_.join();
  for (worker& each : workers_) {
    if (each.joinable) pthread_join(each.thread, nullptr);
  }
}

void steward::need_thread() noexcept {
  // Release: supply_threads() must count the processor that the caller has just made idle.
  if (!needed_.exchange(true, std::memory_order_release)) requests_.signal();
}

void steward::want_spares(int count) noexcept {
  if (owner_.hands.spares() < count && spares_wanted_.exchange(count, std::memory_order_relaxed) < count)
    requests_.signal();
}

void steward::tidy_up(nanos after) noexcept {
  nanos unset = never;
  if (tidy_at_.compare_exchange_strong(unset, monotonic_now() + after, std::memory_order_relaxed)) requests_.signal();
}

void steward::jog_until(nanos end) noexcept {
  if (jog_until_.exchange(end, std::memory_order_relaxed) < monotonic_now()) requests_.signal();
}

void steward::note_arrival() noexcept { arriving_.fetch_sub(1, std::memory_order_release); }

void steward::note_departure(worker& self) noexcept {
  self.gone.store(true, std::memory_order_release);
  departed_.fetch_add(1, std::memory_order_release);
  requests_.signal();
}

bool steward::may_retire() noexcept {
  for (int unpinned = unpinned_.load(); unpinned > 1;) {
    if (unpinned_.compare_exchange_weak(unpinned, unpinned - 1)) return true;
  }
  return false;
}

std::error_code steward::set_thread_aside() noexcept {
  while (!may_retire()) {
    const blocking_region region;
    if (const std::error_code refusal = make_worker()) return refusal;
    // At the limit it made none: a thread is on its way out, and leaves room once it has been joined.
    if (unpinned_ <= 1) sleep_for(100 * microsecond);
  }
  return {};
}

std::error_code steward::make_worker() noexcept {
  const std::scoped_lock guard(workers_mutex_);
  if (threads_ >= max_threads_) return {};
  auto vacant = std::cmp_less(threads(), workers_.size()) ? std::ranges::find(workers_, false, &worker::joinable)
                                                          : workers_.end();
  worker* record = nullptr;
  try {
    record =
        vacant != workers_.end() ? &*vacant : &workers_.emplace_back(owner_, owner_.id(), owner_.chosen.preemption);
  } catch (const std::bad_alloc&) {
    return std::make_error_code(std::errc::not_enough_memory);
  }
  record->gone.store(false, std::memory_order_relaxed);
  arriving_.fetch_add(1, std::memory_order_relaxed);
  const auto body = [](void* self) -> void* {
    static_cast<worker*>(self)->run();
    return nullptr;
  };
  const signal_mask_guard mask(worker_signal_mask_);
  if (const int error = pthread_create(&record->thread, nullptr, body, record); error != 0) {
    note_arrival();
    return {error, std::system_category()};
  }
  record->joinable = true;
  ++threads_;
  ++unpinned_;
  return {};
}

void steward::join_departed() noexcept {
  if (departed_.exchange(0, std::memory_order_acquire) == 0) return;
  const std::scoped_lock guard(workers_mutex_);
  for (worker& each : workers_) {
    if (!each.joinable || !each.gone.load(std::memory_order_acquire)) continue;
    pthread_join(each.thread, nullptr);
    each.joinable = false;
    --threads_;
  }
  if (slabs_need_trimming()) tidy_up(second / 2);  // their caches have gone back, perhaps while the monitor sleeps
  owner_.watch.deadlock.suspect();
}

void steward::warn_once(std::error_code refusal) noexcept {
  if (std::exchange(warned_, true)) return;
  try {
    lowlevel::log(lowlevel::log_level::warning,
                  (refusal ? "the system refused another thread (" + refusal.message() + ")"
                           : "max_threads (" + std::to_string(max_threads_) + ") has been reached") +
                      ": work waits until a thread is free");
  } catch (const std::bad_alloc&) {
    warned_ = false;
  }
}

bool steward::supply_threads() noexcept {
  const handoff& hands = owner_.hands;
  const bool needed = needed_.exchange(false, std::memory_order_acquire);
  const int spares = std::max(spares_wanted_.exchange(0, std::memory_order_relaxed), needed ? 1 : 0);
  const int arriving = arriving_.load(std::memory_order_acquire);
  const int unattended = std::max(hands.idle() - hands.sleepers(), 0);
  for (int missing = std::max(unattended, spares - hands.spares()) - arriving; missing > 0; --missing) {
    std::error_code refusal;
    if (threads_ < max_threads_) {
      refusal = make_worker();
      if (!refusal) continue;
    }
    if (!needed) return true;
    warn_once(refusal);
    // At the limit, a departure brings us back here; after a refusal, only trying again can tell.
    needed_.exchange(true, std::memory_order_relaxed);
    return !refusal;
  }
  if (!needed || arriving == 0 || hands.idle() <= hands.sleepers()) return true;
  // A thread that was on its way may have been used up already, so count again once it has come.
  needed_.exchange(true, std::memory_order_relaxed);
  return false;
}

void steward::run() noexcept {
  set_up_thread("plait-steward");
  set_kernel_slice(0, service_slice);
  for (nanos retry_delay = 0;;) {
    const std::uint32_t seen = requests_.read();
    if (stopping_.load(std::memory_order_relaxed)) return;

    creating_since_.store(monotonic_now(), std::memory_order_relaxed);
    join_departed();
    retry_delay = supply_threads() ? 0 : std::clamp(2 * retry_delay, 50 * microsecond, 100 * millisecond);
    const nanos now = monotonic_now();
    if (tidy_at_.load(std::memory_order_relaxed) <= now) {
      tidy_at_.store(never, std::memory_order_relaxed);
      owner_.follow_quota();
      trim_slabs();
      owner_.watch.deadlock.check();
    }
    creating_since_.store(never, std::memory_order_relaxed);

    nanos next = std::min(tidy_at_.load(std::memory_order_relaxed), retry_delay == 0 ? never : now + retry_delay);
    if (now < jog_until_.load(std::memory_order_relaxed)) {
      owner_.hands.jog_kernel();
      next = std::min(next, monotonic_now() + jog_interval);
    }
    requests_.wait(seen, next);
  }
}

}  // namespace plait::detail
