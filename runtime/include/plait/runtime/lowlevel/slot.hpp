#pragma once

#include <plait/runtime/result.hpp>

#include <memory>

namespace plait {
namespace lowlevel {

/// Room for a result that may never come. `T` may be a reference or `void`.
template <class T>
class slot {
 public:
  template <class... Args>
  void put(Args&&... args) {
    value_.emplace(std::forward<Args>(args)...);
  }
  T take() { return std::move(*value_); }  // NOLINT(bugprone-unchecked-optional-access)

 private:
  std::optional<T> value_;
};

/// A number or a pointer needs no record of whether it has come.
template <class T>
  requires std::is_scalar_v<T>
class slot<T> {
 public:
  slot() noexcept {}  // NOLINT(*-member-init, *-use-equals-default, *UninitializedObject): `put` comes first
  /// Only before it is filled.
  slot(slot&& /*other*/) noexcept {}  // NOLINT(*-member-init, *UninitializedObject)
  slot& operator=(slot&&) = delete;
  ~slot() = default;

  template <class... Args>
  void put(Args&&... args) {
    std::construct_at(&value_, std::forward<Args>(args)...);
  }
  T take() const noexcept { return value_; }  // NOLINT(*UndefReturn)

 private:
  std::remove_cv_t<T> value_;
};

template <class T>
class slot<T&> {
 public:
  void put(T& value) noexcept { value_ = std::addressof(value); }
  T& take() const noexcept { return *value_; }

 private:
  T* value_ = nullptr;
};

template <>
class slot<void> {
 public:
  static void take() noexcept {}
};

}  // namespace lowlevel

namespace detail {

using lowlevel::slot;

template <class T>
value_of<T> take_value([[maybe_unused]] slot<T>& result) {
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return result.take();
  }
}

/// Fills `result` with what `f` returns, which may be nothing.
template <class T, class F>
void fill([[maybe_unused]] slot<T>& result, F&& f) {
  if constexpr (std::is_void_v<T>) {
    std::forward<F>(f)();
  } else {
    result.put(std::forward<F>(f)());
  }
}

}  // namespace detail
}  // namespace plait
