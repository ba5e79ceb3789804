#include <plait/testing.hpp>

#include <array>
#include <atomic>
#include <list>
#include <numeric>
#include <plait/sync.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/log_capture.hpp"
#include "support/process.hpp"
#include "support/runner.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;

task<int> give_after_yield(int value) {
  co_await yield();
  co_return value;
}

task<> wait_to_be_cancelled(std::atomic<int>& unwound) {
  try {
    co_await sleep(1h);
  } catch (const cancelled&) {
    ++unwound;
    throw;
  }
}

task<> fail_branch(const char* message) {
  throw std::runtime_error(message);
  co_return;
}

/// Counts the frames of a tree that are alive at once.
struct tree_census {
  std::atomic<long> alive = 0;
  std::atomic<long> peak = 0;
};

task<long> count_leaves(int depth, tree_census& census) {
  if (depth == 0) co_return 1;
  const long alive = ++census.alive;
  if (alive > census.peak) census.peak = alive;
  const auto [left, right] = co_await when_all(count_leaves(depth - 1, census), count_leaves(depth - 1, census));
  --census.alive;
  co_return left + right;
}

task<long> lopsided_tree(long depth) {
  if (depth == 0) co_return 0;
  const auto [deep, shallow] = co_await when_all(lopsided_tree(depth - 1), [] { return 1; });
  co_return deep + shallow;
}

TEST_CASE("when_all gives each result in its place") {
  on_each_size([]() -> task<> {
    auto handle = spawn(give_after_yield(4));
    auto [a, nothing, text, owned, joined] = co_await when_all(
        give_after_yield(1), sleep(1ms), [] { return std::string("two"); }, [] { return std::make_unique<int>(3); },
        handle);
    static_assert(std::same_as<decltype(nothing), std::monostate>);
    expect(a == 1 && text == "two" && *owned == 3 && joined == 4);
    expect(co_await when_all() == std::tuple<>());
  });
}

TEST_CASE("when_all over an array gives an array, and over other ranges a vector") {
  on_each_size([]() -> task<> {
    std::array pair{give_after_yield(1), give_after_yield(2)};
    expect(co_await when_all(std::move(pair)) == std::array{1, 2});

    std::vector<task<int>> tasks;
    std::list<join_handle<int>> handles;
    std::vector<int> expected(1000);
    std::iota(expected.begin(), expected.end(), 0);
    for (const int i : expected) {
      tasks.push_back(give_after_yield(i));
      handles.push_back(spawn(give_after_yield(i)));
    }
    expect(co_await when_all(std::move(tasks)) == expected);
    expect(co_await when_all(handles) == expected);
    expect(handles.front().done());
    expect((co_await when_all(std::vector<task<int>>())).empty());
  });
}

TEST_CASE("the branches of when_all can wait for each other") {
  on_each_size([]() -> task<> {
    constexpr int count = 2000;
    wait_group arrivals;
    arrivals.add(count);
    std::vector<task<>> tasks;
    tasks.reserve(count);
    const auto meet = [&]() -> task<> {
      arrivals.done();
      co_await arrivals.wait();
    };
    for (int i = 0; i < count; ++i) tasks.push_back(meet());
    expect_eq((co_await when_all(std::move(tasks))).size(), count);
  });
}

TEST_CASE("a branch that never lets up does not keep its sibling from starting") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    bool stop = false;
    tree_census census;
    const auto busy = [&]() -> task<> {
      while (!stop) co_await count_leaves(3, census);
    };
    co_await when_all(busy, [&] { stop = true; });
    expect(stop);
  });
}

TEST_CASE("a failing branch cancels the others, and when_all waits for them") {
  on_each_size([]() -> task<> {
    std::atomic<int> unwound = 0;
    const ending end = co_await ending_of(
        when_all(wait_to_be_cancelled(unwound), fail_branch("first"), wait_to_be_cancelled(unwound)));
    expect_eq(end.what, std::string("first"));
    expect_eq(unwound.load(), 2);
  });
}

TEST_CASE("a second failure in when_all is logged") {
  on_runtime({.procs = 1}, []() -> task<> {
    log_capture log;
    const ending end = co_await ending_of(when_all(fail_branch("first"), fail_branch("second")));
    expect_eq(end.what, std::string("first"));
    expect_contains(log.text(), "second");
  });
}

TEST_CASE("cancellation flows into when_all") {
  on_each_size([]() -> task<> {
    std::atomic<int> unwound = 0;
    const ending end =
        co_await ending_of(timeout(1ms, when_all(wait_to_be_cancelled(unwound), wait_to_be_cancelled(unwound))));
    expect(end.code == std::errc::timed_out);
    expect_eq(unwound.load(), 2);
  });
}

