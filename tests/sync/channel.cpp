#include <deque>

#include "support/process.hpp"
#include "sync/helpers.hpp"

namespace plait::test {
namespace {

using boxed = std::unique_ptr<int>;

task<> send_range(channel<int> out, int first, int end) {
  for (int value = first; value < end; ++value) co_await out.send(value);
}

/// Its move throws while `faults` is positive.
struct brittle {
  brittle(int number, int& faults_left) : value(number), faults(&faults_left) {}
  // NOLINTNEXTLINE(*-noexcept-move-*, bugprone-exception-escape)
  brittle(brittle&& other) : value(other.value), faults(other.faults) {
    if ((*faults)-- > 0) throw std::runtime_error("brittle");
    other.value = -1;
  }
  int value;
  int* faults;
};

TEST_CASE("a channel keeps the order of each sender at every capacity") {
  const std::size_t capacity = GENERATE(as<std::size_t>{}, 0, 1, 2, 7, 3000, unbounded);
  on_each_size([capacity]() -> task<> {
    constexpr int each = scaled(5000);
    const channel<int> ch(capacity);
    std::array<int, 3> next{0, each, 2 * each};
    auto senders = spawn(together(3, [&](int i) { return send_range(ch, i * each, (i + 1) * each); }));
    for (int i = 0; i < 3 * each; ++i) {
      const int value = (co_await ch.recv()).value_or(0);
      expect_eq(value, next.at(value / each)++);
    }
    co_await senders;
  });
}

TEST_CASE("a sender waits exactly when the channel is full") {
  const int capacity = GENERATE(0, 1, 5);
  in_order([capacity]() -> task<> {
    const channel<int> ch(capacity);
    auto sender = spawn(send_range(ch, 0, capacity + 1));
    co_await settle();
    expect(!sender.done());
    expect_eq(ch.size(), capacity);
    expect(ch.try_recv() == 0);
    co_await sender;
    expect_eq(ch.size(), capacity);
  });
}

TEST_CASE("the try forms tell closed from full and empty, and keep the value") {
  const channel<boxed> ch(1);
  CHECK(ch.try_recv().error() == channel_errc::empty);
  CHECK(ch.try_send(std::make_unique<int>(1)).has_value());
  boxed kept = std::make_unique<int>(2);
  // NOLINTBEGIN(bugprone-use-after-move, clang-analyzer-cplusplus.Move)
  CHECK(ch.try_send(std::move(kept)).error() == channel_errc::full);
  ch.close();
  CHECK(ch.try_send(std::move(kept)).error() == channel_errc::closed);
  CHECK(kept != nullptr);
  // NOLINTEND(bugprone-use-after-move, clang-analyzer-cplusplus.Move)
  CHECK(*ch.try_recv().value() == 1);
  CHECK(ch.try_recv().error() == channel_errc::closed);
  CHECK(make_error_code(channel_errc::closed) == std::errc::broken_pipe);
  CHECK(make_error_code(channel_errc::full) == std::errc::operation_would_block);
  CHECK_THROWS_AS(ch.blocking_send(nullptr), channel_closed);
}

TEST_CASE("a negative capacity is refused") {
  CHECK_THROWS_WITH(channel<int>(-1), Catch::Matchers::ContainsSubstring("capacity must be at least 0, but is -1"));
}

TEST_CASE("a send that is closed, cancelled or timed out leaves its value with the caller") {
  in_order([]() -> task<> {
    const channel<boxed> ch;
    boxed value = std::make_unique<int>(7);
    const auto offer = [&] { return ch.send_from(value); };
    co_await expect_cancellable(spawn(offer));
    expect((co_await as_result(timeout(1ms, offer()))).error() == std::errc::timed_out);
    auto parked = spawn(offer);
    co_await settle();
    ch.close();
    expect((co_await ending_of(parked)).code == channel_errc::closed);
    expect((co_await as_result(offer())).error() == channel_errc::closed);
    expect(value != nullptr);
    expect(!co_await ch.recv());
  });
}

TEST_CASE("a cancelled task neither sends nor receives, even if it could at once") {
  in_order([]() -> task<> {
    const channel<int> ch(2);
    co_await expect_cancellable(spawn(ch.recv()));
    co_await ch.send(1);
    co_await expect_refused(spawn(ch.recv()));
    co_await expect_refused(spawn(ch.send(2)));
    expect_eq(ch.size(), 1);
  });
}

TEST_CASE("a receive that was served keeps its value though cancellation follows at once") {
  in_order([]() -> task<> {
    const channel<int> ch;
    auto receiver = spawn(ch.recv());
    co_await settle();
    expect(ch.try_send(5).has_value());
    receiver.cancel();
    expect(co_await receiver == 5);
  });
}

TEST_CASE("a send takes lvalues, conversions, braces and types that may throw on moving") {
  in_order([]() -> task<> {
    const channel<std::string> words(4);
    std::string kept = "kept";
    co_await words.send(kept);
    auto later = words.send("a literal, too long to be kept inside the string");
    co_await later;
    co_await words.send({2, 'x'});
    expect_eq(kept, "kept");
    expect(co_await words.recv() == "kept");
    expect_contains(words.try_recv().value(), "a literal");
    expect_eq(words.size(), 1);

    const channel<std::deque<boxed>> queues;
    auto receiver = spawn(queues.recv());
    co_await queues.send(std::deque<boxed>(3));
    expect((co_await receiver).value_or(std::deque<boxed>()).size() == 3);
  });
}

TEST_CASE("a move that throws fails one operation, and its partner goes on waiting") {
  const int capacity = GENERATE(0, 1);
  in_order([capacity]() -> task<> {
    const channel<brittle> ch(capacity);
    int faults = 0;
    const auto receive = [&]() -> task<int> {
      const auto got = co_await ch.recv();
      co_return got ? got->value : 0;
    };
    const auto send = [&](int number) -> task<> { co_await ch.send(brittle(number, faults)); };
    auto receiver = spawn(receive);
    co_await settle();
    faults = 1;
    expect_eq((co_await ending_of(send(1))).what, "brittle");
    co_await send(2);
    expect_eq(co_await receiver, 2);

    auto senders = spawn(together(2, [&](int) { return send(3); }));
    co_await settle();
    faults = 1;
    expect_eq((co_await ending_of(receive())).what, "brittle");
    expect_eq(co_await receive(), 3);
    expect_eq(co_await receive(), 3);
    co_await senders;
  });
}

TEST_CASE("a channel destroys what is left in it, and keeps the alignment of its values") {
  struct alignas(128) wide {
    explicit wide(std::shared_ptr<int> held) : token(std::move(held)) {}
    wide(wide&& other) noexcept : token(std::move(other.token)) {
      expect(reinterpret_cast<std::uintptr_t>(this) % 128 == 0);
    }
    std::shared_ptr<int> token;
  };
  const std::size_t capacity = GENERATE(as<std::size_t>{}, 3, unbounded);
  const int count = GENERATE(3, 64, 128, 300);
  const auto token = std::make_shared<int>();
  checked([&] {
    const channel<wide> ch(capacity);
    for (int i = 0; i < count; ++i) static_cast<void>(ch.try_send(wide(token)));
    expect(ch.try_recv().has_value());
    expect_eq(token.use_count() - 1, ch.size());
  });
  CHECK(token.use_count() == 1);
}

TEST_CASE("closing under parked and arriving senders and receivers strands nobody and loses nothing") {
  const int capacity = GENERATE(0, 1, 2);
  on_each_size([capacity]() -> task<> {
    for (int round = 0; round < scaled(100); ++round) {
      const channel<int> ch(capacity);
      std::atomic<int> balance = 0;
      co_await together(7, [&](int i) -> task<> {
        if (i == round % 7) {
          for (int turn = 0; turn < round % 3; ++turn) co_await yield();
          ch.close();
        } else if (i % 2 == 0) {
          while (co_await as_result(ch.send(1))) ++balance;
        } else {
          while (co_await ch.recv()) --balance;
        }
      });
      expect_eq(balance.load(), 0);
    }
  });
}

TEST_CASE("a send that becomes a task owns its value, whatever it is wrapped in") {
  in_order([]() -> task<> {
    const channel<boxed> ch;
    std::array<boxed, 8> values;
    for (boxed& value : values) value = std::make_unique<int>(7);
    const auto send = [&](std::size_t index) { return ch.send(std::move(values.at(index))); };
    task<> stored = send(0);
    spawn(timeout(1h, send(1)));
    spawn(as_result(select(only_if(true, send(2)), sleep(1h))));
    spawn(select(std::array{send(3)}));
    spawn(shield(send(4)));
    spawn(when_all(send(5)));
    spawn(race(send(6), [] { return sleep(1h); }));
    spawn(strand().run(send(7)));
    expect_eq(std::ranges::count(values, boxed()), 8);
    spawn(std::move(stored));
    for (std::size_t i = 0; i < values.size(); ++i) expect(**co_await ch.recv() == 7);
  });
}

TEST_CASE("an operation that becomes a task keeps its channel alive") {
  in_order([]() -> task<> {
    auto token = std::make_shared<int>();
    const std::weak_ptr<int> buffered = token;
    join_handle<> sender;
    {
      const channel<std::shared_ptr<int>> ch(1);
      co_await ch.send(std::move(token));
      sender = spawn(timeout(1h, ch.send(nullptr)));
    }
    expect(!buffered.expired());
    co_await expect_cancellable(std::move(sender));
    expect(buffered.expired());
  });
}

TEST_CASE("a channel joins plain threads and two runtimes, and each task stays on its own") {
  const options shape{.procs = GENERATE(1, 2, 8), .preemption = false};
  checked([&] {
    constexpr int count = scaled(1000);
    runtime first(shape);
    runtime second(shape);
    const std::array<channel<int>, 3> links;
    const auto relay = [](runtime* home, channel<int> in, channel<int> out) -> task<> {
      while (const auto value = co_await in.recv()) {
        co_await out.send(*value);
        // Only a runtime's own tasks are refused this.
        if (*value % 100 == 0) expect(ending_of_call([&] { home->wait_idle(); }).misuse);
      }
      out.close();
    };
    first.spawn(relay, &first, links[0], links[1]);
    second.spawn(relay, &second, links[1], links[2]);
    const std::jthread source([&] {
      for (int i = 0; i < count; ++i) links[0].blocking_send(i);
      links[0].close();
    });
    int next = 0;
    while (const auto value = links[2].blocking_recv()) expect_eq(*value, next++);
    expect_eq(next, count);
  });
}

TEST_CASE("a channel that is always ready does not keep a timer from firing") {
  in_order([]() -> task<> {
    const channel<int> ch(1);
    const auto busy = [&]() -> task<> {
      for (;;) {
        co_await ch.send(1);
        co_await ch.recv();
      }
    };
    expect((co_await as_result(timeout(2ms, busy))).error() == std::errc::timed_out);
  });
}

}  // namespace
}  // namespace plait::test
