// Sleeps and tickers. They may be late on a busy machine, but never early and never lost.
#include <limits>
#include <vector>

#include "common.hpp"

namespace plait::test {
namespace {

using std::chrono::duration;

task<> sleep_and_check(std::chrono::nanoseconds span) {
  const auto start = steady_clock::now();
  co_await sleep(span);
  expect_at_most(span, steady_clock::now() - start);
}

/// The extremes of `Span` either do not wait or never end.
template <class Span>
void try_extremes(task_group& group) {
  using point = std::chrono::time_point<std::chrono::steady_clock, Span>;
  using date = std::chrono::time_point<std::chrono::system_clock, Span>;
  group.spawn([]() -> task<> {
    co_await sleep(Span::zero());
    co_await sleep(Span::min());
    co_await sleep_until(point::min());
    co_await sleep_until(date::min());
    expect_eq(co_await timeout(Span::max(), give_later(1)), 1);
    const auto at_once = co_await as_result(timeout(Span::min(), sleep(1h)));
    expect(at_once.error() == std::errc::timed_out);
    expect(!co_await as_result(timeout(2ms, sleep(Span::max()))));
    expect(!co_await as_result(timeout(2ms, sleep_until(point::max()))));
    expect(!co_await as_result(timeout(2ms, sleep_until(date::max()))));
    ticker never(Span::max());
    expect(!co_await as_result(timeout(2ms, never.tick())));
  });
}

TEST_CASE("thousands of sleeps all end, and none early") {
  on_each_size([]() -> task<> {
    co_await scope([](task_group& group) {
      race_rounds random(0);
      for (int i = 0; i < scaled(5000); ++i) group.spawn(sleep_and_check(random.gap(i % 2 == 0 ? 70ms : 1ms)));
    });
  });
}

TEST_CASE("sleeps end in the order of their deadlines") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    std::vector<int> order;
    steady_clock::time_point start;
    // A round counts only if the machine let every sleep begin before the first was due.
    for (bool in_time = false; !in_time;) {
      in_time = true;
      order.clear();
      start = steady_clock::now() + 10ms;
      co_await scope([&](task_group& group) {
        for (const int place : {3, 0, 4, 2, 1}) {
          group.spawn([&, place]() -> task<> {
            auto wait = sleep_until(start + place * 5ms);
            in_time = in_time && steady_clock::now() < start;
            co_await wait;
            order.push_back(place);
          });
        }
      });
    }
    expect_eq(order, std::vector{0, 1, 2, 3, 4});
  });
}

TEST_CASE("sleep_until takes a time on any clock") {
  on_each_size([]() -> task<> {
    const auto point = steady_clock::now() + 2ms;
    co_await sleep_until(point);
    expect(steady_clock::now() >= point);

    const auto date = std::chrono::system_clock::now() + 3ms;
    co_await sleep_until(date);
    expect(std::chrono::system_clock::now() >= date);
    co_await sleep_until(point - 1h);
  });
}

TEST_CASE("extreme durations in any unit neither overflow nor disturb an ordinary timer") {
  on_each_size([]() -> task<> {
    co_await scope([](task_group& group) {
      group.spawn(sleep_and_check(5ms));
      try_extremes<std::chrono::nanoseconds>(group);
      try_extremes<std::chrono::hours>(group);
      try_extremes<duration<double>>(group);
      try_extremes<duration<std::uint64_t, std::milli>>(group);
    });
    co_await sleep(-1s);
    co_await sleep(duration<double>(std::numeric_limits<double>::quiet_NaN()));
    co_await sleep(duration<long, std::pico>(1));
    expect(!co_await as_result(timeout(1ms, sleep(duration<float>(std::numeric_limits<float>::infinity())))));
  });
}

TEST_CASE("an earlier deadline wakes a runtime that sleeps on a later one") {
  on_each_size([](runtime& rt) {
    const auto distant = rt.spawn(sleep(1h));
    for (race_rounds rounds(20); rounds.next();) {
      std::this_thread::sleep_for(rounds.gap(1ms));
      rt.block_on(sleep_and_check(100us));
    }
    CHECK(!distant.done());
  });
}

TEST_CASE("a task arms a time-out, moves between processors, and ends") {
  on_each_size([]() -> task<> {
    counter finished{0};
    const auto wander = []() -> task<> {
      for (int i = 0; i < 5; ++i) co_await yield();
    };
    co_await scope([&](task_group& group) {
      for (int i = 0; i < scaled(2000); ++i) {
        group.spawn([&]() -> task<> {
          co_await timeout(30min, wander);
          ++finished;
        });
      }
    });
    expect_eq(finished.load(), scaled(2000));
  });
}

TEST_CASE("a timer fires while its processor is hogged or blocked") {
  const bool blocked = GENERATE(false, true);
  on_each_size([&]() -> task<> {
    flag fired{false};
    // The newest task runs next, on this processor, once this one has armed its timer.
    auto culprit = spawn([&] { blocked ? fired.wait(false) : spin_until(fired); });
    co_await sleep_and_check(2ms);
    fired = true;
    fired.notify_all();
    co_await culprit;
  });
}

TEST_CASE("without preemption, an idle processor fires the timers of a hogged one") {
  on_runtime({.procs = 2, .preemption = false}, []() -> task<> {
    for (race_rounds rounds(20); rounds.next();) {
      flag fired{false};
      auto hog = spawn(spin_until, std::cref(fired));
      co_await sleep_and_check(1ms);
      fired = true;
      co_await hog;
    }
  });
}

TEST_CASE("a ticker is never early") {
  on_each_size([]() -> task<> {
    const auto start = steady_clock::now();
    ticker every(500us);
    for (int tick = 1; tick <= 20; ++tick) {
      co_await every.tick();
      expect_at_most(tick * 500us, steady_clock::now() - start);
    }
  });
}

TEST_CASE("ticks that nobody waited for collapse into one, which is ready at once") {
  on_runtime({.procs = 1}, []() -> task<> {
    ticker every(2ms);
    co_await sleep(20ms);
    const auto start = steady_clock::now();
    expect((co_await as_result(timeout(0s, every.tick()))).has_value());
    co_await every.tick();
    co_await every.tick();
    expect_at_most(2ms, steady_clock::now() - start);
  });
}

TEST_CASE("a ticker refuses a period that is not positive") {
  for (const auto period : {0s, -1s}) {
    const ending end = ending_of_call([&] { return ticker(period); });
    CHECK(end.code == std::errc::invalid_argument);
    CHECK_THAT(end.what, Catch::Matchers::ContainsSubstring("period"));
  }
}

}  // namespace
}  // namespace plait::test
