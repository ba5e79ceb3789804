#pragma once

#include <plait/runtime/lowlevel/compiler.hpp>

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>

namespace plait::http {
namespace internal {
struct access;
}

/// The value of a header or a parameter: a `std::string_view` that is empty if there is none, with the members by
/// which a `std::optional` tells that from an empty value.
class optional_view : public std::string_view {
 public:
  constexpr optional_view() noexcept = default;
  constexpr explicit optional_view(std::string_view text) noexcept : std::string_view(text), present_(true) {}

  constexpr bool has_value() const noexcept { return present_; }
  constexpr explicit operator bool() const noexcept { return present_; }
  constexpr std::string_view operator*() const noexcept { return {data(), size()}; }
  constexpr std::string_view value_or(std::string_view other) const noexcept { return present_ ? **this : other; }

 private:
  bool present_ = false;
};

struct field {
  std::string_view name;
  std::string_view value;
};

/// The header fields of a message, in order. Names are compared without regard to case. Any change ends the views that
/// it has given out.
class headers {
 public:
  class iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = field;
    using difference_type = std::ptrdiff_t;

    iterator() noexcept = default;
    explicit iterator(std::string_view lines) noexcept : rest_(lines), end_(lines.find('\r')) {}

    field operator*() const noexcept {
      const std::size_t colon = rest_.find(':');
      return {rest_.substr(0, colon), rest_.substr(colon + 2, end_ - colon - 2)};
    }
    iterator& operator++() noexcept { return *this = iterator(rest_.substr(end_ + 2)); }
    iterator operator++(int) noexcept {
      const iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const iterator& other) const noexcept { return rest_.size() == other.rest_.size(); }

   private:
    std::string_view rest_;
    std::size_t end_ = 0;
  };

  headers() noexcept = default;
  headers(std::initializer_list<field> fields);

  /// The first value of that name.
  optional_view get(std::string_view name) const noexcept PLAIT_LIFETIMEBOUND;
  /// Whether some field of that name has `token`, in any case, in its list of comma-separated values.
  bool has_token(std::string_view name, std::string_view token) const noexcept;

  /// Adds a field, without the blanks around its value. Throws `std::system_error(invalid_argument)` if the name is no
  /// token, or if the value has a control character other than a tab, and so could split the header.
  void add(std::string_view name, std::string_view value);
  /// The same, in place of all fields of that name.
  void set(std::string_view name, std::string_view value);
  void remove(std::string_view name);

  bool empty() const noexcept { return lines_.empty(); }
  iterator begin() const noexcept { return iterator(lines_); }
  iterator end() const noexcept { return {}; }

 private:
  friend internal::access;

  void append(std::string_view name, std::string_view value);

  std::string lines_;     // "name: value\r\n" for each, as HTTP/1.1 sends them
  bool is_plain_ = true;  // it has no field that the library sets or drops when it sends a message
};

}  // namespace plait::http
