// An operation or a task that outlives the expression that created it still has what it was given.
#include <ranges>

#include "support/process.hpp"
#include "sync/helpers.hpp"

namespace plait::test {
namespace {

std::string text(char letter = 'a') { return std::string(100, letter); }

generator<std::string> texts() { co_yield text(); }

/// Throws from as many moves or copies as `*failures` says.
struct fragile {
  explicit fragile(int& count) noexcept : failures(&count) {}
  fragile(const fragile& other) : failures(other.failures) {
    if ((*failures)-- > 0) throw std::runtime_error("fragile");
  }
  fragile& operator=(const fragile&) = delete;
  ~fragile() {}  // NOLINT(*-use-equals-default)

  int* failures;
};

TEST_CASE("a stored send owns a temporary, whatever it is wrapped in") {
  in_order([]() -> task<> {
    const channel<std::string> ch(unbounded);
    auto alone = ch.send(text('a'));
    auto timed = timeout(1h, ch.send(text('b')));
    auto chosen = as_result(select(only_if(true, ch.send(text('c'))), sleep(1h)));
    auto raced = race(ch.send(text('d')), [] { return sleep(1h); });
    auto ranged = select(std::vector{ch}, [](const channel<std::string>& each) { return each.send(text('e')); });
    co_await alone;
    co_await timed;
    expect((co_await chosen).has_value());
    co_await raced;
    co_await ranged;
    for (const char letter : {'a', 'b', 'c', 'd', 'e'}) expect(ch.try_recv() == text(letter));
  });
}

TEST_CASE("a send takes a braced list") {
  in_order([]() -> task<> {
    const channel<std::vector<int>> ch(2);
    auto stored = ch.send({1, 2, 3});
    co_await stored;
    co_await ch.send({});
    expect(ch.try_recv() == std::vector{1, 2, 3} && ch.try_recv() == std::vector<int>());
  });
}

TEST_CASE("one value can be offered to several channels, and moves only into the one that takes it") {
  in_order([]() -> task<> {
    const std::vector<channel<std::string>> channels{channel<std::string>(), channel<std::string>(1)};
    std::string value = text();
    // NOLINTBEGIN(bugprone-use-after-move)
    expect_eq((co_await select(channels[0].send(std::move(value)), otherwise)).index(), 1);
    expect_eq((co_await select(channels[0].send(std::move(value)), channels[1].send(std::move(value)))).index(), 1);
    // NOLINTEND(bugprone-use-after-move)
    expect(channels[1].try_recv() == text());

    value = text('b');
    expect_eq((co_await select(channels, [&](const auto& each) { return each.send_from(value); })).index, 1);
    expect(channels[1].try_recv() == text('b'));
  });
}

TEST_CASE("a send that another task runs keeps its temporary, whenever the expression ends") {
  on_each_size([]() -> task<> {
    constexpr int count = scaled(2000);
    const channel<std::string> ch;
    auto receiver = spawn([&]() -> task<> {
      for (int i = 0; i < count; ++i) expect(co_await ch.recv() == text());
    });
    for (int i = 0; i < count; ++i) {
      auto sender = spawn(ending_of(ch.send(text())));
      expect((co_await sender).returned);
    }
    co_await receiver;
  });
}

TEST_CASE("a stored send that could not take its value throws when it is awaited") {
  in_order([]() -> task<> {
    const channel<fragile> ch(1);
    int failures = 1;
    auto stored = ch.send(fragile(failures));
    expect_eq((co_await ending_of(stored)).what, "fragile");
    expect_eq(ch.size(), 0);
  });
}

TEST_CASE("a select keeps the temporary range and the callable that its cases borrow from") {
  in_order([]() -> task<> {
    const auto filled = [] {
      const channel<std::string> ch(1);
      expect(ch.try_send(text()).has_value());
      return ch;
    };
    auto of_range = select(std::vector{filled()}, &channel<std::string>::recv);
    auto of_capture = select(std::views::iota(0, 1), [ch = filled()](int /*unused*/) { return ch.recv(); });
    expect((co_await of_range).value == text());
    expect((co_await of_capture).value == text());
  });
}

TEST_CASE("a wait outlives the temporary subscription or generator that it came from") {
  in_order([]() -> task<> {
    const broadcast<std::string> news(1);
    auto stored = news.subscribe().recv();
    auto spawned = spawn(news.subscribe().recv());
    task<std::optional<std::string>> first = texts().next();
    news.send(text());
    expect(co_await stored == text());
    expect(co_await spawned == text());
    expect(co_await first == text());
  });
}

TEST_CASE("a subscription does not skip a value that it failed to copy") {
  int failures = 0;
  const broadcast<fragile> news(1);
  auto reader = news.subscribe();
  for (int i = 0; i < 2; ++i) news.send(fragile(failures));
  failures = 1;
  CHECK_THROWS_WITH(reader.try_recv(), "fragile");
  CHECK(reader.try_recv().has_value());
  CHECK(reader.missed() == 1);
}

TEST_CASE("parallel_for owns a temporary range, and keeps a temporary element for a coroutine") {
  on_each_size([]() -> task<> {
    std::atomic<int> whole = 0;
    task<> stored = parallel_for(std::vector(5, text()), [&](const std::string& each) { whole += each == text(); });
    co_await stored;
    const std::array<const char*, 1> literals{"long enough to be on the heap once it is converted"};
    co_await parallel_for(literals, [&](const std::string& converted) -> task<> {
      co_await yield();
      whole += converted == literals[0];
    });
    expect_eq(whole.load(), 6);
  });
}

}  // namespace
}  // namespace plait::test
