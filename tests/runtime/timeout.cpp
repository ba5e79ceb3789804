// timeout, shield and finally.
#include <memory>
#include <string>

#include "common.hpp"

namespace plait::test {
namespace {

TEST_CASE("work that ends in time gives its result or its exception") {
  on_each_size([]() -> task<> {
    expect_eq(co_await timeout(1h, give_later(1)), 1);
    expect_eq(co_await timeout(1h, [] { return 2; }), 2);
    expect_eq(co_await timeout(1h, spawn(give_later(3))), 3);
    expect_eq(co_await timeout_at(std::chrono::system_clock::now() + 1h, give(4)), 4);
    expect_eq((co_await ending_of(timeout(1h, throw_text("inner")))).what, "inner");
  });
}

TEST_CASE("a time-out cancels the work, waits for it to unwind, and throws timed_out") {
  on_each_size([]() -> task<> {
    counter unwound{0};
    const auto start = steady_clock::now();
    const ending end = co_await ending_of(timeout(2ms, wait_until_cancelled(unwound)));
    expect(end.code == std::errc::timed_out);
    expect_at_most(2ms, steady_clock::now() - start);
    expect_eq(unwound.load(), 1);
    expect(!this_task::is_cancelled());

    const event never;
    expect((co_await ending_of(timeout(1ms, never.wait()))).code == std::errc::timed_out);
    expect((co_await ending_of(timeout_at(start, sleep_for_ever()))).code == std::errc::timed_out);
  });
}

TEST_CASE("a time-out ends a loop of check points") {
  const bool preemption = GENERATE(true, false);
  on_each_size(
      []() -> task<> {
        const auto loop = []() -> task<> {
          for (;;) co_await checkpoint();
        };
        expect((co_await ending_of(timeout(1ms, loop))).code == std::errc::timed_out);
      },
      {.preemption = preemption});
}

TEST_CASE("work that completes after its deadline still gives its result or its exception") {
  on_each_size([]() -> task<> {
    const auto late = [](bool throws) -> task<int> {
      co_await become_cancelled();
      if (throws) throw std::runtime_error("late");
      co_return 1;
    };
    expect_eq(co_await timeout(100us, late(false)), 1);
    expect_eq((co_await ending_of(timeout(100us, late(true)))).what, "late");
  });
}

TEST_CASE("of nested time-outs, only the one that expired reports it") {
  on_each_size([]() -> task<> {
    const auto inner_expires = []() -> task<bool> { co_return !co_await as_result(timeout(1ms, sleep_for_ever())); };
    expect(co_await timeout(1h, inner_expires));

    const auto outer_expires = []() -> task<> {
      static_cast<void>(co_await as_result(timeout(1h, sleep_for_ever())));
      fail("the inner time-out took the outer one's cancellation for its own");
    };
    expect((co_await ending_of(timeout(1ms, outer_expires))).code == std::errc::timed_out);
  });
}

TEST_CASE("timing out a join ends only the wait, and the result is delivered once") {
  on_each_size([]() -> task<> {
    for (race_rounds rounds(2000); rounds.next();) {
      auto handle = spawn([gap = rounds.gap(100us)]() -> task<std::unique_ptr<int>> {
        co_await sleep(gap);
        co_return std::make_unique<int>(1);
      });
      auto got = co_await as_result(timeout(0s, handle));
      while (got.error() == std::errc::timed_out) got = co_await as_result(timeout(rounds.gap(50us), handle));
      expect(got.value() != nullptr);
    }
  });
}

TEST_CASE("cancellation does not reach into a shield, and is still set after it") {
  on_each_size([]() -> task<> {
    event inside;
    event go;
    auto handle = spawn([&]() -> task<> {
      const int value = co_await shield([&]() -> task<int> {
        inside.set();
        co_await go.wait();
        expect(!this_task::is_cancelled());
        expect(!this_task::stop_token().stop_requested());
        co_return co_await give_later(1);
      });
      expect_eq(value, 1);
      expect_eq(co_await shield(give_later(2)), 2);
      expect((co_await ending_of(yield())).cancelled);
    });
    co_await inside.wait();
    handle.cancel();
    go.set();
    co_await handle;
  });
}

TEST_CASE("the end of an inner shield leaves the outer one standing") {
  on_each_size([]() -> task<> {
    co_await in_cancelled_task([]() -> task<> {
      co_await shield([]() -> task<> {
        co_await shield(yield());
        expect(!this_task::is_cancelled());
        expect((co_await ending_of(shield([] { throw cancelled{}; }))).code == std::errc::operation_canceled);
        expect_eq(std::get<0>(co_await when_all(give_later(1), give_later(2))), 1);
      });
      expect(this_task::is_cancelled());
    });
  });
}

TEST_CASE("a cancel that races with shields is neither lost nor delivered inside one") {
  on_each_size([]() -> task<> {
    for (int round = 0; round < 200; ++round) {
      event started;
      std::stop_token outer;
      auto handle = spawn([&]() -> task<> {
        outer = this_task::stop_token();
        started.set();
        while (!this_task::is_cancelled()) {
          co_await shield([] { expect(!this_task::is_cancelled()); });
          co_await shield(yield());
        }
      });
      co_await started.wait();
      handle.cancel();
      co_await handle;
      expect(outer.stop_requested());
    }
  });
}

TEST_CASE("a shield holds off a time-out around it, but not one inside it") {
  on_each_size([]() -> task<> {
    expect_eq(co_await timeout(0s, shield(give_later(1))), 1);
    co_await in_cancelled_task([]() -> task<> {
      expect((co_await ending_of(shield(timeout(1ms, sleep_for_ever())))).code == std::errc::timed_out);
      expect_eq((co_await ending_of(shield(throw_text("inner")))).what, "inner");
    });
  });
}

TEST_CASE("finally runs its clean-up after a return, an exception, a time-out or a cancel") {
  on_each_size([]() -> task<> {
    int cleaned = 0;
    const auto clean = [&]() -> task<> { cleaned += co_await give_later(1); };
    expect_eq(co_await finally(give_later(4), clean), 4);
    expect_eq(cleaned, 1);
    expect_eq((co_await ending_of(finally(throw_text("work"), clean()))).what, "work");
    expect_eq(cleaned, 2);
    expect((co_await ending_of(timeout(1ms, finally(sleep_for_ever(), clean)))).code == std::errc::timed_out);
    expect_eq(cleaned, 3);
    co_await in_cancelled_task(
        [&]() -> task<> { expect((co_await ending_of(finally(sleep_for_ever(), clean))).cancelled); });
    expect_eq(cleaned, 4);
  });
}

TEST_CASE("a failed clean-up is thrown, or logged if the work failed too") {
  on_each_size([]() -> task<> {
    const log_capture log;
    expect_eq((co_await ending_of(finally(give(1), throw_text("disk full")))).what, "disk full");
    expect_eq(log.count(), 0);
    expect_eq((co_await ending_of(finally(throw_text("work"), throw_text("disk full")))).what, "work");
    expect_eq(log.count("disk full"), 1);
  });
}

}  // namespace
}  // namespace plait::test
