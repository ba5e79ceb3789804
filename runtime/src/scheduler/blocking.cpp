// Marked blocking calls, and plain code that waits for an operation.
//
// A mark costs two stores, and the thread keeps its processor until the monitor finds a use for it. The monitor then
// notes the call's place in the code as slow, and later calls from there give up the processor as they start, until one
// of them is quick.
#include <plait/runtime/blocking.hpp>
#include <plait/runtime/lowlevel/operation.hpp>
#include <plait/runtime/sleep.hpp>

#include "probes/probes.hpp"
#include "scheduler/worker.hpp"

#include <cerrno>

namespace plait {
namespace detail {
namespace {

class errno_keeper {
 public:
  errno_keeper() noexcept = default;
  errno_keeper(const errno_keeper&) = delete;
  errno_keeper& operator=(const errno_keeper&) = delete;
  ~errno_keeper() { errno = saved_; }

 private:
  int saved_ = errno;
};

[[gnu::noinline]] void begin_slow_call(worker& self) noexcept {
  const errno_keeper keeper;
  if (self.hold().has_processor()) self.shared().alert().count_early_handoff();
  self.release_processor();
  self.call().began = monotonic_now();
}

[[gnu::always_inline]] inline void begin_mark(worker& self, const void* code) noexcept {
  holder& hold = self.hold();
  const int outer = hold.marks().load(std::memory_order_relaxed);
  if (outer != 0) return hold.set_marks(outer + 1);
  const std::uint16_t site = alertness::site_of(code);
  hold.set_call_site(site);
  hold.set_marks(1);
  note_syscall(true);
  if (self.shared().alert().is_slow(site)) [[unlikely]]
    begin_slow_call(self);
}

[[gnu::noinline]] bool regain_after_call(worker& self) noexcept {
  const errno_keeper keeper;
  const nanos began = std::exchange(self.call().began, 0);
  if (began != 0 && monotonic_now() - began < tuning::slow_call)
    self.shared().alert().set_slow(self.hold().call_site(), false);
  return self.shared().pool().apply(&pool_state::try_regain_after_call, self.hold());
}

/// True if the thread has a processor, or is still inside another mark.
[[gnu::always_inline]] inline bool end_mark(worker& self) noexcept {
  holder& hold = self.hold();
  const int outer = hold.marks().load(std::memory_order_relaxed) - 1;
  if (outer == 0) note_syscall(false);
  hold.set_marks(outer);
  if (outer != 0) return true;
  light_fence();  // either holder::try_revoke() sees that the call is over, or we see its request
  return (hold.surely_has_processor() && self.call().began == 0) || regain_after_call(self);
}

}  // namespace

[[gnu::noinline]] std::uint64_t begin_blocking_region() noexcept {
  if (current.self == nullptr) return 0;
  begin_mark(*current.self, __builtin_return_address(0));
  return current.self->call().epoch;
}

[[gnu::noinline]] void end_blocking_region(std::uint64_t epoch) noexcept {
  worker* const self = current.self;
  // If the task has been suspended inside the region, the mark ended then.
  if (self == nullptr || self->call().epoch != epoch || end_mark(*self)) return;
  const errno_keeper keeper;
  self->regain_processor();
}

}  // namespace detail

namespace lowlevel {

using detail::current;

[[gnu::noinline]] void enter_syscall() noexcept {
  if (current.self != nullptr) detail::begin_mark(*current.self, __builtin_return_address(0));
}

[[gnu::noinline]] bool exit_syscall() noexcept {
  return current.self == nullptr || !current.self->hold().in_marked_call() || detail::end_mark(*current.self);
}

[[gnu::noinline]] thread_wait::thread_wait() noexcept : region_(detail::begin_blocking_region()) {
  record_.status_word = 0;
  record_.runtime_id_word = 0;
}

[[gnu::noinline]] thread_wait::~thread_wait() {
  current.awaits_job = false;
  detail::end_blocking_region(region_);
}

[[gnu::noinline]] void thread_wait::sleep(ticket wait) noexcept {
  if (!wait.park(wait_reason::other, false)) return;
  if (current.self != nullptr) current.self->release_processor();
  // A thread outside the runtime keeps time itself: sleep_operation::enlist() has left its earliest timer here.
  auto* timer = static_cast<detail::timer_waiter*>(record_.link);
  const auto word = record_.status();
  for (std::uint32_t seen = 0; ((seen = word.load(std::memory_order_acquire)) & detail::status::done) == 0;) {
    const detail::nanos deadline = timer != nullptr ? timer->deadline.time_since_epoch().count() : detail::never;
    if (timer != nullptr && detail::monotonic_now() >= deadline) {
      wake_list().wake(*std::exchange(timer, nullptr));
    } else {
      detail::futex_wait(&record_.status_word, seen, deadline);
    }
  }
  word.fetch_and(~detail::status::done, std::memory_order_relaxed);
}

}  // namespace lowlevel
}  // namespace plait
