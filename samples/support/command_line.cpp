#include "support/command_line.hpp"

#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>

namespace samples {

std::string endpoint::text() const {
  const bool needs_brackets = host.find(':') != std::string::npos && !host.starts_with('[');
  return (needs_brackets ? '[' + host + ']' : host) + ':' + std::to_string(port);
}

struct command_line::parser {
  CLI::App app;
  CLI::Option* last = nullptr;
};

command_line::command_line(const std::string& description) : parser_(std::make_unique<parser>()) {
  parser_->app.description(description);
}

command_line::~command_line() = default;

command_line& command_line::endpoint(samples::endpoint& where) {
  option("--host", &where.host, "Host address");
  parser_->last = parser_->app.add_option("-p,--port", where.port, "Port")->capture_default_str();
  return within(0, UINT16_MAX);
}

command_line& command_line::option(const std::string& name, variable value, const std::string& help) {
  parser_->last = std::visit([&](auto* target) { return parser_->app.add_option(name, *target, help); }, value);
  parser_->last->capture_default_str();
  return *this;
}

command_line& command_line::flag(const std::string& name, bool& value, const std::string& help) {
  parser_->last = parser_->app.add_flag(name, value, help);
  return *this;
}

command_line& command_line::required() {
  parser_->last->required()->default_str("");
  return *this;
}

command_line& command_line::within(std::int64_t least, std::int64_t most) {
  const bool whole = parser_->last->get_type_name() != "FLOAT";
  parser_->last->check(whole ? CLI::Range(least, most)
                             : CLI::Range(static_cast<double>(least), static_cast<double>(most)));
  return *this;
}

int command_line::run(int argc, char** argv, const std::function<int()>& body) noexcept {
  try {
    parser_->app.parse(argc, argv);
    return body();
  } catch (const CLI::ParseError& error) {
    return parser_->app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace samples
