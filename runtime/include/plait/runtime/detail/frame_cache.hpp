// The fast paths of each thread's cache of frames and records. src/memory/frame_cache.cpp has the rest.
#pragma once

#include <plait/runtime/detail/context.hpp>

#include <cstring>

namespace plait::detail {

constexpr std::size_t frame_class(std::size_t size) noexcept { return (size + block_size_step - 1) / block_size_step; }

/// For a frame that is too large, or where the thread has no recent one or no room for it.
[[nodiscard]] void* allocate_other_frame(std::size_t size);
void free_other_frame(void* frame, std::size_t size) noexcept;

[[nodiscard, gnu::always_inline]] inline void* allocate_frame(std::size_t size) {
  if (size > largest_block) return allocate_other_frame(size);
  recent_frames& recent = this_thread().frames[frame_class(size)];
  void* frame = recent.newest;
  if (frame == nullptr) [[unlikely]]
    return allocate_other_frame(size);
  std::memcpy(static_cast<void*>(&recent.newest), frame, sizeof(void*));
  ++recent.room;
  return frame;
}

[[gnu::always_inline]] inline void free_frame(void* frame, std::size_t size) noexcept {
  if (size > largest_block) return free_other_frame(frame, size);
  recent_frames& recent = this_thread().frames[frame_class(size)];
  if (recent.room == 0) [[unlikely]]
    return free_other_frame(frame, size);
  --recent.room;
  std::memcpy(frame, static_cast<void*>(&recent.newest), sizeof(void*));
  recent.newest = frame;
}

[[nodiscard]] void* allocate_record(std::size_t size);
void free_record(void* record, std::size_t size) noexcept;

}  // namespace plait::detail
