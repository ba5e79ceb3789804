#include "support/preemption_clocks.hpp"

#include <future>
#include <optional>

#include "support/seccomp.hpp"

namespace plait::test {

void under_seccomp(const std::function<void()>& f) {
  std::async(std::launch::async, [&] {
    filter_this_thread();
    f();
  }).get();
}

void on_each_clock(const options& settings, const test_body& body) {
  for (const bool filtered : {false, true}) {
    INFO("procs = " << std::int64_t{settings.procs} << (filtered ? ", under seccomp" : ""));
    checked([&] {
      std::optional<runtime> rt;
      // Asking for the clock makes the runtime choose it now, and on this thread.
      const auto start = [&] { return rt.emplace(settings).stats().clock; };
      if (filtered) {
        under_seccomp([&] { expect(start() != preemption_clock::perf_event); });
      } else {
        start();
      }
      body(*rt);
    });
  }
}

}  // namespace plait::test
