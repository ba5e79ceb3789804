// Timers and tickers at the ends of their ranges, and when they change as they expire.
#include <plait/sync/channel.hpp>
#include <plait/testing.hpp>

#include "runtime/common.hpp"

namespace plait::test {
namespace {

TEST_CASE("a timer that threads keep moving ends every wait once it is left in the past") {
  on_each_size([](runtime& rt) {
    for (race_rounds rounds(50); rounds.next();) {
      timer shared;
      std::array<join_handle<>, 4> waiters;
      for (join_handle<>& waiter : waiters) waiter = rt.spawn([&]() -> task<> { co_await shared.wait(); });
      const auto move_about = [&] {
        for (int step = 0; step < 200; ++step) step % 3 == 0 ? shared.stop() : shared.reset(1h * (1 + step % 5));
      };
      std::thread other(move_about);
      move_about();
      other.join();
      for (const join_handle<>& waiter : waiters) expect(!waiter.done());
      shared.reset(rounds.gap(100us) - 50us);
      for (join_handle<>& waiter : waiters) waiter.get();
    }
  });
}

TEST_CASE("a timer that is reset after it has expired, but before its waiter has run, ends no wait") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    timer idle;
    auto waiter = spawn([&]() -> task<> { co_await idle.wait(); });
    co_await yield();
    idle.reset(-1s);
    idle.reset(1h);
    co_await sleep(1ms);
    expect(!waiter.done());
    idle.reset_at(steady_clock::time_point::min());
    co_await waiter;
  });
}

TEST_CASE("timers and tickers take the shortest and the longest durations") {
  on_each_size([]() -> task<> {
    timer never(std::chrono::hours::max());
    timer past(std::chrono::hours::min());
    ticker rare(std::chrono::nanoseconds::max());
    ticker rapid(1ns);
    for (int round = 0; round < 100; ++round) {
      expect_eq((co_await select(never.wait(), rare.tick(), rapid.tick())).index(), 2);
      expect_eq((co_await select(never.wait(), past.wait(), never.wait())).index(), 1);
    }
  });
}

TEST_CASE("a ticker keeps its phase after missed ticks, and a reset drops the tick that was due") {
  checked([] {
    testing::simulate({.seed = 1}, []() -> task<> {
      const auto start = steady_clock::now();
      const auto elapsed = [&] { return (steady_clock::now() - start) / 1s; };
      ticker every(10s);
      co_await sleep(35s);
      co_await every.tick();
      expect_eq(elapsed(), 35);
      co_await every.tick();
      expect_eq(elapsed(), 40);
      co_await sleep(13s);
      every.reset();
      co_await every.tick();
      expect_eq(elapsed(), 63);
    });
  });
}

TEST_CASE("a timer outlives a runtime that waited for it, and serves another") {
  checked([] {
    timer shared(1h);
    const auto wait = [&]() -> task<> { co_await shared.wait(); };
    runtime lasting({.procs = 1});
    auto survivor = lasting.spawn(wait);
    {
      runtime passing({.procs = 1});
      passing.spawn(wait);
      passing.block_on(give_later(0));
    }
    expect(!survivor.done());
    shared.reset(100us);
    survivor.get();
  });
}

TEST_CASE("a time-out that has already run out lets a ready operation through, and no other") {
  on_each_size([]() -> task<> {
    const channel<int> values(1);
    for (const auto limit : {0ns, -1ns, std::chrono::nanoseconds::min()}) {
      co_await values.send(1);
      expect(co_await timeout(limit, values.recv()) == 1);
      expect((co_await ending_of(timeout(limit, values.recv()))).code == std::errc::timed_out);
    }
  });
}

TEST_CASE("a time-out ends a loop whose waits are all over at once") {
  on_each_size(
      []() -> task<> {
        const auto spin = []() -> task<> {
          for (const timer past(0s);;) {
            co_await sleep(0s);
            co_await past.wait();
          }
        };
        expect((co_await ending_of(timeout(1ms, spin))).code == std::errc::timed_out);
      },
      {.preemption = false});
}

}  // namespace
}  // namespace plait::test
