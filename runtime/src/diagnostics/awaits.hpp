// The chain of awaits of a task that is parked, or has just been woken.
#pragma once

#include <plait/runtime/task.hpp>

namespace plait::detail {

/// Calls `visit` with the location and the frame of each, innermost first, until that returns false. The task must not
/// run meanwhile.
template <class Visit>
void for_each_parked_await(resumption where, Visit visit) {
  for (;;) {
    if (step* next = where.as_step()) where = static_cast<awaiting_step*>(next)->coroutine();
    void* frame = where.as_frame();
    if (frame == nullptr) return;
    const promise_base& promise = std::coroutine_handle<promise_base>::from_address(frame).promise();
    if (!visit(promise.last_await(frame), frame)) return;
    where = promise.caller();
  }
}

}  // namespace plait::detail
