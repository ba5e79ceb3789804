#include "reports.hpp"
#include "support/command_line.hpp"

#include <iostream>

namespace {

using namespace plait_trace;

struct request {
  std::string command;
  std::string path;
  std::string name;
  int top = 5;
};

void report(const request& asked, const char* program) try {
  const recording trace(asked.path);
  for (const std::string& warning : trace.warnings) std::cerr << program << ": warning: " << warning << '\n';
  const analysis all(trace, asked.command == "json" || asked.command == "html");
  std::ios::sync_with_stdio(false);
  if (asked.command == "summary") print_summary(all, std::cout);
  if (asked.command == "slowest") print_slowest(all, asked.name, static_cast<std::size_t>(asked.top), std::cout);
  if (asked.command == "json") print_json(all, std::cout);
  if (asked.command == "html") print_html(all, std::cout);
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
} catch (const std::bad_alloc&) {
  throw std::runtime_error(asked.path +
                           " is too large for the memory that is left: it needs about four times its size");
}

}  // namespace

int main(int argc, char** argv) {
  request asked;
  samples::command_line flags("Shows where the time of a plait trace went.");
  flags
      .option("command", &asked.command,
              "summary: a table by name; slowest: the worst requests, and why; html: both, with timelines; json: for "
              "Perfetto")
      .required();
  flags.option("file", &asked.path, "The trace, as written with PLAIT_TRACE=FILE").required();
  flags.option("--name", &asked.name,
               "For slowest: only this name, region or spawn site, or else those that contain it");
  flags.option("--top", &asked.top, "For slowest: how many to list").within(1, 10'000);
  return flags.run(argc, argv, [&] {
    const std::string& command = asked.command;
    if (command != "summary" && command != "slowest" && command != "json" && command != "html") {
      std::cerr << argv[0] << ": no command is called " << command << "; choose from: summary slowest json html\n";
      return 2;
    }
    if (command != "slowest" && !asked.name.empty()) {
      std::cerr << argv[0] << ": --name goes only with the command slowest\n";
      return 2;
    }
    report(asked, argv[0]);
    return 0;
  });
}
