#include "processor/holder.hpp"

#include <pthread.h>
#include <unistd.h>

namespace plait::detail {

void holder::attach(thread_context& context) noexcept {
  clockid_t own_clock{};
  pthread_getcpuclockid(pthread_self(), &own_clock);
  cpu_clock_.store(own_clock, std::memory_order_relaxed);
  thread_id_.store(gettid(), std::memory_order_relaxed);
  context_ = &context;
  depth_.store(between_tasks, std::memory_order_relaxed);
}

bool holder::try_revoke() noexcept {
  ownership_.store(ownership::requested, std::memory_order_release);  // a new holder may read this, not receive()'s
  heavy_fence();
  // `marks_` is read before `depth_`: without preemption, a holder outside a marked call ignores the request, and may
  // open its lease at any moment.
  const bool outside = may_lose_processor() && lease_is_closed();
  ownership seen = ownership::requested;
  const bool conceded = !ownership_.compare_exchange_strong(seen, outside ? ownership::none : ownership::held,
                                                            std::memory_order_acq_rel, std::memory_order_acquire);
  return outside || conceded;
}

}  // namespace plait::detail
