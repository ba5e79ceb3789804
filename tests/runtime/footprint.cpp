// What a runtime costs: allocations, wake-ups, memory, threads and descriptors.
#include <array>
#include <fstream>
#include <iterator>
#include <list>

#include "common.hpp"

namespace plait::test {
namespace {

constexpr long megabyte = 1 << 20;

long kernel_timer_lines() {
  std::ifstream timers("/proc/self/timers");
  return std::count(std::istreambuf_iterator<char>(timers), {}, '\n');
}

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

#if !PLAIT_TEST_ASAN  // which gets every frame from operator new
TEST_CASE("calls, spawns and scopes reuse their frames") {
  on_each_size([]() -> task<> {
    co_await expect_no_allocation([] { return give(1); });
    co_await expect_no_allocation([] { return spawn(give(1)); });
    co_await expect_no_allocation([] { return timeout(1h, give(1)); });
    co_await expect_no_allocation([] { return scope([](task_group& group) { group.spawn(give(1)); }); });
  });
}
#endif

TEST_CASE("idle runtimes make no wake-ups, even with tasks that wait") {
  checked([] {
    const event never;
    std::list<runtime> runtimes;
    for (const int procs : {0, 1, 2, 8}) {
      runtime& rt = runtimes.emplace_back(options{.procs = procs});
      rt.spawn(never.wait());
      rt.spawn(sleep(1h));
      rt.block_on(give_later(1));
    }
    // Longer than any of the runtime's periodic chores.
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
    // ThreadSanitizer counts only what comes from malloc.
    if (!thread_sanitizer) CHECK(peak - before > count * 100L);
    CHECK(eventually([&] { return memory_in_use() < before + megabyte + (peak - before) / 8; }));
  });
}

TEST_CASE("a thousand runtimes leave no thread, descriptor, timer or memory behind") {
  checked([] {
    const auto cycle = [](int count) {
      for (race_rounds rounds(count, 2s); rounds.next();) {
        runtime rt({.procs = 2});
        rt.spawn(sleep_for_ever());
        expect_eq(rt.block_on(timeout(1h, give(2))), 2);
      }
    };
    const long threads = thread_count();
    const long descriptors = descriptor_count();
    const long timers = kernel_timer_lines();
    cycle(20);
    const long memory = memory_in_use();
    cycle(1000);
    CHECK(eventually([&] { return thread_count() <= threads; }));
    CHECK(descriptor_count() == descriptors);
    CHECK(kernel_timer_lines() == timers);
    CHECK(memory_in_use() < memory + megabyte);
  });
}

}  // namespace
}  // namespace plait::test
