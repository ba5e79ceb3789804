// The protocol of the `mixed` servers: a request says what to do, and is sent back once that is done.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <thread>

#include "support/work.hpp"

namespace benchmarks {

/// It travels as it lies in memory, since both ends are on one machine.
struct mixed_request {
  std::uint32_t steps = 0;               ///< First the server passes these to compute().
  std::uint32_t block_microseconds = 0;  ///< Then it calls block().
  std::uint32_t is_marked = 0;           ///< Whether it tells its runtime that block() blocks.

  void block() const { std::this_thread::sleep_for(std::chrono::microseconds(block_microseconds)); }
  std::span<char> bytes() { return {reinterpret_cast<char*>(this), sizeof *this}; }
  bool operator==(const mixed_request&) const = default;
};

}  // namespace benchmarks
