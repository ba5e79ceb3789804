#include <plait/runtime/lowlevel/backoff.hpp>

#include "os/affinity.hpp"
#include "os/clock.hpp"

#include <algorithm>
#include <cerrno>

namespace plait::lowlevel {

void backoff::pause() noexcept {
  // Each check by the caller takes the cache line from the other thread, so the spins grow longer. A thread that
  // outlasts them has lost its CPU, and may need this one.
  constexpr int spin_rounds = 9;
  constexpr int yield_rounds = 4;
  if (round_ == 0 && detail::process_has_one_cpu()) round_ = spin_rounds;
  if (round_ < spin_rounds) {
    for (int pauses = 4 << std::min(round_, 5); pauses > 0; --pauses) detail::cpu_relax();
  } else if (round_ < spin_rounds + yield_rounds) {
    detail::yield_cpu();
  } else {
    const int saved = errno;
    detail::sleep_for(20 * detail::microsecond);
    errno = saved;
    return;
  }
  ++round_;
}

}  // namespace plait::lowlevel
