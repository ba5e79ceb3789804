// Redis's protocol, RESP 2: commands come as an array of strings or as one line of words.
#pragma once

#include <plait/io/buffered_writer.hpp>

#include <charconv>
#include <stdexcept>
#include <vector>

namespace kv {

constexpr std::size_t command_limit = 1 << 20;

/// Views into the connection's buffer.
using words = std::vector<std::string_view>;

struct protocol_error : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Splits the first command of `bytes` into `command`, and gives its length; 0 if it is not all there yet. Throws
/// `protocol_error` as soon as it is known to be malformed or too large.
std::size_t parse_command(std::string_view bytes, words& command);

/// Empty unless all of `text` is a number that fits.
std::optional<std::int64_t> parse_integer(std::string_view text) noexcept;

/// Adds an integer (':'), or the head of an array ('*') or a string ('$').
void add_number(plait::buffered_writer& out, char kind, std::int64_t number);
void add_string(plait::buffered_writer& out, std::string_view text);
void add_null(plait::buffered_writer& out);
/// `message` may quote the client.
void add_error(plait::buffered_writer& out, std::string message);

}  // namespace kv
