#include <plait/testing.hpp>

#include "support/process.hpp"
#include "sync/helpers.hpp"

namespace plait::test {
namespace {

generator<int> count_to(int end, std::shared_ptr<int> made = std::make_shared<int>()) {
  for (int value = 0; value < end; ++value) {
    ++*made;
    co_yield value;
  }
}

generator<std::unique_ptr<int>> squares(generator<int> source) {
  while (const auto value = co_await source.next()) {
    co_await yield();
    co_yield std::make_unique<int>(*value * *value);
  }
}

generator<int> drain(channel<int> source) {
  while (const auto value = co_await source.recv()) {
    if (*value < 0) throw std::runtime_error("negative");
    co_yield *value;
  }
}

TEST_CASE("generators await, nest, and stay ended") {
  on_each_size([]() -> task<> {
    auto values = squares(count_to(5));
    int sum = 0;
    while (const auto value = co_await values.next()) sum += **value;
    expect_eq(sum, 30);
    expect(!co_await values.next());
  });
}

TEST_CASE("a generator runs only when asked, and dropping it destroys its locals") {
  in_order([]() -> task<> {
    const auto made = std::make_shared<int>();
    auto values = count_to(100, made);
    expect_eq(*made, 0);
    expect(co_await values.next() == 0);
    co_await expect_refused(spawn(values.next()));
    expect(co_await values.next() == 1);
    values = {};
    expect_eq(*made, 2);
    expect_eq(made.use_count(), 1);
  });
}

TEST_CASE("a generator that failed or was timed out never passes for a whole sequence") {
  // A real deadline may pass before the generator has started, which leaves it whole.
  checked([] {
    testing::simulate({.seed = 1}, []() -> task<> {
      const channel<int> source(1);
      auto failing = drain(source);
      co_await source.send(-1);
      expect_eq((co_await ending_of(failing.next())).what, "negative");
      expect((co_await ending_of(failing.next())).code == std::errc::operation_canceled);
      auto slow = drain(source);
      expect((co_await as_result(timeout(1h, slow.next()))).error() == std::errc::timed_out);
      expect((co_await ending_of(slow.next())).code == std::errc::operation_canceled);
      expect((co_await as_result(slow.next())).error() == std::errc::operation_canceled);
    });
  });
}

TEST_CASE("a generator refuses a second asker") {
  in_order([]() -> task<> {
    const channel<int> source;
    auto values = drain(source);
    auto first = spawn(values.next());
    co_await settle();
    expect((co_await ending_of(values.next())).misuse);
    co_await source.send(4);
    expect(co_await first == 4);
  });
}

TEST_CASE("a long sequence needs no stack, and lets other tasks run") {
  in_order([]() -> task<> {
    auto bystander = spawn([] {});
    auto values = count_to(scaled(1'000'000));
    int count = 0;
    while (co_await values.next()) ++count;
    expect_eq(count, scaled(1'000'000));
    expect(bystander.done());
  });
}

}  // namespace
}  // namespace plait::test
