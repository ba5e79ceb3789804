#include "support/preemption_clocks.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <future>
#include <optional>

namespace plait::test {
namespace {

void filter_this_thread() {
  std::array<sock_filter, 5> rules{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_setattr, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
  }};
  const sock_fprog program{.len = rules.size(), .filter = rules.data()};
  // An emulator refuses filters, and has no perf events either.
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

}  // namespace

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
