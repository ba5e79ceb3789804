// How `parallel_reduce` groups its operands, which depends on their count alone.
//
// The operands are cut into *blocks* of one size, each folded from left to right. The blocks are the leaves of a binary
// tree, whose nodes each cover a power of two of them, starting at a multiple of that power. Whichever worker finishes
// the second child of a node combines the two, so the order of finishing changes nothing, and only a few results for
// each worker are kept at any time.
#pragma once

#include <plait/runtime/lowlevel/spin_lock.hpp>

#include <algorithm>
#include <bit>
#include <map>

namespace plait::detail {

/// `Fold` returns the `T` of the operands from one offset up to another, and `Combine` joins two neighbours.
template <class T, class Fold, class Combine>
class reduction {
 public:
  reduction(std::size_t count, Fold& fold, Combine& combine) noexcept
      : count_(count),
        block_size_(std::clamp<std::size_t>(count / least_blocks, 1, largest_block)),
        fold_(fold),
        combine_(combine) {}

  std::size_t blocks() const noexcept { return count_ / block_size_ + (count_ % block_size_ != 0 ? 1 : 0); }

  /// Reduces the blocks from `first` up to `last`. Threads: any number, each with blocks of its own.
  void operator()(std::size_t first, std::size_t last) {
    while (first != last) {
      const std::size_t fitting = std::bit_floor(last - first);
      const std::size_t width = std::size_t{1} << std::countr_zero(first | fitting);
      deposit(first, width, subtree(first, width));
      first += width;
    }
  }

  /// Once every block has been reduced.
  T finish(T initial) {
    for (auto& [first, done] : finished_) initial = combine_(std::move(initial), std::move(done.value));
    return initial;
  }

 private:
  // Enough blocks to share out a few heavy operands, and large enough to hide the tree's cost from many cheap ones.
  // Cancellation is seen between blocks.
  static constexpr std::size_t least_blocks = 256;
  static constexpr std::size_t largest_block = 1024;

  struct node {
    std::size_t width;  // in blocks
    T value;
  };
  using node_map = std::map<std::size_t, node>;  // by first block

  T subtree(std::size_t first, std::size_t width) {
    if (width == 1) {
      const std::size_t begin = first * block_size_;
      return fold_(begin, begin + std::min(block_size_, count_ - begin));
    }
    T left = subtree(first, width / 2);
    return combine_(std::move(left), subtree(first + width / 2, width / 2));
  }

  /// Combines a node with its sibling, and their parent with its own, for as long as those have finished.
  void deposit(std::size_t first, std::size_t width, T value) {
    node_map created;  // so that nothing is allocated under the lock
    created.emplace(first, node{width, std::move(value)});
    for (auto own = created.extract(created.begin());;) {
      typename node_map::node_type sibling;
      {
        const lowlevel::spin_guard guard(lock_);
        const auto found = finished_.find(own.key() ^ own.mapped().width);
        if (found == finished_.end() || found->second.width != own.mapped().width) {
          finished_.insert(std::move(own));
          return;
        }
        sibling = finished_.extract(found);
      }
      if (sibling.key() < own.key()) own.swap(sibling);
      own.mapped().value = combine_(std::move(own.mapped().value), std::move(sibling.mapped().value));
      own.mapped().width *= 2;
    }
  }

  const std::size_t count_;
  const std::size_t block_size_;
  Fold& fold_;
  Combine& combine_;
  lowlevel::spin_lock lock_;
  node_map finished_;  // nodes whose sibling has not finished, or does not exist
};

}  // namespace plait::detail
