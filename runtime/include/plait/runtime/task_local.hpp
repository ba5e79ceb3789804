#pragma once

#include <plait/runtime/lowlevel/frame_allocator.hpp>
#include <plait/runtime/lowlevel/work.hpp>

#include <string>

namespace plait {
namespace detail {

std::uint64_t new_local_key() noexcept;
/// The running task's value for `key`, or null.
const void* find_local(std::uint64_t key) noexcept;
/// `name="text"`, with a backslash before each quote and backslash of the text.
std::string quote_local(std::string_view name, std::string_view text);

struct task_locals;

/// Gives the running task one more value, or another for the same key, for as long as it lives.
class local_override {
 public:
  /// `shown` is what dumps say of the value, and lives as long as that; or null.
  local_override(std::uint64_t key, std::shared_ptr<const void> value, const std::string* shown = nullptr);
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
task<T> run_with_local(std::uint64_t key, std::shared_ptr<const void> value, const std::string* shown, task<T> body) {
  const local_override set(key, std::move(value), shown);
  slot<T> result;
  std::exception_ptr error = co_await settle(std::move(body), result);
  if constexpr (std::same_as<Value, std::string>) {
    if (local_observer* observer = error ? local_observer::current() : nullptr)
      observer->on_local_unwound(error, key, *static_cast<const Value*>(find_local(key)));
  }
  if (error) co_await fail_with(std::move(error));
  co_return result.take();
}

template <class T>
std::string plain_text(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return std::to_string(value);
  } else {
    static_assert(std::is_constructible_v<std::string, const T&>,
                  "this type is no text or number: after shown_as, pass a function that makes a std::string of it");
    return std::string(value);
  }
}

}  // namespace detail

/// The name under which dumps show a `task_local`: a string literal.
struct shown_as {
  consteval explicit shown_as(const char* literal) noexcept : name(literal) {}
  const char* name;
};

/// What `thread_local` is to a thread: the name of a value that follows a task from thread to thread. Every task starts
/// with the values of the task that started it, by `spawn` or in any other way. They are shared, and so read-only.
template <class T>
class task_local {
 public:
  task_local() noexcept = default;
  /// Task dumps show its value. `with` calls `to_text` once for each; text and numbers need none.
  explicit task_local(shown_as label, std::string (*to_text)(const T&) = &detail::plain_text<T>) noexcept
      : name_(label.name), to_text_(to_text) {}
  task_local(const task_local&) = delete;
  task_local& operator=(const task_local&) = delete;
  ~task_local() = default;

  /// Awaits `what`, in which this has `value`. Cancelled: so is `what`.
  template <lowlevel::work W>
  auto with(T value, W&& what) const {
    const std::string* shown = nullptr;
    std::shared_ptr<const void> held = share(std::move(value), shown);
    return detail::run_with_local<T>(key_, std::move(held), shown, lowlevel::as_task(std::forward<W>(what)));
  }

  /// The running task's value, which lasts at least as long as the caller; null if it has none, or outside a task.
  const T* get() const noexcept { return static_cast<const T*>(detail::find_local(key_)); }

  T value_or(T other) const {
    const T* value = get();
    return value != nullptr ? *value : std::move(other);
  }

 private:
  std::shared_ptr<const void> share(T&& value, const std::string*& shown) const {
    if (to_text_ == nullptr) return std::allocate_shared<T>(lowlevel::frame_allocator<std::byte>(), std::move(value));
    std::string text = detail::quote_local(name_, to_text_(value));
    const auto both = std::make_shared<const std::pair<T, std::string>>(std::move(value), std::move(text));
    shown = &both->second;
    return {both, std::addressof(both->first)};
  }

  std::uint64_t key_ = detail::new_local_key();
  const char* name_ = nullptr;
  std::string (*to_text_)(const T&) = nullptr;
};

}  // namespace plait
