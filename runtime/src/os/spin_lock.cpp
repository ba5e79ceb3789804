#include <plait/runtime/lowlevel/backoff.hpp>
#include <plait/runtime/lowlevel/spin_lock.hpp>

namespace plait::lowlevel {

void spin_guard::contend(std::atomic_ref<bool> held) noexcept {
  backoff waiting;
  do {
    waiting.pause();
  } while (held.load(std::memory_order_relaxed) || held.exchange(true, std::memory_order_acquire));
}

}  // namespace plait::lowlevel
