#include "memory/large_frames.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

namespace plait::detail {
namespace {

constexpr std::size_t most_kept_bytes = std::size_t{4} << 20;

struct kept_frame {
  kept_frame* next;
};

/// Frames of exactly one size: a program has few large coroutines, and rounding up would waste pages.
struct free_list {
  std::size_t size;
  kept_frame* top;
};

struct kept_frames {
  bool allowed;
  std::size_t bytes;
  std::array<free_list, 8> lists;

  free_list* list_for(std::size_t size) noexcept {
    auto* found = std::ranges::find(lists, size, &free_list::size);
    return found != lists.end() ? found : nullptr;
  }
  void* take(free_list& from) noexcept {
    bytes -= from.size;
    kept_frame* frame = std::exchange(from.top, from.top->next);
    if (from.top == nullptr) from.size = 0;
    return frame;
  }
};

constinit thread_local kept_frames kept{};

}  // namespace

void* allocate_large_frame(std::size_t size) {
  free_list* list = kept.list_for(size);
  return list != nullptr ? kept.take(*list) : ::operator new(size);
}

void free_large_frame(void* frame, std::size_t size) noexcept {
  free_list* list = kept.list_for(size);
  if (list == nullptr) list = kept.list_for(0);
  if (list == nullptr || kept.bytes + size > most_kept_bytes || !kept.allowed) return ::operator delete(frame);
  *list = {size, ::new (frame) kept_frame{list->top}};
  kept.bytes += size;
}

void keep_large_frames(bool allowed) noexcept {
  kept.allowed = allowed;
  drop_large_frames();
}

void drop_large_frames() noexcept {
  if (kept.bytes == 0) return;
  for (free_list& list : kept.lists) {
    while (list.top != nullptr) ::operator delete(kept.take(list));
  }
}

}  // namespace plait::detail
