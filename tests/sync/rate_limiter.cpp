#include <plait/testing.hpp>

#include "helpers.hpp"

namespace plait::test {
namespace {

void in_several_orders(const std::function<task<>()>& body) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) checked([&] { testing::simulate({.seed = seed}, body); });
}

/// Returns the whole seconds since `start` at which the tokens came.
task<long> acquire_after(rate_limiter& limit, int count, steady_clock::time_point start) {
  co_await limit.acquire(count);
  co_return (steady_clock::now() - start) / 1s;
}

TEST_CASE("a rate limiter grants a burst at once and then its rate, and saves up no more than a burst") {
  in_several_orders([]() -> task<> {
    rate_limiter limit(3, 1s, 10);
    co_await sleep(1h);
    const auto start = steady_clock::now();
    expect(limit.try_acquire(10) && !limit.try_acquire() && limit.try_acquire(0));
    co_await together(6, [&](int /*user*/) -> task<> {
      auto named = limit.acquire();
      for (int round = 0; round < 50; ++round) co_await named;
    });
    expect_eq((steady_clock::now() - start) / 1ms, 100'000);
  });
}

TEST_CASE("a rate limiter serves in order, and a waiter that leaves takes nothing and holds nobody up") {
  in_several_orders([]() -> task<> {
    rate_limiter limit(10, 10s);
    const auto start = steady_clock::now();
    co_await limit.acquire(10);
    auto large = spawn(acquire_after(limit, 5, start));
    co_await sleep(2s);
    expect(!limit.try_acquire());
    expect_eq(co_await acquire_after(limit, 1, start), 6);
    expect_eq(co_await large, 5);

    // These two outlive their awaits.
    auto timed = timeout(2s, limit.acquire(10));
    auto cancelled = limit.acquire(10);
    auto first = spawn(ending_of(timed));
    co_await sleep(100ms);
    auto second = spawn(ending_of(cancelled));
    co_await sleep(100ms);
    auto third = spawn(acquire_after(limit, 4, start));
    co_await sleep(3s);
    second.cancel();
    expect_eq(co_await third, 10);
    expect((co_await first).code == std::errc::timed_out && (co_await second).cancelled);
  });
}

TEST_CASE("tasks and threads share a rate limiter, and never get more than its rate") {
  on_each_size([](runtime& rt) {
    const auto start = steady_clock::now();
    rate_limiter limit(1, 50us);
    auto tasks = rt.spawn(together(4, [&](int user) -> task<> {
      for (int granted = 0; granted < 25;) {
        if (co_await as_result(timeout((user + 1) * 60us, limit.acquire()))) ++granted;
      }
    }));
    for (int round = 0; round < 21; ++round) limit.blocking_acquire();
    tasks.get();
    expect(steady_clock::now() - start >= 120 * 50us);
  });
}

TEST_CASE("a rate limiter refuses bad numbers by name, and copes with huge ones") {
  checked([] {
    expect_contains(ending_of_call([] { const rate_limiter limit(0, 1s); }).what, "count must be at least 1");
    expect_contains(ending_of_call([] { const rate_limiter limit(1, 0s); }).what, "period must be positive");
    expect_contains(ending_of_call([] { const rate_limiter limit(1, 1s, -1); }).what, "burst must be at least 1");
    rate_limiter limit(rate_limiter::most, std::chrono::hours::max());
    expect_contains(ending_of_call([&] { return limit.try_acquire(INT64_MAX); }).what, "must be at most");
    expect(limit.try_acquire(rate_limiter::most) && !limit.try_acquire(rate_limiter::most));
  });
}

}  // namespace
}  // namespace plait::test
