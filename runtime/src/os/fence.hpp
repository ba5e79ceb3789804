// Fences that order earlier stores before later loads. All are async-signal-safe.
#pragma once

#include <atomic>

namespace plait::detail {

inline void full_fence() noexcept {
#if defined(__x86_64__)
  asm volatile("lock orq $0, -8(%%rsp)" ::: "memory", "cc");  // a fraction of the cost of the compiler's mfence
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// `light_fence` and `heavy_fence` together act as two full fences, but the first costs nothing and the second some
/// microseconds. Where the kernel refuses `membarrier` they are two full fences. Call `prepare_fences` before either.
void prepare_fences() noexcept;
void heavy_fence() noexcept;
extern bool has_membarrier;
inline void light_fence() noexcept {
  if (!has_membarrier) [[unlikely]]
    full_fence();
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace plait::detail
