#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace plait::detail {

/// Which of a pool's slots are taken.
class slot_set {
 public:
  static constexpr std::size_t most = std::size_t{1} << 16;

  std::size_t taken() const noexcept { return taken_; }

  /// Takes `preferred` if that is free and below `limit`, and else the lowest that is free. Needs `taken() < limit`.
  std::uint16_t take(std::size_t preferred, std::size_t limit) noexcept {
    std::size_t slot = preferred;
    if (slot >= limit || (words_[slot / 64] & bit(slot)) != 0) {
      std::size_t word = 0;
      while (~words_[word] == 0) ++word;
      slot = word * 64 + static_cast<std::size_t>(std::countr_one(words_[word]));
    }
    words_[slot / 64] |= bit(slot);
    ++taken_;
    return static_cast<std::uint16_t>(slot);
  }

  void give_back(std::size_t slot) noexcept {
    words_[slot / 64] &= ~bit(slot);
    --taken_;
  }

 private:
  static constexpr std::uint64_t bit(std::size_t slot) noexcept { return std::uint64_t{1} << slot % 64; }

  std::size_t taken_ = 0;
  std::array<std::uint64_t, most / 64> words_{};
};

}  // namespace plait::detail
