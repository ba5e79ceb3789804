// Finds a runtime's tasks by walking the pool of records, so that spawning maintains no list.
#pragma once

#include <plait/runtime/detail/context.hpp>

#include <functional>

namespace plait::detail {

/// Calls `visit` for every root task of a runtime that is alive throughout, holding a reference to it and no lock.
/// `drop` gives the reference up.
void for_each_root_task(std::uint16_t runtime_id, const std::function<void(task_record&)>& visit,
                        const std::function<void(task_record&)>& drop) noexcept;

/// Calls `visit` with the status of every task of a runtime that has not ended, children included, under a spin lock.
void for_each_task_status(std::uint16_t runtime_id, const std::function<void(std::uint32_t)>& visit) noexcept;

/// Calls `visit` for every task of the process that has not ended, under a spin lock. It holds no reference, so only
/// the record's atomic members may be used.
void for_each_live_record(const std::function<void(task_record&)>& visit) noexcept;

}  // namespace plait::detail
