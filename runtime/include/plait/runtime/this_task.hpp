#pragma once

#include <plait/runtime/cancel_cause.hpp>
#include <plait/runtime/clock.hpp>
#include <plait/runtime/yield.hpp>

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

/// The running task, from a coroutine or from plain code that it calls.
namespace plait::this_task {

/// Names the task in logs, dumps and traces. In a trace each call begins an occurrence, such as a request, and a name
/// in parentheses is one that `plait-trace slowest` passes over. Throws `std::logic_error` outside a task.
void set_name(std::string_view name);

/// The task's name, or its nearest named parent's; empty if there is none.
std::string name();

/// False outside a task.
bool is_cancelled() noexcept;

/// Why the task was first cancelled, or `none` unless `is_cancelled()`. A child has the cause of its parent.
plait::cancel_cause cancel_cause() noexcept;

/// When the first of the enclosing time-outs runs out, if any does. As with cancellation, those beyond a `shield` or a
/// `spawn` do not count.
std::optional<steady_clock::time_point> deadline() noexcept;

/// A token that is stopped when the task is cancelled or timed out. Outside a task, or inside a `shield`, one that
/// never is.
std::stop_token stop_token();

}  // namespace plait::this_task
