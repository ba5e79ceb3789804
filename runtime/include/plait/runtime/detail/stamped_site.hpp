// The word of a task's record that only diagnostics read: where the task was spawned, and when it last began to wait.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <source_location>

namespace plait::detail {

/// The present time as a stamp, while a monitor keeps it up to date, and else negative. See diagnostics/wait_clock.hpp.
extern std::atomic<std::int32_t> published_stamp;
/// The same from the system's clock.
[[gnu::cold]] std::uint16_t read_stamp() noexcept;

/// A source location is the address of static data, which needs no more than 48 bits. The stamp has the other 16.
class alignas(8) stamped_site {
  static_assert(std::endian::native == std::endian::little);

 public:
  /// Only while no other thread knows the task, since it writes the whole word.
  void set(std::source_location where) noexcept {
    const auto word = static_cast<std::uint64_t>(std::bit_cast<std::uintptr_t>(where));
    std::memcpy(parts_.data(), &word, sizeof word);
  }
  std::source_location get() const noexcept {
    std::uint64_t word = 0;
    std::memcpy(&word, parts_.data(), 3 * sizeof(std::uint16_t));
    return std::bit_cast<std::source_location>(static_cast<std::uintptr_t>(word));
  }

  std::atomic_ref<std::uint16_t> stamp() noexcept { return std::atomic_ref(parts_[3]); }
  void stamp_now() noexcept {
    std::int32_t now = published_stamp.load(std::memory_order_relaxed);
    if (now < 0) [[unlikely]]
      now = read_stamp();
    stamp().store(static_cast<std::uint16_t>(now), std::memory_order_relaxed);
  }

 private:
  std::array<std::uint16_t, 4> parts_{};
};

}  // namespace plait::detail
