// The calls that this folder and scheduler/ make into later ones: those below, and
// `children::child_ended`, which a public header declares. Besides these, any folder may call the probes.
#pragma once

#include <plait/runtime/detail/context.hpp>

namespace plait::detail {

/// Whether the runtime with this id came from the parent of a `fork`, and the error for using such a one.
bool is_inherited_runtime(std::uint16_t id) noexcept;
[[noreturn]] void throw_inherited();

/// Runs a task whose status says `bound`, if it may run here and now.
void run_bound(task_record& record) noexcept;

/// Turns the offer of a `fork_join`, which a worker has taken from a queue, into its successor.
void accept_offer(task_record& offer) noexcept;

/// `cancel` for a task whose status says `forks`.
void cancel_forking_task(task_record& task) noexcept;

}  // namespace plait::detail
