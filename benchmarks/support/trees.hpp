// The shapes of the fork-join workloads, so that plait and its peers walk the same trees. N is about their size.
#pragma once

#include <algorithm>
#include <utility>

#include "support/measure.hpp"

namespace benchmarks {

template <class Root>
struct tree_shape {
  /// Checks the result, and gives the nanoseconds for each leaf or board.
  [[nodiscard]] double figure(steady_clock::time_point start, long result) const {
    const double nanoseconds = nanoseconds_per_item(start, items);
    check(result == expected);
    also_report({peak_resident_bytes() / 1e6, "peak-MB"});
    return nanoseconds;
  }

  Root root{};
  long items = 1;
  long expected = 0;
};

/// The first Fibonacci number whose tree of calls has at least `leaves` leaves.
struct fib_shape : tree_shape<long> {
  explicit fib_shape(long leaves) {
    for (; items < leaves; ++root) expected = std::exchange(items, items + expected);
  }
};

/// A tree that counts its leaves.
struct counted_shape : tree_shape<long> {
  explicit counted_shape(long leaves) : tree_shape{leaves, leaves, leaves} {}
};

/// How many of a node's leaves go to its first branch.
constexpr long lopsided_share(long leaves) { return std::max(leaves / 20, 1L); }
constexpr long wide_tree_width = 100;

/// The squares of the next row that the queens so far attack, a bit each.
struct board {
  [[nodiscard]] bool is_full() const { return columns == all; }
  template <class Visit>
  void for_each_next(Visit visit) const {  // NOLINT(misc-no-recursion)
    for (unsigned left = free(); left != 0; left &= left - 1) visit(with(left & -left));
  }
  [[nodiscard]] unsigned free() const { return all & ~(columns | rising | falling); }
  [[nodiscard]] board with(unsigned queen) const {
    return {all, columns | queen, (rising | queen) << 1, (falling | queen) >> 1};
  }

  unsigned all;
  unsigned columns;
  unsigned rising;
  unsigned falling;
};

/// The smallest board whose search visits at least four fifths of `boards` positions.
struct queens_shape : tree_shape<board> {
  explicit queens_shape(long boards) {
    do {
      root.all = 2 * root.all + 1;
      items = expected = 0;
      search(root);
    } while (5 * items < 4 * boards);
  }

 private:
  void search(board placed) {  // NOLINT(misc-no-recursion)
    ++items;
    expected += placed.is_full() ? 1 : 0;
    placed.for_each_next([this](board next) { search(next); });  // NOLINT(misc-no-recursion)
  }
};

}  // namespace benchmarks
