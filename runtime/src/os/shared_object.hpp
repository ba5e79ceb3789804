// What changes when this copy of plait is in a shared object, such as a plug-in.
//
//  - The object is never unloaded, since signal handlers, detached threads and abandoned tasks may outlast any
//  `dlclose`.
//  - A thread's first use of a thread-local may call `malloc`, which a signal handler must not.
#pragma once

namespace plait::detail {

/// For a thread that has used a thread-local of plait's, and whose signal handlers will.
void note_thread_locals_exist() noexcept;

/// For a signal handler. In a shared object, false unless the thread has called the above.
bool handler_may_use_thread_locals() noexcept;

}  // namespace plait::detail
