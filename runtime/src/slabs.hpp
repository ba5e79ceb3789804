// The process's store of 64 KiB slabs, from which frames, records and queue segments are cut. Address space is mapped
// 2 MiB at a time and never unmapped; `trim_slabs` gives the pages of empty slabs back.
#pragma once

#include <cstddef>
#include <string>

namespace plait::detail {

constexpr std::size_t slab_size = std::size_t{64} << 10;

/// An aligned slab, which holds what it held when it was given back, or zeros. Null if the system has no memory.
/// Ordinary requests leave a reserve that is enough to queue every record, so that an `essential` one cannot fail.
void* take_slab(bool essential) noexcept;
void give_slab(void* slab) noexcept;

/// Makes a slab that was taken one of those that `visit_listed_slab` visits, until it is given back.
void list_slab(void* slab) noexcept;

/// Calls `visit` for the first listed slab at or after `cursor`, and moves the cursor past it. The slab cannot be given
/// back during the call. False if there is none.
bool visit_listed_slab(std::size_t& cursor, void (*visit)(void* slab, void* argument), void* argument) noexcept;

/// Where the listed slabs are, as members of a JSON object for a debugger.
std::string describe_store_layout();

/// Whether `trim_slabs` has anything to do.
bool slabs_need_trimming() noexcept;
void trim_slabs() noexcept;

}  // namespace plait::detail
