#pragma once

#include <plait/runtime/lowlevel/work.hpp>

#include <string>

namespace plait {
namespace detail {

std::uint64_t new_local_key() noexcept;
/// The running task's value for `key`, or null.
const void* find_local(std::uint64_t key) noexcept;

struct task_locals;

/// Gives the running task one more value, or another for the same key, for as long as it lives.
class local_override {
 public:
  local_override(std::uint64_t key, std::shared_ptr<const void> value);
  local_override(const local_override&) = delete;
  local_override& operator=(const local_override&) = delete;
  ~local_override();

 private:
  task_locals* outer_;  // holds a reference
};

/// Receives the text values that a failure leaves behind: see `lowlevel::failure_observer`.
class local_observer {
 public:
  static constexpr std::uint64_t key = UINT64_MAX;  // `new_local_key` counts up from 1

  /// The running task's, or null.
  static local_observer* current() noexcept {
    return static_cast<local_observer*>(const_cast<void*>(find_local(key)));  // NOLINT(*-const-cast): it is mutable
  }

  /// `error` is leaving the `with` that set `value`.
  virtual void on_local_unwound(const std::exception_ptr& error, std::uint64_t local,
                                const std::string& value) noexcept = 0;

 protected:
  ~local_observer() = default;
};

template <class Value, class T>
task<T> run_with_local(std::uint64_t key, std::shared_ptr<const void> value, task<T> body) {
  const local_override set(key, std::move(value));
  slot<T> result;
  std::exception_ptr error = co_await settle(std::move(body), result);
  if constexpr (std::same_as<Value, std::string>) {
    if (local_observer* observer = error ? local_observer::current() : nullptr)
      observer->on_local_unwound(error, key, *static_cast<const Value*>(find_local(key)));
  }
  if (error) co_await fail_with(std::move(error));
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
  template <lowlevel::work W>
  auto with(T value, W&& what) const {
    return detail::run_with_local<T>(key_, std::make_shared<const T>(std::move(value)),
                                     lowlevel::as_task(std::forward<W>(what)));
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
