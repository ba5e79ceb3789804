#include "os/fence.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.hpp"

namespace plait::detail {

bool has_membarrier = false;

void prepare_fences() noexcept {
  [[maybe_unused]] static const bool once = has_membarrier =
      syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
      syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

void heavy_fence() noexcept {
  full_fence();
  // Once it has worked, it fails only for want of kernel memory, or under a filter that was installed since. The light
  // side can no longer be changed then, so the pauses stand in: no CPU holds a store back for a millisecond.
  for (int tries = 0; has_membarrier && tries < 4; ++tries) {
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0) return;
    for (const nanos end = monotonic_now() + millisecond / 4; monotonic_now() < end;) sleep_for(millisecond / 4);
  }
}

}  // namespace plait::detail