TEST_CASE("when_all refuses an empty task before it starts any") {
  on_runtime({}, []() -> task<> {
    expect(ending_of_call([] { return when_all(give_after_yield(1), task<int>()); }).misuse);
    expect(ending_of_call([] { return when_all(std::vector<task<>>(1)); }).misuse);
    co_return;
  });
}

TEST_CASE("a tree is walked depth first, even beside other tasks") {
  on_each_size([]() -> task<> {
    auto bystander = spawn([]() -> task<> {
      for (;;) co_await yield();
    });
    tree_census census;
    expect_eq(co_await count_leaves(15, census), 1 << 15);
    expect_at_most(census.peak.load(), 2000);  // breadth first, it would be 32,767
    bystander.cancel();
  });
}

TEST_CASE("a tree may be far deeper than a processor's deque") {
  on_each_size([]() -> task<> { expect_eq(co_await lopsided_tree(10'000), 10'000); });
}

TEST_CASE("parallel_for visits each index once") {
  on_each_size([]() -> task<> {
    for (const std::size_t size : {0, 1, 2, 7, 1000, 100'003}) {
      std::vector<int> visits(size);
      co_await parallel_for(0, size, [&](auto i) { ++visits[i]; });
      co_await parallel_for(visits, [](int& count) { ++count; });
      expect_eq(std::ranges::count(visits, 2), size);
    }
    std::atomic<long> sum = 0;
    co_await parallel_for(-5, 3, [&](int i) { sum += i; });
    co_await parallel_for(9, 2, [&](int i) { sum += i; });
    expect_eq(sum.load(), -12);
    expect(ending_of_call([] { return parallel_for(-1, std::size_t{4}, [](auto) {}); }).code ==
           std::errc::invalid_argument);
  });
}

TEST_CASE("parallel_for uses the other processors") {
  on_runtime({.procs = 2, .preemption = false}, []() -> task<> {
    std::atomic<int> present = 0;
    co_await parallel_for(0, 2, [&](int) {
      ++present;
      expect(eventually([&] { return present == 2; }));
    });
  });
}

TEST_CASE("parallel_for awaits a body that is a coroutine, and goes on while it waits") {
  on_each_size([]() -> task<> {
    event last_started;
    std::atomic<int> sum = 0;
    co_await parallel_for(0, 100, [&](const int& i) -> task<> {
      if (i == 99) last_started.set();
      co_await last_started.wait();
      sum += i;
    });
    expect_eq(sum.load(), 4950);
  });
}

TEST_CASE("an exception or a time-out ends parallel_for early") {
  on_each_size([]() -> task<> {
    constexpr long endless = 1L << 60;
    std::atomic<long> calls = 0;
    const auto body = [&](long) {
      if (++calls == 100) throw std::runtime_error("hundredth");
    };
    expect_eq((co_await ending_of(parallel_for(0, endless, body))).what, std::string("hundredth"));
    expect((co_await ending_of(timeout(2ms, parallel_for(0, endless, body)))).code == std::errc::timed_out);
  });
}

TEST_CASE("parallel_reduce keeps the order of its operands, and uses the initial value once") {
  on_each_size([]() -> task<> {
    const auto letter = [](int i) { return std::string(1, static_cast<char>('a' + i % 26)); };
    std::string expected = ">";
    for (int i = 0; i < 20'000; ++i) expected += letter(i);
    expect(co_await parallel_reduce(0, 20'000, std::string(">"), letter) == expected);
    expect_eq(co_await parallel_reduce(0, 0, 7, [](int i) { return i; }), 7);
    expect_eq(co_await parallel_reduce(1, 11, 1L, [](int i) { return i; }, std::multiplies<>()), 3'628'800);
  });
}

TEST_CASE("parallel_reduce groups its operands by their count alone") {
  const int count = GENERATE(1, 7, 1000, 300'001);
  // Neither associative nor commutative, so any other grouping shows.
  const auto mix = [](std::uint64_t a, std::uint64_t b) { return (a ^ a >> 29) * 0x9e3779b97f4a7c15 + b; };
  const auto reduce = [&] {
    return parallel_reduce(0, count, std::uint64_t{1}, [](int i) { return static_cast<std::uint64_t>(i); }, mix);
  };
  const std::uint64_t expected = testing::simulate({.seed = 1}, reduce);
  on_each_size([&]() -> task<> {
    for (int round = 0; round < 3; ++round) expect_eq(co_await reduce(), expected);
  });
}

}  // namespace
}  // namespace plait::test
