// Runs unchanged C++ in Relacy's simulation of threads and of the C++ memory model.
//
// The code under test is compiled with -fsanitize=thread, but linked with this checker in place of ThreadSanitizer. So
// the compiler reports every atomic operation, fence and plain access. Threads are fibers, which may switch at each
// atomic operation and system call. A load may give any recent value that its ordering allows. A run fails on a data
// race, a use after free, a deadlock, a livelock, or a `require` that does not hold.
#pragma once

#include <cstdint>

namespace model {

/// Makes `body` known to the program by a name. Each run starts afresh, with static variables as they were.
struct definition {
  definition(const char* called, void (*what)()) noexcept;

  const char* name;
  void (*body)();
  const definition* next;
};

[[noreturn]] void fail(const char* why) noexcept;
inline void require(bool holds, const char* what_went_wrong) noexcept {
  if (!holds) fail(what_went_wrong);
}

/// A number below `limit`, which follows from the number of the run.
unsigned choose(unsigned limit) noexcept;

/// -1 if there are too many.
int start_thread(void (*body)(void*), void* argument) noexcept;
void join_thread(int thread) noexcept;

/// Calls each on a thread of its own, and waits for them all.
template <class... Bodies>
void together(Bodies... bodies) {
  const int threads[] = {start_thread([](void* body) { (*static_cast<Bodies*>(body))(); }, &bodies)...};
  for (const int thread : threads) join_thread(thread);
}

/// Lets other threads run for a while, and orders nothing.
void dawdle() noexcept;

/// Like `dawdle`, but the thread uses CPU time, and may take its timer's signal.
void compute() noexcept;

/// Each of them loses its CPU for a long time, at its next atomic operation or system call.
void stall_other_threads() noexcept;

bool is_in_epoll_set(int fd) noexcept;
/// Whether the calling thread may use only one of the machine's two CPUs.
bool affinity_is_narrowed() noexcept;

/// Blocks threads without the runtime's knowledge, as a user's own lock does.
class latch {
 public:
  explicit latch(int count = 1) noexcept : left_(count) {}
  void count_down() noexcept;
  void wait() noexcept;
  /// Unlike `wait`, orders nothing.
  bool is_open() const noexcept;

 private:
  int left_;
};

// For the mutants, the stubs and the replaced headers.

/// Whether this program was asked to apply that mutant.
[[gnu::const]] bool mutated(int mutant) noexcept;
/// The thread is spinning.
void relax() noexcept;
/// Whether a runtime starts its monitor and its housekeeper. False at the start of each run.
extern bool with_monitor;

}  // namespace model
