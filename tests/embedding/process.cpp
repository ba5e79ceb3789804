// A runtime in somebody's process: exit, fork, inherited settings and seccomp filters.
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <plait/io.hpp>

#include "embedding/gate.hpp"
#include "support/seccomp.hpp"

namespace {
bool is_child = false;
}

// In a child, LeakSanitizer would report what only the parent's threads point to.
// NOLINTNEXTLINE(*-reserved-identifier, cert-dcl*, readability-identifier-naming)
extern "C" [[gnu::used]] int __lsan_is_turned_off() { return is_child ? 1 : 0; }

namespace plait::test {
namespace {

/// Starts a child that calls `body`, and then `exit`.
pid_t fork_child(const std::function<void()>& body, pid_t (*fork)() = ::fork) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child != 0) return child;
  is_child = true;
  std::ignore = std::signal(SIGABRT, SIG_DFL);
  ::alarm(30);
  const ending end = ending_of_call(std::cref(body));
  if (!end.returned) fail("the child threw: " + end.what);
  std::exit(print_unreported_failures() ? 1 : 0);  // NOLINT(concurrency-mt-unsafe)
}

int status_of(pid_t child) {
  int status = -1;
  expect_eq(::waitpid(child, &status, 0), child);
  return status;
}

void in_child(const std::function<void()>& body, call_site site = call_site::current()) {
  expect_eq(status_of(fork_child(body, fork_when_alone)), 0, site);
  report_expectations();
}

TEST_CASE("a program exits while abandoned work goes on") {
  in_child([] {
    const log_capture log;
    const gate stuck;
    static runtime rt({.procs = 2});
    rt.spawn(blocking_detached([stuck] { stuck.pass(); }));
    rt.spawn([stuck] { stuck.pass(); });
    rt.spawn(shield([]() -> task<> {
      for (;;) co_await when_all(give_later(1), give(2));
    }));
    stuck.await_arrival(2);
    expect(!rt.shutdown(1ms));
  });
}

#if !PLAIT_TEST_ASAN && !PLAIT_TEST_TSAN  // whose own locks do not survive a fork beside running threads
/// Uses records, frames, queues, timers and descriptors.
task<> use_everything() {
  auto [near, far] = unix_stream::pair();
  std::array<char, 1> room{};
  auto reader = spawn(far.read(room));
  co_await scope([](task_group& group) {
    for (int i = 0; i < 3000; ++i) group.spawn(give_later(i));
  });
  co_await near.write_all("x");
  expect_eq(co_await reader, 1);
}

TEST_CASE("a forked child cannot use an inherited runtime or disturb it") {
  checked([] {
    std::optional<runtime> rt(std::in_place, options{.procs = 2});
    std::optional<thread_pool> pool(std::in_place, 2);
    pool->submit([] {}).get();
    pool->pause();
    auto queued = pool->submit([] {});
    auto ends = unix_stream::pair();
    std::array<char, 1> room{};
    auto reader = rt->spawn(ends.first.read(room));
    const auto network = static_cast<std::size_t>(wait_reason::network);
    CHECK(eventually([&] { return rt->stats().waiting_tasks[network] == 1; }));
    const pid_t child = fork_child([&] {
      const std::array<std::function<void()>, 10> uses{
          [&] { pool->submit([] {}); }, [&] { pool->wait(); },     [&] { rt->spawn([] {}); }, [&] { rt->wait_idle(); },
          [&] { rt->shutdown(1s); },    [&] { rt->set_procs(1); }, [&] { rt->stats(); },      [&] { rt->dump(); },
          [&] { reader.get(); },        [&] { queued.get(); }};
      for (const auto& use : uses) expect_contains(ending_of_call(use).what, "belongs to the parent process");
      reader.cancel();
      ends.first.close();
      rt.reset();
      pool.reset();
      expect_eq(thread_pool(2).submit([] { return 1; }).get(), 1);
      run(use_everything());
    });
    CHECK(status_of(child) == 0);
    rt->block_on(ends.second.write_all("x"));
    CHECK(reader.get() == 1);
  });
}

