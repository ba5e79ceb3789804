// Runs a program as a deployed service would be run: as the user nobody, if started by root.
// Usage: confine [--no-perf] PROGRAM [ARGUMENT...]
//
// With --no-perf, perf_event_open fails with EPERM, as under Docker's default seccomp policy.
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <string>

#include "support/measure.hpp"

namespace benchmarks {
namespace {

void check_call(bool succeeded, const char* what) {
  if (!succeeded) fail(std::string("confine: ") + what + ": " + std::strerror(errno));
}

void become_nobody() {
  const passwd* nobody = getpwnam("nobody");
  check(nobody != nullptr, "confine: there is no user called nobody");
  check_call(setgroups(0, nullptr) == 0 && setgid(nobody->pw_gid) == 0 && setuid(nobody->pw_uid) == 0,
             "cannot become nobody");
}

/// This imitates a policy for native programs and guards nothing, so the filter does not check the architecture.
void refuse_perf_events() {
  std::array<sock_filter, 4> filter{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  check_call(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
             "cannot install a seccomp filter");
}

}  // namespace
}  // namespace benchmarks

int main(int argc, char** argv) {
  using namespace benchmarks;
  const bool no_perf = argc > 1 && std::string_view(argv[1]) == "--no-perf";
  char** const command = argv + (no_perf ? 2 : 1);
  check(command[0] != nullptr, "usage: confine [--no-perf] PROGRAM [ARGUMENT...]");

  // The user nobody may be unable to enter the program's folder, or the current one. The descriptor stays open, since
  // the interpreter of a script reads it.
  const int program = open(command[0], O_RDONLY);
  check_call(program >= 0, command[0]);
  if (geteuid() == 0) {
    become_nobody();
    check_call(access(".", X_OK) == 0 || chdir("/") == 0, "cannot leave the current folder");
  }
  if (no_perf) refuse_perf_events();
  fexecve(program, command, environ);
  check_call(false, command[0]);
}
