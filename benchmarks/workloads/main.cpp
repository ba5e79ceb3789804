// The workloads of docs/benchmarks.md on plait, with the default options.
// Usage: plait-workloads WORKLOAD PROCS [N], or plait-workloads --list
#include <exception>
#include <iostream>
#include <map>

#include "workloads/workload.hpp"

namespace benchmarks {
namespace {

long chosen_procs;

std::map<std::string_view, const workload*>& registry() {
  static std::map<std::string_view, const workload*> all;
  return all;
}

[[noreturn]] void run_workload(const invocation& call) {
  const auto found = registry().find(call.workload);
  if (found == registry().end()) not_applicable(call.workload);
  const workload& chosen = *found->second;
  const long size = chosen.size > 0 ? call.size_or(chosen.size) : call.port();

  chosen_procs = call.procs;
  plait::runtime runtime({.procs = call.procs});
  const auto* as_task = std::get_if<workload::as_task>(&chosen.run);
  const double figure = as_task != nullptr ? runtime.block_on((*as_task)(size))
                                           : std::get<workload::from_outside>(chosen.run)(runtime, size);
  finish(chosen.name, {figure, chosen.unit});
}

}  // namespace

workload::workload(std::string_view called, long usual_size, std::string_view measured_in,
                   std::variant<as_task, from_outside> body)
    : name(called), size(usual_size), unit(measured_in), run(body) {
  check(registry().emplace(name, this).second, "two workloads have the same name");
}

long procs() { return chosen_procs; }

}  // namespace benchmarks

int main(int argc, char** argv) try {
  if (argc == 2 && std::string_view(argv[1]) == "--list") {
    for (const auto& [name, known] : benchmarks::registry()) {
      std::cout << name << ' ' << known->size << ' ' << known->unit << '\n';
    }
    return 0;
  }
  benchmarks::run_workload({argc, argv});
} catch (const std::exception& error) {
  benchmarks::fail(error.what());
}
