// Tasks as calls: values, exceptions and the lifetime of frames.
#include <array>
#include <memory>

#include "common.hpp"

namespace plait::test {
namespace {

task<long> sum_down_from(int n) {
  if (n == 0) co_return 0;
  co_return n + co_await sum_down_from(n - 1);
}

task<> hold_token(std::shared_ptr<int> token) {
  ++*token;
  co_return;
}

TEST_CASE("run gives the result of a task, a callable, or a callable with arguments") {
  CHECK(run(give(1)) == 1);
  CHECK(run({.procs = 2}, give_later(2)) == 2);
  CHECK(run([] { return 3; }) == 3);
  CHECK(run(give, 4) == 4);
  CHECK(run(options{.procs = 1}, std::plus<>(), 2, 3) == 5);
}

TEST_CASE("run and block_on throw what the task threw") {
  CHECK_THROWS_WITH(run(throw_text("from run")), "from run");
  on_each_size([](runtime& rt) {
    CHECK_THROWS_WITH(rt.block_on(throw_text("from block_on")), "from block_on");
    CHECK_THROWS_AS(rt.block_on([] { throw 7; }), int);
    CHECK(rt.block_on(give(1)) == 1);
  });
}

TEST_CASE("a task starts only when awaited, and one that is dropped frees its arguments") {
  on_each_size([]() -> task<> {
    const auto token = std::make_shared<int>(0);
    {
      const task<> dropped = hold_token(token);
      co_await yield();
      expect_eq(token.use_count(), 2);
    }
    expect_eq(token.use_count(), 1);
    expect_eq(*token, 0);

    task<> kept = hold_token(token);
    co_await kept;
    expect_eq(*token, 1);
    expect_eq(token.use_count(), 1);
  });
}

TEST_CASE("a task can be made on a thread with no runtime, and dropped there or run elsewhere") {
  const auto token = std::make_shared<int>(0);
  task<> made;
  std::thread([&] {
    const task<> dropped = hold_token(token);
    made = hold_token(token);
  }).join();
  run(std::move(made));
  CHECK(*token == 1);
  CHECK(token.use_count() == 1);
}

TEST_CASE("awaiting a task is a call, which lets no queued task in") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    flag ran{false};
    auto queued = spawn([&] { ran = true; });
    expect_eq(co_await sum_down_from(10), 55);
    expect(!ran);
    co_await queued;
  });
}

TEST_CASE("a task gives a reference, a move-only value, or a large and over-aligned one") {
  struct alignas(64) large {
    std::array<int, 4096> numbers;
  };
  on_each_size([]() -> task<> {
    int target = 0;
    const auto refer = [&]() -> task<int&> { co_return target; };
    expect_eq(&co_await refer(), &target);
    expect_eq(&co_await spawn(refer), &target);

    const auto own = []() -> task<std::unique_ptr<int>> { co_return std::make_unique<int>(5); };
    expect_eq(*co_await own(), 5);
    expect_eq(*co_await spawn(own), 5);

    large given{};
    given.numbers.back() = 6;
    expect_eq((co_await spawn([](const large& copy) { return copy; }, given)).numbers.back(), 6);
  });
}

TEST_CASE("a frame of any size keeps its contents across a wait") {
  on_each_size([]() -> task<> {
    const auto fill = []<std::size_t Size>(std::array<char, Size> bytes, char value) -> task<> {
      bytes.fill(value);
      co_await yield();
      expect_eq(std::ranges::count(bytes, value), Size);
    };
    co_await scope([&](task_group& group) {
      for (char value = 0; value < 50; ++value) {
        group.spawn(fill(std::array<char, 1>{}, value));
        group.spawn(fill(std::array<char, 900>{}, value));
        group.spawn(fill(std::array<char, 4000>{}, value));
        group.spawn(fill(std::array<char, 70'000>{}, value));
      }
    });
  });
}

TEST_CASE("an exception unwinds every frame between its thrower and its handler") {
  on_each_size([]() -> task<> {
    counter unwound{0};
    const auto level = [&](task<> inner) -> task<> {
      const tally_on_exit tally(unwound);
      co_await yield();
      co_await inner;
      fail("went on after an exception");
    };
    expect_eq((co_await ending_of(level(level(level(throw_text("deep")))))).what, "deep");
    expect_eq(unwound.load(), 3);
  });
}

TEST_CASE("an empty task is refused with an error that names the cause") {
  on_each_size([]() -> task<> {
    task<int> source = give(1);
    task<int> target = std::move(source);
    // NOLINTBEGIN(bugprone-use-after-move)
    const ending awaited = co_await ending_of(source);
    const ending spawned = ending_of_call([&] { return spawn(std::move(source)); });
    const ending timed = ending_of_call([&] { return timeout(1s, std::move(source)); });
    // NOLINTEND(bugprone-use-after-move)
    expect_eq(co_await target, 1);
    const ending repeated = co_await ending_of(target);
    const ending returned = co_await ending_of(spawn([] { return task<>(); }));
    for (const ending& end : {awaited, spawned, timed, repeated, returned}) {
      expect(end.misuse);
      expect_contains(end.what, "moved from");
    }
  });
}

TEST_CASE("three million awaits that complete at once use constant stack") {
  on_each_size([]() -> task<> {
    constexpr int count = scaled(3'000'000) / 2;
    event ready;
    ready.set();
    int sum = 0;
    for (int i = 0; i < count; ++i) {
      sum += co_await give(1);
      co_await ready.wait();
    }
    expect_eq(sum, count);
  });
}

TEST_CASE("calls nest deeper than a thread's stack would allow") {
  constexpr int depth = scaled(500'000);
  CHECK(run(sum_down_from(depth)) == long{depth} * (depth + 1) / 2);
}

}  // namespace
}  // namespace plait::test
