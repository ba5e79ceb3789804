#include "kv/protocol.hpp"

#include <algorithm>
#include <array>
#include <cctype>

namespace kv {
namespace {

constexpr std::size_t most_words = 1024;
constexpr std::size_t longest_line = 65536;
constexpr std::size_t kept_line_capacity = 4096;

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

bool is_space(char letter) { return std::isspace(static_cast<unsigned char>(letter)) != 0; }

char take_letter(std::string_view& rest) {
  const char letter = rest.front();
  rest.remove_prefix(1);
  return letter;
}

/// Takes what follows a backslash between double quotes, and returns the byte that it stands for.
char take_escape(std::string_view& rest) {
  const char letter = take_letter(rest);
  if (letter == 'x' && rest.size() >= 2) {
    unsigned char byte = 0;
    const std::string_view digits = rest.substr(0, 2);
    if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end()) {
      rest.remove_prefix(2);
      return static_cast<char>(byte);
    }
  }
  const std::size_t known = std::string_view("nrtba").find(letter);
  return known == std::string_view::npos ? letter : "\n\r\t\b\a"[known];
}

/// Takes what follows an opening `quote`, and adds the text to `out`. The closing quote must end the word. Between
/// single quotes, the only escape is that of a single quote.
void take_quoted(std::string_view& rest, char quote, std::string& out) {
  while (!rest.empty() && rest.front() != quote) {
    const char letter = take_letter(rest);
    const bool escapes = letter == '\\' && (quote == '"' ? !rest.empty() : rest.starts_with(quote));
    out += escapes ? take_escape(rest) : letter;
  }
  if (rest.empty() || (rest.size() > 1 && !is_space(rest[1]))) throw protocol_error("unbalanced quotes in request");
  rest.remove_prefix(1);
}

/// Takes one word off the front of `rest`, and adds its text to `out`.
void take_word(std::string_view& rest, std::string& out) {
  while (!rest.empty()) {
    const char letter = take_letter(rest);
    if (letter == ' ' || letter == '\t' || letter == '\r') return;
    if (letter == '"' || letter == '\'') return take_quoted(rest, letter, out);
    out += letter;
  }
}

}  // namespace

std::size_t command_parser::parse_array(std::string_view bytes) {
  std::string_view rest = bytes;
  const std::optional<std::size_t> count = take_length(rest, '*', most_words);
  if (!count) return 0;
  while (command_.size() < *count) {
    const std::optional<std::size_t> length = take_length(rest, '$', command_limit);
    if (!length || rest.size() < *length + 2) return 0;
    if (rest.substr(*length, 2) != "\r\n") throw protocol_error("a string is longer than its length");
    command_.push_back(rest.substr(0, *length));
    rest.remove_prefix(*length + 2);
  }
  return bytes.size() - rest.size();
}

std::size_t command_parser::parse_line(std::string_view bytes) {
  const std::size_t end = bytes.substr(0, longest_line).find('\n');
  if (end == std::string_view::npos) {
    if (bytes.size() >= longest_line) throw protocol_error("a line is over " + std::to_string(longest_line) + " bytes");
    return 0;
  }
  unquoted_.reserve(end);  // No word grows, so the views of it stay valid.
  for (std::string_view line = bytes.substr(0, end); !line.empty();) {
    if (is_space(line.front())) {
      line.remove_prefix(1);
      continue;
    }
    const std::size_t start = unquoted_.size();
    take_word(line, unquoted_);
    command_.push_back(std::string_view(unquoted_).substr(start));
  }
  return end + 1;
}

std::size_t command_parser::parse(std::string_view bytes) {
  // One long command must not make its connection large for good.
  if (command_.capacity() > most_words) words().swap(command_);
  if (unquoted_.capacity() > kept_line_capacity) std::string().swap(unquoted_);
  command_.clear();
  unquoted_.clear();
  const std::size_t length = bytes.starts_with('*') ? parse_array(bytes) : parse_line(bytes);
  if (length == 0 && bytes.size() >= command_limit)
    throw protocol_error("a command is over " + std::to_string(command_limit) + " bytes");
  return length;
}

std::optional<std::int64_t> parse_integer(std::string_view text) noexcept {
  if ((text.starts_with('0') && text.size() > 1) || text.starts_with("-0")) return std::nullopt;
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
