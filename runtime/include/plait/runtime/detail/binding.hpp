// Rules on where and when a subtree of tasks may run. Tasks under none pay one test of a status bit.
#pragma once

#include <plait/runtime/lowlevel/spin_lock.hpp>

namespace plait::detail {

struct child_record;
class worker;

/// Runnable tasks that wait for a strand, or for the thread that they are pinned to.
class binding_queue {
 public:
  binding_queue() noexcept = default;
  binding_queue(const binding_queue&) = delete;
  binding_queue& operator=(const binding_queue&) = delete;
  ~binding_queue() { const lowlevel::spin_guard guard(lock_); }  // its last user may be just leaving

  /// True if the strand was free. Else the task waits here.
  bool enter_strand(child_record& task) noexcept;
  /// Returns the task that has the strand now, or null.
  child_record* leave_strand() noexcept;

  /// The first worker to call this becomes the thread, and gets null. Any other leaves the task here, and must wake the
  /// worker that is returned.
  worker* pass_to_thread(child_record& task, worker& caller) noexcept;
  /// For that thread. Null if no task waits.
  child_record* take_pinned() noexcept;

 private:
  void push(const lowlevel::spin_guard& locked, child_record& task) noexcept;
  child_record* pop(const lowlevel::spin_guard& locked) noexcept;

  lowlevel::spin_lock lock_;
  bool busy_ = false;
  worker* thread_ = nullptr;
  child_record* first_ = nullptr;
  child_record* last_ = nullptr;
};

struct binding {
  binding_queue* strand = nullptr;
  binding_queue* pin = nullptr;
  bool background = false;
};

}  // namespace plait::detail
