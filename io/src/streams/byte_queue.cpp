#include <plait/io/detail/byte_queue.hpp>

#include <algorithm>

namespace plait::io_detail {

std::size_t byte_queue::copy(mutable_buffer into) const noexcept {
  const std::size_t count = std::min(size(), into.size());
  if (count != 0) std::memcpy(into.data(), view().data(), count);
  return count;
}

std::size_t byte_queue::take(mutable_buffer into) noexcept {
  const std::size_t count = copy(into);
  consume(count);
  return count;
}

void byte_queue::make_room(std::size_t least) {
  const std::string_view held = view();
  // Sliding is paid for by the bytes that were taken from the front, so it needs as many of them as it moves.
  if (capacity_ - held.size() >= least && begin_ >= held.size()) {
    std::ranges::copy(held, storage_.get());
  } else {
    const std::size_t capacity = held.size() + std::max(least, held.size());
    auto larger = std::make_unique_for_overwrite<char[]>(capacity);
    std::ranges::copy(held, larger.get());
    storage_ = std::move(larger);
    capacity_ = capacity;
  }
  begin_ = 0;
  end_ = held.size();
}

}  // namespace plait::io_detail
