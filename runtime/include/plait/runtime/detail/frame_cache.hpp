// The fast paths of each thread's cache of frames and records. src/memory/frame_cache.cpp has the rest.
#pragma once

#include <plait/runtime/detail/context.hpp>

#include <cstring>
#include <new>

namespace plait::detail {

constexpr std::size_t frame_class(std::size_t size) noexcept { return (size + block_size_step - 1) / block_size_step; }

/// For a frame that is too large, or where the thread has no recent one or no room for it.
[[nodiscard]] void* allocate_other_frame(std::size_t size);
void free_other_frame(void* frame, std::size_t size) noexcept;

/// Null if there is no memory.
[[nodiscard, gnu::noinline]] PLAIT_KEEPS_REGISTERS inline void* try_allocate_other_frame(std::size_t size) noexcept
    try {
  return allocate_other_frame(size);
} catch (const std::bad_alloc&) {
  return nullptr;
}

[[nodiscard, gnu::always_inline]] inline void* allocate_frame(std::size_t size) {
  if (size > largest_block) return allocate_other_frame(size);
  recent_frames& recent = this_thread().frames[frame_class(size)];
  void* frame = recent.newest();
  if (frame != nullptr) [[likely]] {
    std::memcpy(static_cast<void*>(&recent), frame, sizeof recent);
  } else if (frame = try_allocate_other_frame(size); frame == nullptr) {
    throw std::bad_alloc();
  }
  return frame;
}

[[gnu::always_inline]] inline void free_frame(void* frame, std::size_t size) noexcept {
  if (size > largest_block) return free_other_frame(frame, size);
  recent_frames& recent = this_thread().frames[frame_class(size)];
  const recent_frames before = recent;
  if (before.room() == 0) [[unlikely]]
    return free_other_frame(frame, size);
  std::memcpy(frame, static_cast<const void*>(&before), sizeof before);
  recent = {frame, static_cast<std::uint16_t>(before.room() - 1)};
}

[[nodiscard]] void* allocate_record(std::size_t size);
void free_record(void* record, std::size_t size) noexcept;

}  // namespace plait::detail
