#pragma once

#include <plait/io/buffer.hpp>

#include <cstring>
#include <memory>
#include <string_view>

namespace plait::io_detail {

/// Bytes that are added at the back and taken from the front, contiguous, in amortised constant time each.
class byte_queue {
 public:
  bool empty() const noexcept { return begin_ == end_; }
  std::size_t size() const noexcept { return end_ - begin_; }
  std::string_view view() const noexcept { return {storage_.get() + begin_, size()}; }

  /// Whether that many more need no allocation.
  bool fits(std::size_t count) const noexcept { return capacity_ - end_ >= count; }

  /// All the room at the back, which is made at least `least`. `commit` adds what was put there.
  mutable_buffer room(std::size_t least) {
    if (!fits(least)) make_room(least);
    return {storage_.get() + end_, capacity_ - end_};
  }
  void commit(std::size_t count) noexcept { end_ += count; }

  void append(const_buffer bytes) {
    if (bytes.empty()) return;
    std::memcpy(room(bytes.size()).data(), bytes.data(), bytes.size());
    commit(bytes.size());
  }

  void consume(std::size_t count) noexcept {
    begin_ += count;
    if (empty()) begin_ = end_ = 0;
  }

  /// Copies as many bytes as there are and fit, and returns how many.
  std::size_t copy(mutable_buffer into) const noexcept;
  /// The same, and consumes them.
  std::size_t take(mutable_buffer into) noexcept;

  /// Drops the bytes, and frees the memory.
  void clear() noexcept {
    storage_.reset();
    capacity_ = begin_ = end_ = 0;
  }

 private:
  void make_room(std::size_t least);

  std::unique_ptr<char[]> storage_;
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace plait::io_detail
