#include "os/futex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/sanitizers.hpp"
#include "os/signals.hpp"

#include <climits>
#include <optional>

namespace plait::detail {

void futex_wait(const void* word, std::uint32_t expected, nanos deadline) noexcept {
  const timespec until = to_timespec(deadline);
  // ThreadSanitizer puts a signal off until its thread next calls the C library, so let another thread have it.
  std::optional<signal_mask_guard> blocked;
  if (races_are_checked()) blocked.emplace(all_signals());
  syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline == never ? nullptr : &until, nullptr,
          FUTEX_BITSET_MATCH_ANY);
}

void futex_wake(const void* word) noexcept { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX); }

}  // namespace plait::detail
