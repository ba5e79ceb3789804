// Starting and stopping traces. What they hold is tested through plait-trace, in tests/tools.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <plait/io/pipe.hpp>
#include <thread>

#include "support/process.hpp"
#include "support/runner.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;

task<> yield_times(int count) {
  for (int i = 0; i < count; ++i) co_await yield();
}

TEST_CASE("a trace that cannot start says why, and leaves none running") {
  checked([] {
    const ending missing = ending_of_call([] { start_trace("/nonexistent/x.trace"); });
    CHECK(missing.code == std::errc::no_such_file_or_directory);
    expect_contains(missing.what, "/nonexistent/x.trace");
    CHECK(ending_of_call([] { start_trace("/dev/full"); }).code == std::errc::no_space_on_device);
    CHECK(ending_of_call([] { start_trace("/dev/null", {.memory = 1}); }).code == std::errc::invalid_argument);
    CHECK(ending_of_call([] { start_flight_recorder(0s); }).code == std::errc::invalid_argument);
    CHECK(ending_of_call([] { save_flight_recording("/dev/null"); }).misuse);
    CHECK_FALSE(is_tracing());
    CHECK(stop_trace().events == 0);

    start_flight_recorder(1s);
    CHECK(ending_of_call([] { start_trace("/dev/null"); }).misuse);
    CHECK(is_tracing());
    stop_trace();
  });
}

TEST_CASE("a trace may go to a device that another program is tracing to") {
  const int other = ::open("/dev/null", O_WRONLY | O_CLOEXEC);
  CHECK(::flock(other, LOCK_SH) == 0);
  CHECK_NOTHROW(start_trace("/dev/null"));
  stop_trace();
  ::close(other);
}

TEST_CASE("a trace into a pipe whose reader has gone fails, and raises no SIGPIPE") {
  checked([] {
    pipe_ends ends = make_pipe();
    start_trace("/proc/self/fd/" + std::to_string(ends.writer.native_handle()));
    ends.reader.close();
    CHECK(ending_of_call(stop_trace).code == std::errc::broken_pipe);
  });
}

TEST_CASE("a trace has three events for each yield, or counts them as dropped") {
  const std::size_t memory = GENERATE(std::size_t{64} << 10, std::size_t{32} << 20);
  on_each_size([&](runtime& rt) {
    constexpr int count = 20'000;
    start_trace("/dev/null", {.memory = memory});
    rt.block_on(yield_times(count));
    const trace_totals totals = stop_trace();
    CHECK(totals.events + totals.dropped >= 3 * count);
    CHECK(totals.events + totals.dropped < 4 * count);
    if (memory > 1 << 20) CHECK(totals.dropped == 0);
  });
}

TEST_CASE("the flight recorder keeps to its memory and its window") {
  on_runtime({.procs = 1}, [](runtime& rt) {
    constexpr std::size_t memory = 256 << 10;
    start_flight_recorder(1h, {.memory = memory});
    rt.block_on(yield_times(50'000));
    const trace_totals full = save_flight_recording("/dev/null");
    CHECK(full.events > memory / 64);
    CHECK(full.events < memory / 16);
    CHECK(full.dropped == 0);
    stop_trace();

    start_flight_recorder(10ms);
    rt.block_on(yield_times(10'000));
    std::this_thread::sleep_for(30ms);
    CHECK(save_flight_recording("/dev/null").events < 2000);  // what is left in the last chunks
    stop_trace();
  });
}

TEST_CASE("recording allocates nothing") {
  on_runtime({.procs = 1}, []() -> task<> {
    start_flight_recorder(1s, {.memory = 64 << 10});
    bool clean = false;
    for (int tries = 0; tries < 20 && !clean; ++tries) {  // a spare thread may start during a few
      const long before = allocation_count();
      for (int i = 0; i < 1000; ++i) {
        const trace_region region("step");
        co_await yield();
      }
      clean = allocation_count() == before;
    }
    expect(clean);
    stop_trace();
  });
}

TEST_CASE("traces start, save and stop while tasks run, block and are preempted") {
  on_each_size([](runtime& rt) {
    std::atomic<bool> done = false;
    for (int i = 0; i < 4; ++i) {
      rt.spawn([&]() -> task<> {
        while (!done) {
          this_task::set_name("busy");
          const trace_region region("round");
          co_await when_all(yield_times(10), spawn(sleep(20us)), blocking([] { std::this_thread::sleep_for(50us); }));
        }
      });
    }
    rt.spawn([&] {
      while (!done) std::this_thread::yield();
    });
    for (int round = 0; round < 4; ++round) {
      start_trace("/dev/null", {.memory = 64 << 10});
      rt.block_on(sleep(1ms));
      CHECK(stop_trace().events > 0);
      rt.block_on([] { start_flight_recorder(1ms, {.memory = 64 << 10}); });
      CHECK(rt.block_on([] { return save_flight_recording("/dev/null"); }).events > 0);
      stop_trace();
    }
    done = true;
    rt.wait_idle();
  });
}

TEST_CASE("an idle runtime makes no wake-ups while it is traced and watched for stalls") {
  on_runtime({.procs = 2, .stall_threshold = 200ms}, [](runtime& rt) {
    start_trace("/dev/null");
    rt.block_on(yield_times(10));
    CHECK(eventually([] {
      const long before = context_switches();
      std::this_thread::sleep_for(300ms);
      return context_switches() == before;
    }));
    stop_trace();
  });
}

}  // namespace
}  // namespace plait::test
