// The small grammars that both versions of HTTP share.
#pragma once

#include <plait/http/headers.hpp>

#include <array>
#include <charconv>
#include <cstdint>
#include <ctime>
#include <optional>

namespace plait::http::internal {

constexpr char to_lower(char c) noexcept { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
constexpr bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }
constexpr bool is_alphanumeric(char c) noexcept { return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'z'); }
constexpr bool is_control(char c) noexcept { return static_cast<unsigned char>(c) < 0x20 || c == 0x7f; }

/// Equal but for the case of ASCII letters.
constexpr bool same_word(std::string_view a, std::string_view b) noexcept {
  if (a.size() != b.size()) return false;
  for (std::size_t at = 0; at < a.size(); ++at) {
    if (a[at] != b[at] && to_lower(a[at]) != to_lower(b[at])) return false;
  }
  return true;
}

/// Without the blanks around it.
std::string_view trim(std::string_view text) noexcept;
/// Removes from `text` the part before the first `separator`, and that too, and returns the part.
std::string_view take_until(std::string_view& text, char separator) noexcept;

/// Whether it can be a method, or the name of a field.
bool is_token(std::string_view text) noexcept;
/// Whether it can be the value of `Host`.
bool is_authority(std::string_view text) noexcept;
/// Digits alone. One that is too large gives the largest.
std::optional<std::uint64_t> parse_number(std::string_view text) noexcept;

/// The digits of a number.
class digits {
 public:
  explicit digits(std::uint64_t number, int base = 10) noexcept
      : size_(static_cast<std::size_t>(std::to_chars(text_.data(), text_.data() + text_.size(), number, base).ptr -
                                       text_.data())) {}
  std::string_view view() const noexcept PLAIT_LIFETIMEBOUND { return {text_.data(), size_}; }

 private:
  std::array<char, 20> text_{};
  std::size_t size_;
};

/// Appends `text` with its escapes decoded. False if some `%` starts no escape, which it then copies.
bool percent_decode(std::string_view text, std::string& into, bool plus_is_space = false);
void append_escaped(std::string& into, char byte);

/// Whether a field describes one connection or the framing of one message, and so is never passed on as it is.
bool is_hop_by_hop(std::string_view name) noexcept;

/// Calls `use(field)` for the others, but for those that `Connection` names.
template <class Use>
void for_each_end_to_end(const headers& fields, Use use) {
  // Joined first, or each field would search all the others.
  std::string named;
  for (const field each : fields) {
    if (same_word(each.name, "Connection")) named.append(each.value).push_back(',');
  }
  const auto is_named = [&](std::string_view name) {
    for (std::string_view rest = named; !rest.empty();) {
      if (same_word(trim(take_until(rest, ',')), name)) return true;
    }
    return false;
  };
  for (const field each : fields) {
    if (!is_hop_by_hop(each.name) && !is_named(each.name)) use(each);
  }
}

/// As in "Sun, 06 Nov 1994 08:49:37 GMT".
std::string format_date(std::time_t when);
std::optional<std::time_t> parse_date(std::string_view text);
/// The present, formatted. The view is this thread's, so use it before the next await.
std::string_view current_date();

/// Whether a response with this status never has a body.
constexpr bool is_bodiless(int status) noexcept { return status < 200 || status == 204 || status == 304; }

/// Throws `std::system_error(invalid_argument, what)`.
[[noreturn]] void throw_invalid(const std::string& what);

}  // namespace plait::http::internal
