#include "large_frames.hpp"

#include "worker.hpp"

#include <algorithm>
#include <array>

namespace plait::detail {
namespace {

constexpr std::size_t most_kept_bytes = std::size_t{4} << 20;

struct kept_frame {
  kept_frame* next;
};

/// Frames of exactly one size: a program has few large coroutines, and rounding up would waste pages.
struct frame_shelf {
  std::size_t size;
  kept_frame* top;
};

struct kept_frames {
  std::size_t bytes;
  std::array<frame_shelf, 8> shelves;

  frame_shelf* shelf_for(std::size_t size) noexcept {
    auto* found = std::ranges::find(shelves, size, &frame_shelf::size);
    return found != shelves.end() ? found : nullptr;
  }
  void* take(frame_shelf& from) noexcept {
    bytes -= from.size;
    kept_frame* frame = std::exchange(from.top, from.top->next);
    if (from.top == nullptr) from.size = 0;
    return frame;
  }
};

constinit thread_local kept_frames kept{};

}  // namespace

void* allocate_large_frame(std::size_t size) {
  frame_shelf* shelf = kept.shelf_for(size);
  return shelf != nullptr ? kept.take(*shelf) : ::operator new(size);
}

void free_large_frame(void* frame, std::size_t size) noexcept {
  frame_shelf* shelf = kept.shelf_for(size);
  if (shelf == nullptr) shelf = kept.shelf_for(0);
  if (shelf == nullptr || kept.bytes + size > most_kept_bytes || current.self == nullptr)
    return ::operator delete(frame);
  *shelf = {size, ::new (frame) kept_frame{shelf->top}};
  kept.bytes += size;
}

void drop_large_frames() noexcept {
  if (kept.bytes == 0) return;
  for (frame_shelf& shelf : kept.shelves) {
    while (shelf.top != nullptr) ::operator delete(kept.take(shelf));
  }
}

}  // namespace plait::detail
