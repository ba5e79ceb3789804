#include <plait/testing.hpp>

#include "support/log_capture.hpp"
#include "support/process.hpp"
#include "sync/helpers.hpp"

namespace plait::test {
namespace {

task<int> after_yields(int turns) {
  for (int turn = 0; turn < turns; ++turn) co_await yield();
  co_return turns;
}

task<int> until_cancelled(std::atomic<int>& unwound) {
  const std::shared_ptr<void> note(nullptr, [&](void*) { ++unwound; });
  co_await sleep(1h);
  co_return -1;
}

task<int> fail_with(const char* text) {
  throw std::runtime_error(text);
  co_return 0;
}

TEST_CASE("race gives the first result once the losers have unwound") {
  on_each_size([]() -> task<> {
    std::atomic<int> unwound = 0;
    const auto first =
        co_await race(until_cancelled(unwound), [] { return after_yields(2); }, until_cancelled(unwound));
    expect_eq(std::get<1>(first), 2);
    expect_eq(unwound.load(), 2);
    expect_eq((co_await race(until_cancelled(unwound), sleep(1ms))).index(), 1);
    expect_eq((co_await race(sleep(1h), settle())).index(), 1);
  });
}

TEST_CASE("race throws the first exception, and logs a loser's") {
  in_order([]() -> task<> {
    std::atomic<int> unwound = 0;
    expect_eq((co_await ending_of(race(until_cancelled(unwound), fail_with("first")))).what, "first");
    const log_capture log;
    expect_eq((co_await race(after_yields(0), fail_with("late"))).index(), 0);
    expect_eq(log.count("late"), 1);
  });
}

TEST_CASE("cancelling a race cancels every entrant") {
  in_order([]() -> task<> {
    std::atomic<int> unwound = 0;
    co_await expect_cancellable(spawn(race(until_cancelled(unwound), sleep(1h), until_cancelled(unwound))));
    expect_eq(unwound.load(), 2);
  });
}

TEST_CASE("race takes a range, but not an empty one") {
  on_each_size([]() -> task<> {
    std::atomic<int> unwound = 0;
    std::vector<task<int>> tasks;
    expect(ending_of_call([&] { return race(tasks); }).code == std::errc::invalid_argument);
    for (int i = 0; i < 20; ++i) tasks.push_back(i == 13 ? after_yields(1) : until_cancelled(unwound));
    const selected<int> first = co_await race(std::move(tasks));
    expect(first.index == 13 && first.value == 1);
    expect_eq(unwound.load(), 19);
    std::array timers{sleep(1h), sleep(1ms)};
    expect_eq((co_await race(std::move(timers))).index, 1);
  });
}

TEST_CASE("a send that loses to a task leaves its value with the caller") {
  on_each_size([]() -> task<> {
    const channel<std::unique_ptr<int>> ch;
    auto value = std::make_unique<int>(1);
    expect_eq((co_await race(ch.send(std::move(value)), after_yields(2))).index(), 1);
    expect(value != nullptr);  // NOLINT(bugprone-use-after-move)
  });
}

TEST_CASE("a race between receives and a task loses no message") {
  on_each_size([]() -> task<> {
    constexpr int count = scaled(3000);
    const channel<int> ch;
    auto sender = spawn([&]() -> task<> {
      for (int value = 0; value < count; ++value) {
        co_await ch.send(value);
        co_await after_yields(value % 3);
      }
    });
    for (int next = 0, i = 0; next < count; ++i) {
      const auto first = co_await race(after_yields(i % 3), ch.recv(), ch.recv());
      if (first.index() != 0) expect((first.index() == 1 ? std::get<1>(first) : std::get<2>(first)) == next++);
    }
    co_await sender;
  });
}

task<int> receive_one(channel<int> from) { co_return *co_await from.recv(); }

task<int> finish_despite_cancellation() {
  co_await ending_of(sleep(1h));
  co_return 7;
}

TEST_CASE("a task that has its message beats an event that is set in the same instant") {
  const bool message_first = GENERATE(true, false);
  in_order([message_first]() -> task<> {
    const channel<int> ch;
    event stop;
    auto racing = spawn(race(receive_one(ch), stop.wait()));
    co_await settle();
    if (!message_first) stop.set();
    expect(ch.try_send(5).has_value());
    stop.set();
    const auto first = co_await racing;
    expect(first.index() == 0 && std::get<0>(first) == 5);
  });
}

TEST_CASE("a case that took nothing loses a race to a task that finishes, and one that took something wins") {
  in_order([]() -> task<> {
    const channel<int> ch(1);
    expect_eq((co_await race(finish_despite_cancellation(), sleep(1ms))).index(), 0);
    expect_eq((co_await race(finish_despite_cancellation(), timeout(1ms, ch.recv()))).index(), 0);
    expect_eq((co_await race(finish_despite_cancellation(), select(ch.recv(), sleep(1ms)))).index(), 0);
    co_await ch.send(1);
    expect_eq((co_await race(finish_despite_cancellation(), select(ch.recv(), sleep(1h)))).index(), 1);
    expect((co_await ending_of(race(receive_one(ch), timeout(1ms, ch.recv())))).code == std::errc::timed_out);
  });
}

TEST_CASE("a tick or a join that loses a race is not used up") {
  const log_capture logs;
  checked([] {
    testing::simulate([]() -> task<> {
      ticker every(1h);
      expect_eq((co_await race(finish_despite_cancellation(), every.tick())).index(), 0);
      const auto after_race = steady_clock::now();
      co_await every.tick();
      expect(steady_clock::now() == after_race);

      auto failing = spawn([] { throw std::runtime_error("nobody saw this"); });
      expect_eq((co_await race(finish_despite_cancellation(), failing)).index(), 0);
    });
  });
  CHECK(logs.count("nobody saw this") == 1);
}

TEST_CASE("a race between a receiving task and a timer loses no message") {
  on_each_size([]() -> task<> {
    constexpr int count = scaled(1000);
    const channel<int> ch;
    auto sender = spawn([&]() -> task<> {
      for (int value = 0; value < count; ++value) co_await ch.send(value);
      ch.close();
    });
    const auto receive = [&]() -> task<std::optional<int>> { co_return co_await ch.recv(); };
    int next = 0;
    for (int i = 0;; ++i) {
      const auto first = co_await race(receive, sleep(i % 8 * 1us));
      if (first.index() == 1) continue;
      if (!std::get<0>(first)) break;
      expect(std::get<0>(first) == next++);
    }
    expect_eq(next, count);
    co_await sender;
  });
}

}  // namespace
}  // namespace plait::test
