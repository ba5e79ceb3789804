// Flags for the samples. CLI11 does the parsing; its large header is compiled once, behind this one.
//
//   int main(int argc, char** argv) {
//     samples::endpoint where{.port = 7000};
//     samples::command_line flags("Echoes what each client sends.");
//     flags.endpoint(where);
//     return flags.run(argc, argv, [&] { return plait::run(echo(where.text())); });
//   }
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace samples {

/// Where a sample listens or connects.
struct endpoint {
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;

  /// "host:port", with an IPv6 host in brackets.
  [[nodiscard]] std::string text() const;
};

/// Each variable keeps its value as the default, which --help shows, and must outlive run().
class command_line {
 public:
  using variable =
      std::variant<int*, unsigned*, std::int64_t*, std::uint64_t*, double*, std::string*, std::vector<std::string>*>;

  explicit command_line(const std::string& description);
  ~command_line();
  command_line(const command_line&) = delete;
  command_line& operator=(const command_line&) = delete;

  /// Adds --host and --port.
  command_line& endpoint(samples::endpoint& where);
  /// Adds an option ("--name" or "-n,--name") or, without dashes, a positional argument.
  command_line& option(const std::string& name, variable value, const std::string& help);
  /// Adds an option that takes no value.
  command_line& flag(const std::string& name, bool& value, const std::string& help);
  /// The option added last must be given.
  command_line& required();
  /// The option added last must be a number from `least` to `most`.
  command_line& within(std::int64_t least, std::int64_t most);

  /// Parses the flags, then returns the exit status of `body`. --help returns 0 and bad flags 2, without running it.
  /// An exception from `body` is printed, and it returns 1.
  int run(int argc, char** argv, const std::function<int()>& body) noexcept;

 private:
  struct parser;
  std::unique_ptr<parser> parser_;
};

}  // namespace samples
