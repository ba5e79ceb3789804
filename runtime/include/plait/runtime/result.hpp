#pragma once

#include <plait/runtime/lowlevel/throw.hpp>

#include <concepts>
#include <optional>
#include <system_error>
#include <type_traits>
#include <utility>
#include <variant>

namespace plait {

namespace lowlevel {
/// What stands for a `T` in a tuple or variant.
template <class T>
using value_of = std::conditional_t<std::is_void_v<T>, std::monostate, std::remove_cvref_t<T>>;
}  // namespace lowlevel

namespace detail {
using lowlevel::value_of;
}  // namespace detail

/// A value or an error code, with the members of `std::expected<T, std::error_code>`.
template <class T = void>
class [[nodiscard]] result {
  using stored = lowlevel::value_of<T>;
  static constexpr bool is_void = std::is_void_v<T>;

 public:
  using value_type = T;
  using error_type = std::error_code;

  // NOLINTBEGIN(*-explicit-*, bugprone-unchecked-optional-access)
  result()
    requires std::default_initializable<stored>
      : value_(std::in_place) {}
  template <class U = stored>
    requires(!is_void && std::convertible_to<U, stored> && !std::same_as<std::remove_cvref_t<U>, result> &&
             !std::same_as<std::remove_cvref_t<U>, std::error_code>)
  result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}
  template <class... Args>
  explicit result(std::in_place_t /*tag*/, Args&&... args) : value_(std::in_place, std::forward<Args>(args)...) {}
  /// A failure.
  result(std::error_code error) noexcept : error_(error) {}

  bool has_value() const noexcept { return value_.has_value(); }
  explicit operator bool() const noexcept { return has_value(); }

  /// The error; an empty code if there is a value.
  const std::error_code& error() const noexcept { return error_; }
  std::error_code error_or(std::error_code other) const noexcept { return has_value() ? other : error_; }

  /// The value, or throws the error as a `std::system_error`.
  decltype(auto) value() & { return checked(*this); }
  decltype(auto) value() const& { return checked(*this); }
  decltype(auto) value() && { return checked(std::move(*this)); }

  decltype(auto) operator*() & noexcept { return unchecked(*this); }
  decltype(auto) operator*() const& noexcept { return unchecked(*this); }
  decltype(auto) operator*() && noexcept { return unchecked(std::move(*this)); }
  stored* operator->() noexcept { return &*value_; }
  const stored* operator->() const noexcept { return &*value_; }

  template <class U = stored>
  stored value_or(U&& other) const& {
    return value_.value_or(std::forward<U>(other));
  }
  template <class U = stored>
  stored value_or(U&& other) && {
    return std::move(value_).value_or(std::forward<U>(other));
  }

  template <class... Args>
  decltype(auto) emplace(Args&&... args) {
    value_.emplace(std::forward<Args>(args)...);
    error_.clear();
    return **this;
  }
  void swap(result& other) noexcept(std::is_nothrow_move_constructible_v<stored>) { std::swap(*this, other); }

  // clang-format off
  template <class F> auto and_then(F&& f) const& { return chain(*this, f); }
  template <class F> auto and_then(F&& f) && { return chain(std::move(*this), f); }
  template <class F> auto transform(F&& f) const& { return map(*this, f); }
  template <class F> auto transform(F&& f) && { return map(std::move(*this), f); }
  template <class F> result or_else(F&& f) const& { return has_value() ? *this : result(f(error_)); }
  template <class F> result or_else(F&& f) && { return has_value() ? std::move(*this) : result(f(error_)); }
  template <class F> result transform_error(F&& f) const& { return or_else(f); }
  template <class F> result transform_error(F&& f) && { return std::move(*this).or_else(f); }
  // clang-format on

  friend bool operator==(const result&, const result&) = default;
  template <class U>
    requires(!is_void && !std::same_as<U, result>)
  bool operator==(const U& other) const {
    return has_value() && *value_ == other;
  }

 private:
  template <class Self>
  static decltype(auto) unchecked([[maybe_unused]] Self&& self) noexcept {
    if constexpr (!is_void) return *std::forward<Self>(self).value_;
  }
  // NOLINTEND(*-explicit-*, bugprone-unchecked-optional-access)

  template <class Self>
  static decltype(auto) checked(Self&& self) {
    if (!self.has_value()) lowlevel::throw_error(self.error_, "result::value");
    return unchecked(std::forward<Self>(self));
  }

  template <class Self, class F>
  static decltype(auto) apply([[maybe_unused]] Self&& self, F& f) {
    if constexpr (is_void) {
      return f();
    } else {
      return f(*std::forward<Self>(self));
    }
  }

  template <class Self, class F>
  static auto chain(Self&& self, F& f) {
    using next = std::remove_cvref_t<decltype(apply(std::forward<Self>(self), f))>;
    return self.has_value() ? apply(std::forward<Self>(self), f) : next(self.error_);
  }

  template <class Self, class F>
  static auto map(Self&& self, F& f) {
    using next = result<std::remove_cvref_t<decltype(apply(std::forward<Self>(self), f))>>;
    if (!self.has_value()) return next(self.error_);
    if constexpr (std::is_void_v<typename next::value_type>) {
      apply(std::forward<Self>(self), f);
      return next();
    } else {
      return next(std::in_place, apply(std::forward<Self>(self), f));
    }
  }

  std::optional<stored> value_;
  std::error_code error_;
};

}  // namespace plait
