// Usage: models NAME FIRST_RUN LAST_RUN [MUTANT]
// Exits with 0 if every run of that model passes. Else it prints the history of the first that fails, and exits with 1.
#include <sys/single_threaded.h>

#include "engine.hpp"

#include <algorithm>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace model {

bool with_monitor = false;

namespace {

struct event {
  std::size_t thread;
  const char* what;
  const void* object;
  std::uint64_t value;
  const void* code;
};

const definition* definitions = nullptr;
int chosen_mutant = -1;
std::uint64_t this_run = 0;
std::array<event, 2048> recent_events;  // the last so many
std::size_t events_recorded = 0;

}  // namespace

definition::definition(const char* called, void (*what)()) noexcept
    : name(called), body(what), next(std::exchange(definitions, this)) {}

bool mutated(int mutant) noexcept { return mutant == chosen_mutant; }

void begin_history(std::uint64_t run) noexcept {
  this_run = run;
  events_recorded = 0;
}

void record(const char* what, const void* object, std::uint64_t value, const void* code) noexcept {
  recent_events[events_recorded++ % recent_events.size()] = {this_thread(), what, object, value, code};
}

void fail(const char* why) noexcept {
  for (std::size_t i = events_recorded - std::min(events_recorded, recent_events.size()); i < events_recorded; ++i) {
    const event& each = recent_events[i % recent_events.size()];
    std::printf("thread %zu %s", each.thread, each.what);
    if (each.object != nullptr) std::printf(" [%p]", each.object);
    std::printf(" %#" PRIx64, each.value);
    // A byte before the return address is in the call.
    if (each.code != nullptr) std::printf(" at %p", static_cast<const void*>(static_cast<const char*>(each.code) - 1));
    std::printf("\n");
  }
  std::printf("run %" PRIu64 ": %s\n", this_run, why);
  std::fflush(stdout);
  std::_Exit(1);
}

}  // namespace model

int main(int count, char** arguments) {
  __libc_single_threaded = 0;  // or `shared_ptr` would count with plain instructions
  const model::definition* chosen = count == 4 || count == 5 ? model::definitions : nullptr;
  while (chosen != nullptr && std::string_view(chosen->name) != arguments[1]) chosen = chosen->next;
  if (chosen == nullptr) {
    std::fputs("Usage: models NAME FIRST_RUN LAST_RUN [MUTANT], with the name of a model\n", stderr);
    return 2;
  }
  const auto number = [&](int index) { return std::strtoull(arguments[index], nullptr, 10); };
  if (count == 5) model::chosen_mutant = static_cast<int>(number(4));
  // The compiler reports only the write of an increment, so its read may fault first. The program ends there.
  std::signal(SIGSEGV, [](int /*number*/) { model::fail("BAD POINTER"); });  // NOLINT(*-signal-handler, cert-*)
  model::explore(chosen->body, number(2), number(3));
}
