#include "support/process.hpp"
#include "sync/helpers.hpp"

namespace plait::test {
namespace {

TEST_CASE("every subscriber reads or is told that it missed each value, in order") {
  const int capacity = GENERATE(1, 16, 100'000);
  on_each_size([capacity]() -> task<> {
    constexpr int count = scaled(5000);
    const broadcast<int> news(capacity);
    const subscription<int> start = news.subscribe();
    co_await together(5, [&](int self) -> task<> {
      if (self == 4) {
        for (int value = 0; value < count; ++value) {
          news.send(value);
          if (value % 20 == 0) co_await yield();
        }
        news.close();
      }
      subscription<int> reader = start;
      int next = 0;
      while (const auto value = co_await reader.recv()) {
        next += static_cast<int>(reader.missed());
        expect_eq(*value, next++);
      }
      expect_eq(next, count);
    });
  });
}

TEST_CASE("a slow subscriber skips to the oldest value that is kept") {
  const broadcast<std::string> news(2);
  news.send("before");
  auto reader = news.subscribe();
  CHECK(reader.try_recv().error() == channel_errc::empty);
  for (const char* text : {"a", "b", "c", "d", "e"}) news.send(text);
  news.close();
  CHECK(reader.try_recv().value() == "d");
  CHECK(reader.missed() == 3);
  CHECK(reader.blocking_recv() == "e");
  CHECK(reader.missed() == 0);
  CHECK(reader.try_recv().error() == channel_errc::closed);
  CHECK_THROWS_AS(news.send("late"), channel_closed);
  CHECK_THROWS_AS(broadcast<int>(0), std::system_error);
}

TEST_CASE("a subscriber that is cancelled, or loses a select, reads nothing") {
  in_order([]() -> task<> {
    const broadcast<int> news(64);
    auto reader = news.subscribe();
    co_await expect_cancellable(spawn(reader.recv()));
    for (int value = 0; value < 20; ++value) news.send(value);
    co_await expect_refused(spawn(reader.recv()));
    for (int next = 0; next < 20;) {
      const auto chosen = co_await select(reader.recv(), sleep(0s));
      if (chosen.index() == 0) expect(std::get<0>(chosen) == next++);
    }
  });
}

TEST_CASE("a watch gives its present value, and then the latest after each change") {
  in_order([]() -> task<> {
    const watch<std::string> level("info");
    auto reader = level.subscribe();
    expect(co_await reader.recv() == "info");
    auto waiting = spawn(reader.recv());
    co_await settle();
    expect(!waiting.done());
    level.set("debug");
    level.set("trace");
    expect(co_await waiting == "trace");
    level.close();
    expect(!co_await reader.recv());
    expect_eq(level.get(), "trace");
  });
}

}  // namespace
}  // namespace plait::test
