#pragma once

#include <plait/runtime/lowlevel/children.hpp>

namespace plait {
namespace detail {

std::uint64_t new_local_key() noexcept;
/// The running task's value for `key`, or null.
const void* find_local(std::uint64_t key) noexcept;

/// Makes a child that has the running task's values and this one. It must then become the lead of a group.
child_record& make_child_with_local(std::uint64_t key, std::shared_ptr<const void> value, spawn_site site);

template <class T>
task<T> run_with_local(std::uint64_t key, std::shared_ptr<const void> value, task<T> body, spawn_site site) {
  lowlevel::children children;
  slot<T> result;
  child_record& child = make_child_with_local(key, std::move(value), site);
  child.resume = body.release(result);
  children.lead(child);
  co_await children.join();
  if (children.interrupted()) children.throw_interrupted();
  co_return result.take();
}

}  // namespace detail

/// What `thread_local` is to a thread: the name of a value that follows a task from thread to thread. Every task starts
/// with the values of the task that started it, by `spawn` or in any other way. They are shared, and so read-only.
template <class T>
class task_local {
 public:
  task_local() noexcept = default;
  task_local(const task_local&) = delete;
  task_local& operator=(const task_local&) = delete;
  ~task_local() = default;

  /// Awaits `what`, in which this has `value`. Cancelled: so is `what`.
  template <detail::work W>
  auto with(T value, W&& what, spawn_site site = PLAIT_HERE) const {
    return detail::run_with_local(key_, std::make_shared<const T>(std::move(value)),
                                  detail::as_task(std::forward<W>(what)), site);
  }

  /// The running task's value, which lasts at least as long as the caller; null if it has none, or outside a task.
  const T* get() const noexcept { return static_cast<const T*>(detail::find_local(key_)); }

  T value_or(T other) const {
    const T* value = get();
    return value != nullptr ? *value : std::move(other);
  }

 private:
  std::uint64_t key_ = detail::new_local_key();
};

}  // namespace plait
