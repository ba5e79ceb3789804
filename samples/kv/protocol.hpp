// Redis's protocol, RESP 2: commands come as an array of strings or as one line of words, which may be quoted.
#pragma once

#include <plait/io/buffered_writer.hpp>

#include <charconv>
#include <stdexcept>
#include <vector>

namespace kv {

constexpr std::size_t command_limit = 1 << 20;

using words = std::vector<std::string_view>;

struct protocol_error : std::runtime_error {
  using runtime_error::runtime_error;
};

class command_parser {
 public:
  /// Splits the first command of `bytes` into `command()`, and returns its length; 0 if it is not all there yet. Throws
  /// `protocol_error` as soon as it is known to be malformed or too large.
  std::size_t parse(std::string_view bytes);
  /// Views into the bytes or into this parser, which last until the next `parse`.
  const words& command() const noexcept { return command_; }

 private:
  std::size_t parse_array(std::string_view bytes);
  std::size_t parse_line(std::string_view bytes);

  words command_;
  std::string unquoted_;  // the words of a line, end to end
};

/// Empty unless all of `text` is a number that fits, written as Redis would write it: "007" and "-0" are not numbers.
std::optional<std::int64_t> parse_integer(std::string_view text) noexcept;

/// Adds an integer (':'), or the head of an array ('*') or a string ('$').
void add_number(plait::buffered_writer& out, char kind, std::int64_t number);
void add_string(plait::buffered_writer& out, std::string_view text);
void add_null(plait::buffered_writer& out);
/// `message` may quote the client.
void add_error(plait::buffered_writer& out, std::string message);

}  // namespace kv
