// Each of the scheduler's heuristics acts when it should, and shows in its counter.
#include <plait/sync/channel.hpp>

#include "backlog.hpp"

namespace plait::test {
namespace {

#ifdef NDEBUG
constexpr bool switches_are_quick = !thread_sanitizer && !address_sanitizer;
#else
constexpr bool switches_are_quick = false;
#endif

/// One place in the code, whatever the call does.
[[gnu::noinline]] void marked_call(const std::function<void()>& call) {
  const blocking_region region;
  call();
}

TEST_CASE("a runtime that has run nothing has counted nothing") {
  const runtime_stats stats = runtime({.procs = 2}).stats();
  for (const auto each : {&runtime_stats::steals, &runtime_stats::handoffs, &runtime_stats::preemptions,
                          &runtime_stats::early_handoffs, &runtime_stats::held_back, &runtime_stats::owner_only_phases})
    CHECK(stats.*each == 0);
}

TEST_CASE("a task that waits behind a long one is stolen") {
  on_runtime({.procs = 2, .preemption = false}, [](runtime& rt) {
    rt.block_on([] {
      flag ran{false};
      spawn([&] { ran = true; });
      spin_until(ran);
    });
    CHECK(rt.stats().steals > 0);
  });
}

TEST_CASE("a thief backs off from a processor whose tasks never wait long") {
  on_runtime({.procs = 2}, [](runtime& rt) {
    const channel<int> ball;
    flag stop{false};
    rt.spawn([&]() -> task<> {
      while (!stop) co_await ball.send(0);
      ball.close();
    });
    rt.spawn([&]() -> task<> {
      while (co_await ball.recv()) {
      }
    });
    CHECK(eventually([&] { return rt.stats().steal_backoffs > 0; }));
    stop = true;
    rt.wait_idle();
  });
}

TEST_CASE("a processor shuts thieves out while its tasks are very short, and only then", "[native]") {
  on_runtime({.procs = 1}, [](runtime& rt) {
    rt.block_on([]() -> task<> {
      for (int turn = 0; turn < 2000; ++turn) {
        spin_for(2us);
        co_await yield();
      }
    });
    CHECK(rt.stats().owner_only_phases == 0);
    if (!switches_are_quick) return;
    rt.spawn([]() -> task<> {
      for (;;) co_await yield();
    });
    CHECK(eventually([&] { return rt.stats().owner_only_phases > 0; }));
  });
}

TEST_CASE("jobs are held back behind long ones of their submission") {
  on_runtime({.procs = 1}, [](runtime& rt) {
    CHECK(eventually([&] { return rt.stats().idle_threads > rt.procs(); }));  // preempting a job takes a spare
    backlog jobs;
    rt.block_on([&] {
      for (int i = 0; i < 100; ++i) spawn([&] { jobs.work(); });
    });
    CHECK(eventually([&] { return rt.stats().held_back > 0; }));
    jobs.abandon();
    rt.wait_idle();
  });
}

TEST_CASE("marked calls that have been slow give up their processor as they start, without the monitor") {
  on_runtime({.procs = 1, .preemption = GENERATE(true, false)}, [](runtime& rt) {
    constexpr int callers = 16;
    constexpr int calls = 50;
    for (int i = 0; i < callers; ++i) {
      rt.spawn([] {
        for (int call = 0; call < calls; ++call) marked_call([] { std::this_thread::sleep_for(200us); });
      });
    }
    rt.wait_idle();
    CHECK(rt.stats().early_handoffs > callers * calls / 2);
  });
}

TEST_CASE("marked calls keep their processor again once they are quick") {
  on_runtime({.procs = 1}, [](runtime& rt) {
    rt.block_on([&] {
      while (rt.stats().early_handoffs == 0) {
        const auto other = spawn(give(1));
        marked_call([&] { expect(eventually([&] { return other.done(); })); });
      }
      const std::uint64_t before = rt.stats().early_handoffs;
      for (int call = 0; call < 1000; ++call) marked_call([] {});
      expect_at_most(rt.stats().early_handoffs - before, 100U);
    });
  });
}

TEST_CASE("each counter has its line for Prometheus") {
  const std::string text = to_prometheus({.steals = 1,
                                          .handoffs = 2,
                                          .preemptions = 3,
                                          .early_handoffs = 4,
                                          .held_back = 5,
                                          .steal_backoffs = 6,
                                          .owner_only_phases = 7});
  for (const char* line : {"\nplait_steals_total 1\n", "\nplait_handoffs_total 2\n", "\nplait_preemptions_total 3\n",
                           "\nplait_early_handoffs_total 4\n", "\nplait_held_back_total 5\n",
                           "\nplait_steal_backoffs_total 6\n", "\nplait_owner_only_phases_total 7\n"})
    expect_contains(text, line);
  report_expectations();
}

}  // namespace
}  // namespace plait::test
