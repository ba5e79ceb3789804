#include "reports.hpp"
#include "support/command_line.hpp"

#include <iostream>

int main(int argc, char** argv) {
  std::string command;
  std::string path;
  samples::command_line flags("Shows where the time of a plait trace went.");
  flags.option("command", &command, "summary: a table; json: for Perfetto; html: a page with a timeline").required();
  flags.option("file", &path, "The trace, as written with PLAIT_TRACE=FILE").required();
  return flags.run(argc, argv, [&] {
    using namespace plait_trace;
    const std::map<std::string_view, decltype(&print_summary)> reports{
        {"summary", print_summary}, {"json", print_json}, {"html", print_html}};
    const auto report = reports.find(command);
    if (report == reports.end()) {
      std::cerr << argv[0] << ": no command is called " << command << "; choose from: summary json html\n";
      return 2;
    }
    const recording trace(path);
    for (const std::string& warning : trace.warnings) std::cerr << argv[0] << ": warning: " << warning << '\n';
    std::ios::sync_with_stdio(false);
    report->second(trace, replay(trace, command != "summary"), std::cout);
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return 0;
  });
}
