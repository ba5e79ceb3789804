// Rules on where and when a subtree of tasks may run. Tasks under none pay one test of a status bit.
#pragma once

#include <plait/runtime/lowlevel/spin_lock.hpp>

namespace plait::detail {

struct child_record;

/// Runnable tasks that wait for a strand or for a thread.
struct lane {
  lane() noexcept = default;
  lane(const lane&) = delete;
  lane& operator=(const lane&) = delete;
  ~lane() { const lowlevel::spin_guard guard(lock); }  // its last user may be just leaving

  // These need the lock.
  void push(child_record& task) noexcept;
  child_record* pop() noexcept;

  lowlevel::spin_lock lock;
  bool busy = false;         // a strand's: one of its tasks is running, or is about to
  worker* thread = nullptr;  // a pin's, once its first task has run
  child_record* first = nullptr;
  child_record* last = nullptr;
};

struct binding {
  lane* strand = nullptr;
  lane* pin = nullptr;
  bool background = false;
};

}  // namespace plait::detail