TEST_CASE("a child that is forked at any instant, by a thread or a task, can run a runtime of its own") {
  on_runtime({.procs = 2}, [](runtime& rt) {
    flag stop{false};
    for (int i = 0; i < 2; ++i) {
      rt.spawn([&]() -> task<> {
        while (!stop) {
          co_await use_everything();
          static_cast<void>(this_runtime::dump());
        }
      });
    }
    const auto start_child = [] { return fork_child([] { run(use_everything()); }); };
    for (race_rounds rounds(50, 400ms); rounds.next();) {
      expect_eq(status_of(start_child()), 0);
      expect_eq(status_of(rt.block_on(start_child)), 0);
    }
    stop = true;
    rt.wait_idle();
  });
}

TEST_CASE("the child of a task is ended if it returns to the scheduler") {
  on_runtime({.procs = 1}, [](runtime& rt) {
    const int status = status_of(rt.block_on([] {
      const pid_t child = ::fork();
      if (child == 0) {
        const rlimit no_core{};
        ::setrlimit(RLIMIT_CORE, &no_core);
        std::ignore = std::signal(SIGABRT, SIG_DFL);
        ::close(STDERR_FILENO);
      }
      return child;
    }));
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT));
  });
}
#endif

int count_own_cpus() {
  cpu_set_t cpus;
  expect_eq(::sched_getaffinity(0, sizeof cpus, &cpus), 0);
  return CPU_COUNT(&cpus);
}

TEST_CASE("workers keep the affinity of the runtime's creator, and the default procs counts that") {
  const scoped_variable unset("PLAIT_PROCS", nullptr);
  checked([] {
    std::optional<runtime> rt;
    std::jthread([&] {
      cpu_set_t one{};
      CPU_SET(::sched_getcpu(), &one);
      expect_eq(::sched_setaffinity(0, sizeof one, &one), 0);
      rt.emplace();
    }).join();
    CHECK(rt->procs() == 1);
    CHECK(rt->block_on(count_own_cpus) == 1);
    rt->set_procs(0);
    CHECK(rt->procs() == 1);
  });
}

/// The caller's timer slack, and its slice in the kernel.
std::pair<int, std::uint64_t> kernel_settings() {
  std::array<std::uint64_t, 6> attributes{};  // `struct sched_attr`
  ::syscall(SYS_sched_getattr, 0, attributes.data(), sizeof attributes, 0);
  return {::prctl(PR_GET_TIMERSLACK), attributes[3]};
}

TEST_CASE("what a task starts inherits the program's timer slack and kernel slice, also on a later worker") {
  const auto expected = kernel_settings();
  on_runtime({.procs = 1}, [&](runtime& rt) {
    const gate together;
    for (int i = 0; i < 6; ++i) {
      rt.spawn([&] {
        together.pass();
        std::jthread([&] { expect(kernel_settings() == expected); }).join();
      });
    }
    together.await_arrival(6);
    together.open();
    rt.wait_idle();
  });
}

TEST_CASE("under a seccomp filter that kills, runtimes work, and the process says once what it lacks") {
  in_child([] {
    const log_capture log;
    filter_this_thread();
    for (const bool preemption : {false, true}) expect_eq(run({.preemption = preemption}, give_later(1)), 1);
    const std::size_t expected = ::prctl(PR_GET_SECCOMP) > 0 ? 1 : 0;
    expect_eq(log.count("does without perf_event_open"), expected);
    expect_eq(log.count(), expected);
  });
}

TEST_CASE("refused signal timers are logged once") {
  in_child([] {
    const log_capture log;
    const rlimit none{};
    expect_eq(::setrlimit(RLIMIT_SIGPENDING, &none), 0);
    for (int i = 0; i < 2; ++i) expect_eq(run(give_later(1)), 1);
    expect_eq(log.count("the system refuses timer_create"), 1);
  });
}

}  // namespace
}  // namespace plait::test
