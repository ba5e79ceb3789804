// The `for_even`, `for_uneven` and `for_tiny` workloads, for any library with a parallel loop.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "support/measure.hpp"

namespace benchmarks {

/// A chain of `steps` dependent multiplications, which never gives zero.
inline std::uint32_t churn(std::uint32_t seed, std::uint32_t steps) {
  for (std::uint32_t i = 0; i < steps; ++i) seed = (seed ^ seed >> 15) * 2654435761U + i;
  return seed | 1;
}

struct even_body {
  static constexpr int rounds = 20;
  static std::uint32_t at(std::uint32_t i, std::uint32_t /*n*/) { return churn(i, 100); }
};

/// The last tenth of the items has most of the work.
struct uneven_body {
  static constexpr int rounds = 20;
  static std::uint32_t at(std::uint32_t i, std::uint32_t n) { return churn(i, i >= n - n / 10 ? 1000 : 10); }
};

struct tiny_body {
  static constexpr int rounds = 2000;
  static std::uint32_t at(std::uint32_t i, std::uint32_t /*n*/) { return 3 * i + 1; }
};

/// The array that a loop fills, `Body::rounds` times.
template <class Body>
class loop_output {
 public:
  explicit loop_output(long n) : values_(static_cast<std::size_t>(n)) {}

  auto body() {
    return [out = values_.data(), n = static_cast<std::uint32_t>(values_.size())](long i) {
      out[i] = Body::at(static_cast<std::uint32_t>(i), n);
    };
  }

  void check_filled() const { check(std::ranges::count(values_, 0) == 0); }

  /// Picoseconds per item since the array was made.
  double figure() const {
    const double each = nanoseconds_per_item(start_, static_cast<long>(values_.size()) * Body::rounds);
    check_filled();
    return 1000 * each;
  }

 private:
  std::vector<std::uint32_t> values_;
  steady_clock::time_point start_ = steady_clock::now();
};

constexpr long usual_loop_size = 100'000;

}  // namespace benchmarks
