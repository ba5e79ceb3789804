// Frames too large for the slabs come from `operator new`. An allocator gives the pages of a freed batch back to the
// system at once, and faults them in again for the next, so a worker keeps some for as long as it stays busy.
#pragma once

#include <cstddef>

namespace plait::detail {

[[nodiscard]] void* allocate_large_frame(std::size_t size);
void free_large_frame(void* frame, std::size_t size) noexcept;

/// Whether the calling thread keeps any. One that does must call `drop_large_frames` before it sleeps.
void keep_large_frames(bool allowed) noexcept;
void drop_large_frames() noexcept;

}  // namespace plait::detail
