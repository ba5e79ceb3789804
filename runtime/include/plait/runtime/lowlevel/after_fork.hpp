// The child of a `fork` has a copy of the process's state, taken at any instant, and none of the threads that were
// changing it. So each piece of state that all runtimes share mends itself in the child, by forgetting what may be half
// done. Holding the locks across the fork instead could deadlock the parent: `fork` waits for malloc's locks, whose
// holder may be a stopped thread, and to resume that one the monitor may need the pools.
#pragma once

#include <pthread.h>

#include <plait/runtime/lowlevel/compiler.hpp>

#ifdef PLAIT_THREAD_SANITIZER
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" [[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);
// NOLINTEND(readability-identifier-naming)
#endif

namespace plait::lowlevel {

/// Has a lambda that captures nothing called in every child, on its only thread. Call it from a `[[gnu::constructor]]`
/// function, or when the state is created.
template <class Mend>
void after_fork(Mend /*mend*/) noexcept {
  pthread_atfork(nullptr, nullptr, [] {
#ifdef PLAIT_THREAD_SANITIZER
    // It does not know that the other threads are gone, and would see races with them.
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    Mend()();
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
#else
    Mend()();
#endif
  });
}

}  // namespace plait::lowlevel
