#pragma once

#include <plait/runtime/detail/context.hpp>

namespace plait::detail {

class worker;

/// A thread's context, with the parts that inline code does not need.
struct thread_state : thread_context {
  worker* self = nullptr;           // null on a thread that belongs to no runtime
  std::uint16_t runtime_id = 0;     // zero there
  bool awaits_job = false;          // it is in `get()`, for a job that another thread has started
  int outer_exceptions = 0;         // in flight in the tasks that wait for the job which runs in place
  std::uintptr_t inline_limit = 0;  // `get()` runs a job in place only while the stack is above this address

  // For the profiler's signal handler. Whatever runs a task's code must set both, as `advance_task` does.
  std::uintptr_t loop_stack = 0;  // the task's native frames lie below this address; zero between tasks
  resumption resumed;             // the outermost of those frames; null while the task's callable is called
};

/// The runtime's own access to `this_thread()`, for functions that no coroutine can inline.
extern constinit thread_local thread_state current asm("plait_thread_context");

}  // namespace plait::detail
