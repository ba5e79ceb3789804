// The kv sample's protocol, from a client's bytes to the replies.
#include <plait/io/memory_stream.hpp>

#include "fuzz/targets.hpp"
#include "samples/kv/session.hpp"

namespace plait::fuzz {
namespace {

constexpr std::size_t malformed = SIZE_MAX;

std::size_t command_length(std::string_view bytes, kv::command_parser& parser) {
  try {
    return parser.parse(bytes);
  } catch (const kv::protocol_error&) {
    return malformed;
  }
}

/// However the bytes arrive, the parser waits for more until it has the same answer as for all of them.
void check_splits(std::string_view bytes, std::size_t length, const kv::words& command) {
  kv::command_parser partial;
  for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
    const std::size_t early = command_length(bytes.substr(0, cut), partial);
    if (early == 0) continue;
    return require(early == length && (length == malformed || (length == cut && partial.command() == command)));
  }
  require(length == 0);
}

void check_round_trip(const kv::words& command) {
  std::string array = '*' + std::to_string(command.size()) + "\r\n";
  for (const std::string_view word : command)
    array += '$' + std::to_string(word.size()) + "\r\n" + std::string(word) + "\r\n";
  kv::command_parser again;
  if (command.size() <= 1024) require(again.parse(array) == array.size() && again.command() == command);
}

void skip_reply(std::string_view& bytes) {
  const std::size_t end = bytes.find_first_of("\r\n");
  require(end != std::string_view::npos && bytes.substr(end, 2) == "\r\n");
  const char kind = bytes.front();
  const std::optional<std::int64_t> number = kv::parse_integer(bytes.substr(1, end - 1));
  bytes.remove_prefix(end + 2);
  if (kind == '+' || kind == '-') return;
  require(number && (kind == ':' || kind == '*' || kind == '$'));
  for (std::int64_t left = kind == '*' ? *number : 0; left > 0; --left) skip_reply(bytes);
  if (kind != '$' || *number == -1) return;
  const auto length = static_cast<std::size_t>(*number);
  require(length <= bytes.size() && bytes.substr(length, 2) == "\r\n");
  bytes.remove_prefix(length + 2);
}

/// A value keeps none of the memory of a much larger one that it replaced.
void check_memory(kv::store& data, std::string_view key) {
  data.with(key, [&](const kv::store::table& entries) {
    const auto found = entries.find(key);
    require(found == entries.end() || found->second.capacity() <= 32 + 2 * found->second.size());
  });
}

}  // namespace

void kv_protocol(std::string_view input) {
  auto [server, client] = memory_stream::pair(1 << 30);
  buffered_writer out(server);
  kv::store data;
  kv::topics news;
  kv::session connection(data, news, out);
  for (kv::command_parser parser;;) {
    const std::size_t length = command_length(input, parser);
    const kv::words& command = parser.command();
    check_splits(input, length, command);
    if (length == 0 || length == malformed) return;
    check_round_trip(command);
    input.remove_prefix(length);

    // Nothing that a client sends can break a reply, or forge a second one.
    connection.execute(command);
    std::string replies(out.size(), '\0');
    lowlevel::wait_blocking(out.flush());
    lowlevel::wait_blocking(client.read_exact(replies));
    std::size_t count = 0;
    for (std::string_view rest = replies; !rest.empty(); ++count) skip_reply(rest);
    const bool one_for_each_topic = replies.starts_with("*3\r\n");
    if (connection.is_over()) return require(replies.empty() || replies == "+OK\r\n");
    if (command.size() > 1) check_memory(data, command[1]);
    require(command.empty() ? count == 0 : count == 1 || one_for_each_topic);
  }
}

}  // namespace plait::fuzz
