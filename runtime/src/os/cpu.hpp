// Small things that depend on the CPU.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace plait::detail {

/// Two lines, because CPUs fetch them in pairs.
constexpr std::size_t cache_line = 128;

inline void cpu_relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// The address need not be valid.
inline void prefetch_to_write(const void* address) noexcept {
#if defined(__x86_64__)
  asm("prefetchw (%0)" ::"r"(address));  // without -mprfchw, the builtin would ask only for a shared copy
#else
  __builtin_prefetch(address, 1);
#endif
}

/// The same for an object that may lie across two cache lines.
inline void prefetch_to_write(const void* address, std::size_t last_byte) noexcept {
  prefetch_to_write(address);
  prefetch_to_write(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(address) + last_byte));
}

/// Adds to a counter that has one writer at a time, without a locked instruction.
template <class T>
void add_unshared(std::atomic<T>& counter, std::type_identity_t<T> amount) noexcept {
  counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

/// Fibonacci hashing: a number of `bits` bits that depends on all of `value`.
constexpr std::size_t hash_bits(std::uint64_t value, int bits) noexcept {
  return value * 0x9E3779B97F4A7C15 >> (64 - bits);
}

}  // namespace plait::detail
