#include "message/text.hpp"

#include <algorithm>
#include <cstdio>
#include <system_error>

namespace plait::http::internal {
namespace {

/// Which bytes are letters, digits or among `others`.
consteval std::array<bool, 256> alphanumeric_or(std::string_view others) {
  std::array<bool, 256> table{};
  for (char c = 0; c < 0x7f; ++c)
    table[static_cast<unsigned char>(c)] = is_alphanumeric(c) || others.find(c) != std::string_view::npos;
  return table;
}

bool all_in(std::string_view text, const std::array<bool, 256>& table) noexcept {
  return std::ranges::all_of(text, [&](char c) { return table[static_cast<unsigned char>(c)]; });
}

}  // namespace

std::string_view trim(std::string_view text) noexcept {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view take_until(std::string_view& text, char separator) noexcept {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

bool is_token(std::string_view text) noexcept {
  static constexpr auto allowed = alphanumeric_or("!#$%&'*+-.^_`|~");
  return !text.empty() && all_in(text, allowed);
}

bool is_authority(std::string_view text) noexcept {
  static constexpr auto in_name = alphanumeric_or("-._~%!$&'()*+;=");
  static constexpr auto in_brackets = alphanumeric_or("-._~%:");
  const bool bracketed = text.starts_with('[');
  const std::size_t end = text.find(bracketed ? ']' : ':');
  if (bracketed && end == std::string_view::npos) return false;
  const std::string_view host = bracketed ? text.substr(1, end - 1) : text.substr(0, end);
  const std::string_view port = text.substr(bracketed ? end + 1 : host.size());
  return !host.empty() && all_in(host, bracketed ? in_brackets : in_name) &&
         (port.empty() || (port.front() == ':' && std::ranges::all_of(port.substr(1), is_digit)));
}

std::optional<std::uint64_t> parse_number(std::string_view text) noexcept {
  if (text.empty() || !std::ranges::all_of(text, is_digit)) return std::nullopt;
  std::uint64_t number = UINT64_MAX;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

bool percent_decode(std::string_view text, std::string& into, bool plus_is_space) {
  bool well_formed = true;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(plus_is_space && text[at] == '+' ? ' ' : text[at]);
    if (byte == '%') {
      const char* const first = text.data() + at + 1;
      unsigned char value = 0;
      if (text.size() - at > 2 && std::from_chars(first, first + 2, value, 16).ptr == first + 2) {
        byte = value;
        at += 2;
      } else {
        well_formed = false;
      }
    }
    into.push_back(static_cast<char>(byte));
  }
  return well_formed;
}

void append_escaped(std::string& into, char byte) {
  constexpr std::string_view hexadecimal = "0123456789ABCDEF";
  const auto value = static_cast<unsigned char>(byte);
  into.append({'%', hexadecimal[value / 16], hexadecimal[value % 16]});
}

bool is_hop_by_hop(std::string_view name) noexcept {
  static constexpr std::array<std::string_view, 8> names{
      "connection", "content-length", "keep-alive",        "proxy-connection",
      "te",         "trailer",        "transfer-encoding", "upgrade"};
  return std::ranges::any_of(names, [&](std::string_view each) { return same_word(name, each); });
}

std::string format_date(std::time_t when) {
  // Not strftime, whose names follow the locale.
  const char* const days = "SunMonTueWedThuFriSat";
  const char* const months = "JanFebMarAprMayJunJulAugSepOctNovDec";
  std::tm parts{};
  ::gmtime_r(&when, &parts);
  std::array<char, 80> text{};
  std::snprintf(text.data(), text.size(), "%.3s, %02d %.3s %04d %02d:%02d:%02d GMT", days + 3 * parts.tm_wday,
                parts.tm_mday, months + 3 * parts.tm_mon, parts.tm_year + 1900, parts.tm_hour, parts.tm_min,
                parts.tm_sec);
  return text.data();
}

std::optional<std::time_t> parse_date(std::string_view text) {
  const std::string terminated(text);
  for (const char* format : {"%a, %d %b %Y %H:%M:%S GMT", "%a, %d-%b-%y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y"}) {
    std::tm parts{};
    const char* const end = ::strptime(terminated.c_str(), format, &parts);
    if (end != nullptr && *end == '\0') return ::timegm(&parts);
  }
  return std::nullopt;
}

// Never inlined, since a coroutine may keep a thread-local's address across an await.
[[gnu::noinline]] std::string_view current_date() {
  thread_local std::time_t formatted_at = -1;
  thread_local std::array<char, 29> text;
  if (const std::time_t now = std::time(nullptr); now != formatted_at) {
    format_date(now).copy(text.data(), text.size());
    formatted_at = now;
  }
  return {text.data(), text.size()};
}

void throw_invalid(const std::string& what) {
  throw std::system_error(std::make_error_code(std::errc::invalid_argument), what);
}

}  // namespace plait::http::internal
