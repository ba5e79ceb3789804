#include "threads/worker_threads.hpp"

#include <plait/runtime/blocking.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/placement.hpp>

#include "os/signals.hpp"
#include "os/threads.hpp"

#include <algorithm>
#include <string>

namespace plait::detail {
namespace {

constinit thread_local worker_threads* own_creator = nullptr;

void call_hook(const std::function<void()>& hook) noexcept {
  try {
    if (hook) hook();
  } catch (...) {
    lowlevel::log_current_exception("in a thread hook");
  }
}

bool try_join_for(pthread_t thread, nanos duration) noexcept {
  const timespec limit = to_timespec(read_clock(CLOCK_REALTIME) + duration);
  return pthread_timedjoin_np(thread, nullptr, &limit) == 0;
}

}  // namespace

worker_threads::worker_threads(scheduler& shared, job_thread& upkeep, std::function<void()> on_departure)
    : shared_(shared),
      requests_(shared.pool().threads()),
      upkeep_(upkeep),
      on_departure_(std::move(on_departure)),
      max_threads_(shared.config().max_threads) {
  pthread_sigmask(SIG_SETMASK, nullptr, &signal_mask_);
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  pthread_attr_getstacksize(&defaults, &stack_size_);
  pthread_attr_destroy(&defaults);
}

void worker_threads::start() {
  const int wanted = std::min(shared_.pool().procs(), max_threads_);
  while (count() < wanted) {
    const std::error_code refusal = create_worker();
    if (refusal && count() == 0) throw_error(refusal, "starting the runtime: creating a thread");
    if (refusal) break;
  }
  requests_.take_request();  // that of the processors which had no thread yet
  unmet_request_ = count() < wanted;
  thread_ = start_service_thread("plait-threads", [this] { run(); });
}

void worker_threads::stop(nanos patience, void (*on_delay)()) noexcept {
  stopping_.store(true, std::memory_order_relaxed);
  requests_.notify();
  if (thread_.joinable()) thread_.join();
  for (record& each : records_) {
    if (!each.joinable || (patience != never && try_join_for(each.thread, patience))) continue;
    if (std::exchange(patience, never) != never) on_delay();
    pthread_join(each.thread, nullptr);
  }
}

[[gnu::noinline]] bool worker_threads::includes_this_thread() const noexcept { return own_creator == this; }

worker_threads& worker_threads::of_this_thread() noexcept { return *own_creator; }

void worker_threads::run_worker(record& own) noexcept {
  const settings& config = shared_.config();
  own_creator = this;
  name_this_thread(config.thread_name.c_str());
  current.inline_limit = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - stack_size_ / 2;
  call_hook(config.on_thread_start);
  own.body.attach();
  arriving_.fetch_sub(1, std::memory_order_release);
  do {
    own.body.run();
  } while (!shared_.pool().dismissed() && !may_leave());
  own.body.detach();
  call_hook(config.on_thread_stop);
  own.ended.store(true, std::memory_order_release);
  departed_.fetch_add(1, std::memory_order_release);
  requests_.notify();
}

bool worker_threads::may_leave() noexcept {
  for (int unpinned = unpinned_.load(); unpinned > 1;) {
    if (unpinned_.compare_exchange_weak(unpinned, unpinned - 1)) return true;
  }
  return false;
}

void worker_threads::add_pinned() {
  int pinned = pinned_.load();
  do {
    if (pinned + 1 >= max_threads_) {
      throw_error(std::make_error_code(std::errc::resource_unavailable_try_again),
                  "pinned: max_threads would leave no thread for other tasks");
    }
  } while (!pinned_.compare_exchange_weak(pinned, pinned + 1));
  while (!may_leave()) {
    const blocking_region region;
    if (const std::error_code refusal = create_worker()) {
      --pinned_;
      throw_error(refusal, "pinned: creating a thread for other tasks");
    }
    // At the limit it created none: a thread is on its way out, and leaves room once it has been joined.
    if (unpinned_ <= 1) sleep_for(100 * microsecond);
  }
}

void worker_threads::remove_pinned() noexcept {
  ++unpinned_;
  --pinned_;
}

std::error_code worker_threads::create_worker() noexcept {
  const std::scoped_lock guard(records_mutex_);
  if (count() >= max_threads_) return {};
  const auto vacant =
      std::cmp_less(count(), records_.size()) ? std::ranges::find(records_, false, &record::joinable) : records_.end();
  record* added = nullptr;
  try {
    added = vacant != records_.end() ? &*vacant : &records_.emplace_back(*this);
  } catch (const std::bad_alloc&) {
    return std::make_error_code(std::errc::not_enough_memory);
  }
  added->ended.store(false, std::memory_order_relaxed);
  arriving_.fetch_add(1, std::memory_order_relaxed);
  const auto body = [](void* own) -> void* {
    static_cast<record*>(own)->owner.run_worker(*static_cast<record*>(own));
    return nullptr;
  };
  const signal_mask_guard mask(signal_mask_);
  if (const int error = pthread_create(&added->thread, nullptr, body, added); error != 0) {
    arriving_.fetch_sub(1, std::memory_order_relaxed);
    return {error, std::system_category()};
  }
  added->joinable = true;
  requests_.count_threads(1);
  ++unpinned_;
  return {};
}

bool worker_threads::join_departed() noexcept {
  if (departed_.load(std::memory_order_acquire) == 0) return true;
  {
    const std::scoped_lock guard(records_mutex_);
    for (record& each : records_) {
      // It does not wait, because the destructors of a thread's `thread_local`s may take any time.
      if (!each.joinable || !each.ended.load(std::memory_order_acquire)) continue;
      if (pthread_tryjoin_np(each.thread, nullptr) != 0) continue;
      each.joinable = false;
      requests_.count_threads(-1);
      departed_.fetch_sub(1, std::memory_order_relaxed);
    }
  }
  on_departure_();
  return departed_.load(std::memory_order_relaxed) == 0;
}

void worker_threads::warn_once(std::error_code refusal) noexcept {
  if (std::exchange(warned_, true)) return;
  shortage_.store(refusal.value(), std::memory_order_relaxed);
  // A slow log sink must not hold up the creating of threads.
  upkeep_.start() ? upkeep_.request(0) : log_shortage();
}

void worker_threads::log_shortage() noexcept {
  const int error = shortage_.exchange(no_shortage, std::memory_order_relaxed);
  if (error == no_shortage) return;
  try {
    lowlevel::log(lowlevel::log_level::warning,
                  (error != 0 ? "the system refused another thread (" + std::system_category().message(error) + ")"
                              : "max_threads (" + std::to_string(max_threads_) + ") has been reached") +
                      ": work waits until a thread is free");
  } catch (const std::bad_alloc&) {
    shortage_.store(error, std::memory_order_relaxed);
  }
}

bool worker_threads::supply_threads(bool requested) noexcept {
  processor_pool& pool = shared_.pool();
  if (pool.dismissed()) return true;  // a new worker would leave at once, and be replaced again until `stop`
  const bool needed = std::exchange(unmet_request_, false) || requested;
  const int arriving = arriving_.load(std::memory_order_acquire);
  const int unattended = pool.apply(&pool_state::unattended);
  const int urgent = needed ? std::max(unattended, 1 - pool.spares()) - arriving : 0;
  const int wanted = std::max(urgent, requests_.reserve() - pool.spares() - arriving);
  for (int created = 0; created < wanted; ++created) {
    std::error_code refusal;
    if (count() < max_threads_) {
      refusal = create_worker();
      if (!refusal) continue;
    }
    if (created >= urgent) break;
    warn_once(refusal);
    // At the limit, a departure brings us back here; after a refusal, only trying again can tell.
    unmet_request_ = true;
    return !refusal;
  }
  if (!needed || arriving == 0 || unattended == 0) return true;
  // A thread that was on its way may have been used up already, so count again once it has come.
  unmet_request_ = true;
  return false;
}

void worker_threads::run() noexcept {
  // A runtime that is gone within this time pays for no reserve and no housekeeper.
  const nanos settled_at = monotonic_now() + 10 * millisecond;
  for (nanos retry_delay = 0;;) {
    const std::uint32_t seen = requests_.changed().read();
    if (stopping_.load(std::memory_order_relaxed)) return;

    const nanos now = monotonic_now();
    const bool settled = now >= settled_at || count() > shared_.pool().procs();
    const int old_reserve = requests_.reserve();
    if (settled) requests_.set_reserve(std::min(2 * shared_.pool().procs(), tuning::most_reserve_threads));
    if (requests_.reserve() < old_reserve) shared_.pool().apply(&pool_state::wake_reserve);
    creating_since_.store(now, std::memory_order_relaxed);
    const bool joined = join_departed();
    const bool requested = requests_.take_request();
    if (requested) retry_delay = 0;
    const bool done = supply_threads(requested) && (!settled || upkeep_.start()) && joined;
    creating_since_.store(never, std::memory_order_relaxed);

    retry_delay = done ? 0 : std::clamp(2 * retry_delay, 50 * microsecond, 100 * millisecond);
    requests_.changed().wait(seen, std::min(settled ? never : settled_at, done ? never : now + retry_delay));
  }
}

pin_permit::pin_permit() : threads_(worker_threads::of_this_thread()) { threads_.add_pinned(); }

pin_permit::~pin_permit() { threads_.remove_pinned(); }

}  // namespace plait::detail
