// The user's choice of time slice, and the clock that keeps it.
#include <linux/perf_event.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cmath>

#include "common.hpp"
#include "runtime/src/config/settings.hpp"
#include "support/preemption_clocks.hpp"

namespace plait::test {
namespace {

std::chrono::nanoseconds slice_of(const options& given) {
  return std::chrono::nanoseconds(detail::resolve(given).time_slice);
}

/// Computes for at most `limit` while a timer is due. Returns how long it did before that timer's task ran.
task<std::chrono::nanoseconds> compute_beside_timer(std::chrono::nanoseconds limit) {
  flag woke{false};
  event computing;
  auto sleeper = spawn([&]() -> task<> {
    while (!computing.is_set()) co_await sleep(200us);
    woke = true;
  });
  co_await yield();
  const auto start = thread_cpu_time();
  computing.set();
  while (!woke && thread_cpu_time() - start < limit) spin_for(20us);
  const auto computed = thread_cpu_time() - start;
  co_await sleeper;
  co_return computed;
}

bool system_allows_perf_events() {
  perf_event_attr event{};
  event.type = PERF_TYPE_SOFTWARE;
  event.size = sizeof event;
  event.config = PERF_COUNT_SW_TASK_CLOCK;
  event.exclude_kernel = event.exclude_hv = 1;
  return ::prctl(PR_GET_SECCOMP) == 0 &&
         ::close(static_cast<int>(::syscall(SYS_perf_event_open, &event, 0, -1, -1, 0))) == 0;
}

TEST_CASE("the time slice comes from the option, else from PLAIT_TIME_SLICE, else it is the default") {
  const auto set_by = [](const char* value) {
    const scoped_variable variable("PLAIT_TIME_SLICE", value);
    CHECK(slice_of({.time_slice = 3ms}) == 3ms);
    return slice_of({});
  };
  CHECK(set_by("5") == 5ms);
  CHECK(set_by(" 0.5 MS\n") == 500us);
  CHECK(set_by("400us") == 400us);
  CHECK(set_by("2s") == 2s);
  for (const char* value : std::array<const char*, 4>{"", "0", "auto", nullptr})
    CHECK(set_by(value).count() == detail::tuning::default_time_slice);
  CHECK(slice_of({.time_slice = 100us}) == 100us);
}

TEST_CASE("a bad time slice is refused by name, with the range that is allowed") {
  using seconds = std::chrono::duration<double>;
  for (const seconds given : {seconds(-1), seconds(99us), seconds(1e7), seconds(INFINITY), seconds(NAN)}) {
    expect_refusal([&] { runtime({.time_slice = given}); }, "time_slice = ");
    expect_refusal([&] { runtime({.time_slice = given}); }, "expected 100 us to");
  }
  for (const char* value : {"soon", "-1", "0.05", "99us", "1e10", "nan", "5 days"}) {
    const scoped_variable variable("PLAIT_TIME_SLICE", value);
    expect_refusal([] { runtime(); }, std::string("PLAIT_TIME_SLICE=") + value + ": expected");
    CHECK_NOTHROW(runtime({.time_slice = 1ms}));
  }
  report_expectations();
}

TEST_CASE("a task computes for its whole time slice before a timer displaces it, and not for much longer") {
  constexpr auto slice = 20ms;
  on_each_clock({.procs = 1, .time_slice = slice}, [&](runtime& rt) {
    // A coarse clock also charges a task for the time that the kernel kept it waiting, so only the wall clock is sure
    // to show a whole slice.
    const auto start = steady_clock::now();
    const auto computed = rt.block_on(compute_beside_timer(25 * slice));
    CHECK((steady_clock::now() - start >= slice || was_found_blocked(rt)));
    CHECK(computed < 25 * slice);
  });
}

TEST_CASE("with the longest time slice, a task that computes keeps its processor, and one that blocks does not") {
  on_each_clock({.procs = 1, .time_slice = 1'000'000s}, [](runtime& rt) {
    const auto computed = rt.block_on(compute_beside_timer(30ms));
    CHECK((computed >= 30ms || was_found_blocked(rt)));
    CHECK(rt.stats().preemptions == 0);
    rt.block_on([] {
      const auto other = spawn(give(1));
      expect(eventually([&] { return other.done(); }));
    });
  });
}

TEST_CASE("the statistics name the clock in use") {
  const auto offered = system_allows_perf_events() ? preemption_clock::perf_event : preemption_clock::cpu_timer;
  CHECK(runtime().stats().clock == offered);
  CHECK(run([] { return this_runtime::stats().clock; }) == offered);
  CHECK(runtime({.preemption = false}).stats().clock == preemption_clock::none);

  runtime_stats filtered;
  under_seccomp([&] { filtered = runtime().stats(); });
  CHECK(filtered.clock == preemption_clock::cpu_timer);
  CHECK(to_string(preemption_clock::none) == "none");
  CHECK(to_string(preemption_clock::perf_event) == "perf_event");
  expect_contains(to_prometheus(filtered), "\nplait_preemption_clock{clock=\"cpu_timer\"} 1\n");
  report_expectations();
}

}  // namespace
}  // namespace plait::test
