#pragma once

#include <plait/http/headers.hpp>

#include <cstdint>
#include <vector>

namespace plait::http {

/// The decoded names and values of a query string, or of a body of type `application/x-www-form-urlencoded`.
class form {
 public:
  form() noexcept = default;
  /// A `+` is a space, and a `%` that starts no escape stands for itself.
  explicit form(std::string_view encoded);

  /// The first value of that name, and all of them.
  optional_view get(std::string_view name) const noexcept PLAIT_LIFETIMEBOUND;
  std::vector<std::string_view> get_all(std::string_view name) const PLAIT_LIFETIMEBOUND;

  std::size_t size() const noexcept { return ends_.size() / 2; }
  /// Throws `std::out_of_range` past the last.
  field at(std::size_t index) const PLAIT_LIFETIMEBOUND;

 private:
  std::string text_;
  std::vector<std::uint32_t> ends_;  // in `text_`, of each name and each value
};

/// Escapes every byte but letters, digits and "-._~", so that `text` is one segment of a path, or one value of a query.
std::string percent_encode(std::string_view text);

}  // namespace plait::http
