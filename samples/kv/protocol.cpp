#include "kv/protocol.hpp"

#include <algorithm>
#include <array>

namespace kv {
namespace {

constexpr std::size_t most_words = 1024;
constexpr std::size_t longest_line = 65536;

/// Takes a line such as "$5\r\n" off the front of `rest`. Empty if it is not all there yet.
std::optional<std::size_t> take_length(std::string_view& rest, char kind, std::size_t most) {
  if (rest.empty()) return std::nullopt;
  if (rest.front() != kind) throw protocol_error(std::string("expected '") + kind + "'");
  std::size_t length = 0;
  std::size_t at = 1;
  for (; at < rest.size() && rest[at] >= '0' && rest[at] <= '9'; ++at) {
    length = length * 10 + static_cast<std::size_t>(rest[at] - '0');
    if (length > most || at > 20) throw protocol_error("a length is over " + std::to_string(most));
  }
  if (rest.size() < at + 2) return std::nullopt;
  if (at == 1 || rest[at] != '\r' || rest[at + 1] != '\n') throw protocol_error("invalid length");
  rest.remove_prefix(at + 2);
  return length;
}

std::size_t parse_array(std::string_view bytes, words& command) {
  std::string_view rest = bytes;
  const std::optional<std::size_t> count = take_length(rest, '*', most_words);
  if (!count) return 0;
  while (command.size() < *count) {
    const std::optional<std::size_t> length = take_length(rest, '$', command_limit);
    if (!length || rest.size() < *length + 2) return 0;
    if (rest.substr(*length, 2) != "\r\n") throw protocol_error("a string is longer than its length");
    command.push_back(rest.substr(0, *length));
    rest.remove_prefix(*length + 2);
  }
  return bytes.size() - rest.size();
}

std::size_t parse_line(std::string_view bytes, words& command) {
  const std::size_t end = bytes.substr(0, longest_line).find('\n');
  if (end == std::string_view::npos) {
    if (bytes.size() >= longest_line) throw protocol_error("a line is over " + std::to_string(longest_line) + " bytes");
    return 0;
  }
  for (std::string_view line = bytes.substr(0, end); !line.empty();) {
    const std::size_t length = std::min(line.find_first_of(" \t\r"), line.size());
    if (length != 0) command.push_back(line.substr(0, length));
    line.remove_prefix(std::min(length + 1, line.size()));
  }
  return end + 1;
}

}  // namespace

std::size_t parse_command(std::string_view bytes, words& command) {
  command.clear();
  const std::size_t length = bytes.starts_with('*') ? parse_array(bytes, command) : parse_line(bytes, command);
  if (length == 0 && bytes.size() >= command_limit)
    throw protocol_error("a command is over " + std::to_string(command_limit) + " bytes");
  return length;
}

std::optional<std::int64_t> parse_integer(std::string_view text) noexcept {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

void add_number(plait::buffered_writer& out, char kind, std::int64_t number) {
  std::array<char, 24> line{kind};
  char* end = std::to_chars(&line[1], &line[22], number).ptr;
  end = std::copy_n("\r\n", 2, end);
  out.append(std::string_view(line.data(), end));
}

void add_string(plait::buffered_writer& out, std::string_view text) {
  add_number(out, '$', std::ssize(text));
  out.append(text);
  out.append("\r\n");
}

void add_null(plait::buffered_writer& out) { out.append("$-1\r\n"); }

void add_error(plait::buffered_writer& out, std::string message) {
  std::ranges::replace_if(message, [](char letter) { return letter == '\r' || letter == '\n'; }, ' ');
  out.append("-ERR " + message + "\r\n");
}

}  // namespace kv
