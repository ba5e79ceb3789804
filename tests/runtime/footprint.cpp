// What a runtime costs: allocations, wake-ups and memory.
#include <array>
#include <iostream>
#include <list>

#include "common.hpp"
#include "support/preemption_clocks.hpp"

namespace plait::test {
namespace {

constexpr long megabyte = 1 << 20;

/// Fails unless some batch of `step`s allocates nothing. A cache may fill, or a spare thread start, during a few.
template <class Step>
task<> expect_no_allocation(Step step, call_site site = call_site::current()) {
  for (int batch = 0; batch < 20; ++batch) {
    const long before = allocation_count();
    for (int i = 0; i < 100; ++i) static_cast<void>(co_await step());
    if (allocation_count() == before) co_return;
  }
  fail("every batch allocated", site);
}

TEST_CASE("the allocation counter sees new and throw") {
  const long start = allocation_count();
  const auto block = std::make_unique<int>();
  const long after_new = allocation_count();
  static_cast<void>(ending_of_call([] { throw cancelled(); }));
  const long after_throw = allocation_count();
  CHECK(after_new > start);
  CHECK(after_throw > after_new);
}

TEST_CASE("sleeps, yields, ticks, blocking calls and time-outs of operations allocate nothing") {
  on_each_size([]() -> task<> {
    ticker every(10us);
    const event never;
    co_await expect_no_allocation([] { return sleep(10us); });
    co_await expect_no_allocation([] { return yield(); });
    co_await expect_no_allocation([] { return checkpoint(); });
    co_await expect_no_allocation([] { return blocking([] {}); });
    co_await expect_no_allocation([&] { return every.tick(); });
    // Throwing allocates, so this also shows that nothing is thrown underneath.
    co_await expect_no_allocation([&] { return as_result(timeout(10us, never.wait())); });
  });
}

#if !PLAIT_TEST_ASAN && !PLAIT_TEST_TSAN  // which get every frame from operator new
task<char> with_large_frame(std::size_t index) {
  const std::array<char, 8192> ballast{};
  co_await checkpoint();
  co_return ballast.at(index);
}

TEST_CASE("calls, spawns and scopes reuse their frames") {
  on_each_size([]() -> task<> {
    co_await expect_no_allocation([] { return give(1); });
    co_await expect_no_allocation([] { return with_large_frame(0); });
    co_await expect_no_allocation([] { return spawn(give(1)); });
    co_await expect_no_allocation([] { return timeout(1h, give(1)); });
    co_await expect_no_allocation([] { return scope([](task_group& group) { group.spawn(give(1)); }); });
  });
}
#endif

TEST_CASE("idle runtimes make no wake-ups, even with tasks that wait, and after long and blocking ones") {
  checked([] {
    const event never;
    std::list<runtime> runtimes;
    const auto add_runtime = [&](int procs) {
      runtime& rt = runtimes.emplace_back(options{.procs = procs});
      rt.spawn(never.wait());
      rt.spawn(sleep(1h));
      rt.block_on(give_later(1));
      if (procs > 2) return;
      const auto ticks = rt.spawn(tick_for_ever());
      for (int i = 0; i < rt.procs(); ++i) rt.spawn(compute_for, 10ms);
      rt.block_on(blocking([] { std::this_thread::sleep_for(20ms); }));
      rt.block_on([] { std::this_thread::sleep_for(20ms); });
      ticks.cancel();
    };
    for (const int procs : {0, 1, 2, 8}) add_runtime(procs);
    under_seccomp([&] { add_runtime(1); });
    // Longer than any of the runtime's periodic work.
    constexpr auto silence = 1200ms;
    long switches = -1;
    steady_clock::time_point since;
    CHECK(eventually([&] {
      std::this_thread::sleep_for(50ms);
      const long seen = context_switches();
      if (std::exchange(switches, seen) != seen) since = steady_clock::now();
      return steady_clock::now() - since > silence;
    }));
  });
}

TEST_CASE("memory goes back to the system after a burst of tasks") {
  on_runtime({.procs = 2}, [](runtime& rt) {
    constexpr int count = scaled(200'000);
    event go;
    wait_group parked(count);
    const long before = memory_in_use();
    rt.spawn([&] {
      for (int i = 0; i < count; ++i) {
        spawn([&]() -> task<char> {
          const std::array<char, 200> ballast{};
          parked.done();
          co_await go.wait();
          co_return ballast.back();
        });
      }
    });
    parked.blocking_wait();
    const long peak = memory_in_use();
    go.set();
    rt.wait_idle();
    CHECK(peak - before > count * 100L);
    CHECK(eventually([&] { return memory_in_use() < before + megabyte + (peak - before) / 8; }));
  });
}

TEST_CASE("ten million tasks park, and their memory goes back to the system", "[.][long]") {
  constexpr int batch = scaled(scaled(1'000'000));
  constexpr int count = 10 * batch;
  runtime rt({.procs = 2});
  event go;
  counter woken{0};
  const auto park = [&]() -> task<> {
    co_await go.wait();
    woken.fetch_add(1, std::memory_order_relaxed);
  };
  const long before = memory_in_use();
  for (int spawned = batch; spawned <= count; spawned += batch) {
    checked([&] {
      rt.block_on([&] {
        for (int i = 0; i < batch; ++i) spawn(park());
      });
    });
  }
  REQUIRE(eventually([&] { return rt.stats().waiting_tasks.at(std::size_t(wait_reason::event)) == count; }));
  const long peak = memory_in_use();
  checked([&] {
    go.set();
    rt.wait_idle();
  });
  CHECK(woken == count);
  CHECK(eventually([&] { return memory_in_use() < before + 16 * megabyte; }));
  std::cout << count << " parked tasks: " << before / megabyte << " MiB before, " << peak / megabyte
            << " MiB at the peak, " << memory_in_use() / megabyte << " MiB after\n";
}

}  // namespace
}  // namespace plait::test
