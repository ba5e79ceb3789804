#pragma once

#include <plait/runtime/lowlevel/compiler.hpp>

#include <concepts>
#include <cstdint>
#include <limits>

namespace plait {

/// A number of things, given as any integer type.
class quantity {
 public:
  constexpr quantity() noexcept = default;
  template <std::integral T>
  constexpr quantity(T value) noexcept  // NOLINT(*-explicit-*)
      : value_(value > 0 && static_cast<std::uint64_t>(value) > most ? most : static_cast<std::int64_t>(value)) {}
  constexpr operator std::int64_t() const noexcept { return value_; }  // NOLINT(*-explicit-*)

 private:
  static constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  std::int64_t value_ = 0;
};

}  // namespace plait
