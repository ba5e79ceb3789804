#include "support/process.hpp"
#include "sync/helpers.hpp"

namespace plait::test {
namespace {

/// Calls `pick` often, and checks that it gives each of `ready` about equally often, and nothing else.
task<> expect_uniform(std::vector<std::size_t> ready, std::function<task<std::size_t>()> pick) {
  constexpr int each = 2000;
  std::array<int, 8> wins{};
  for (std::size_t i = 0; i < each * ready.size(); ++i) ++wins.at(co_await pick());
  for (const std::size_t index : ready) expect_at_most(std::abs(std::exchange(wins.at(index), 0) - each), each / 7);
  expect(wins == std::array<int, 8>{});
}

TEST_CASE("select does one case, whether it is ready at once or later") {
  in_order([]() -> task<> {
    const channel<int> a(1);
    const channel<std::string> b;
    co_await a.send(1);
    expect(std::get<0>(co_await select(a.recv(), b.send("x"), sleep(1h))) == 1);

    auto waiting = spawn(select(a.recv(), b.send("x"), sleep(1h)));
    co_await settle();
    expect(b.try_recv() == "x");
    co_await a.send(2);
    expect_eq((co_await waiting).index(), 1);
    expect_eq(a.size(), 1);
    expect_eq((co_await select(b.recv(), sleep(1ms))).index(), 1);
  });
}

TEST_CASE("otherwise is taken only if nothing else is ready") {
  in_order([]() -> task<> {
    const channel<int> ch(1);
    for (int i = 0; i < 50; ++i) {
      expect_eq((co_await select(ch.recv(), otherwise)).index(), 1);
      expect_eq((co_await select(otherwise, ch.send(i))).index(), 1);
      expect_eq((co_await select(ch.recv(), otherwise)).index(), 0);
    }
  });
}

TEST_CASE("every ready case has the same chance, wherever the others stand") {
  in_order([]() -> task<> {
    std::array<event, 5> gates;
    const std::vector<std::size_t> ready{0, 1, 4};
    for (const std::size_t index : ready) gates.at(index).set();
    co_await expect_uniform(ready, [&]() -> task<std::size_t> {
      const auto chosen =
          co_await select(gates[0].wait(), gates[1].wait(), gates[2].wait(), gates[3].wait(), gates[4].wait());
      co_return chosen.index();
    });
    co_await expect_uniform(ready,
                            [&]() -> task<std::size_t> { co_return (co_await select(gates, &event::wait)).index; });
  });
}

TEST_CASE("a channel named twice gives one value") {
  in_order([]() -> task<> {
    const channel<int> ch(2);
    auto waiting = spawn(select(ch.recv(), ch.recv()));
    co_await settle();
    co_await ch.send(1);
    co_await ch.send(2);
    expect(std::visit(std::identity(), co_await waiting) == 1);
    expect(ch.try_recv() == 2);
  });
}

TEST_CASE("a send and a receive on one channel meet other tasks, never each other") {
  on_each_size([]() -> task<> {
    const channel<int> ch;
    expect_eq((co_await select(ch.send(1), ch.recv(), sleep(1ms))).index(), 2);
    std::atomic<int> balance = 0;
    co_await together(2, [&](int self) -> task<> {
      for (int i = 0; i < scaled(5000); ++i) {
        const auto chosen = co_await select(ch.send(self), ch.recv());
        if (chosen.index() == 1) expect(std::get<1>(chosen) == 1 - self);
        balance += chosen.index() == 0 ? 1 : -1;
      }
    });
    expect_eq(balance.load(), 0);
  });
}

TEST_CASE("a case that is switched off takes no part") {
  in_order([]() -> task<> {
    const channel<int> ch(1);
    co_await ch.send(1);
    expect_eq((co_await select(only_if(false, ch.recv()), sleep(1ms))).index(), 1);
    expect_eq((co_await select(only_if(true, ch.recv()), sleep(1h))).index(), 0);
  });
}

TEST_CASE("select takes a range of channels, operations or join handles") {
  in_order([]() -> task<> {
    const std::vector<channel<int>> channels(300);
    auto sender = spawn(channels[217].send(9));
    const auto first = co_await select(channels, &channel<int>::recv);
    expect(first.index == 217 && first.value == 9);

    std::vector<join_handle<std::optional<int>>> receivers;
    receivers.push_back(spawn(channels[0].recv()));
    receivers.push_back(spawn(channels[1].recv()));
    std::vector<channel<int>::send_operation> sends;
    sends.push_back(channels[2].send(2));
    sends.push_back(channels[1].send(1));
    expect_eq((co_await select(std::move(sends))).index, 1);
    expect((co_await select(receivers)).value == 1);
    co_await expect_cancellable(std::move(receivers[0]));

    const std::vector<channel<int>> none;
    expect_eq((co_await select(select(none, &channel<int>::recv), otherwise)).index(), 1);
  });
}

TEST_CASE("select takes ticks, locks, permits and join handles, and holds only the one it chose") {
  in_order([]() -> task<> {
    mutex lock;
    semaphore permits(1);
    ticker every(1h);
    event never;
    auto job = spawn(never.wait());
    auto held = co_await lock.lock();
    auto permit = co_await permits.acquire();
    auto waiting = spawn(select(every.tick(), lock.lock(), permits.acquire(), job));
    co_await settle();
    held.unlock();
    permit.release();
    const auto chosen = co_await waiting;
    expect_eq(chosen.index(), 1);
    expect(!lock.try_lock());
    expect_eq(permits.available(), 1);
    co_await expect_cancellable(std::move(job));
  });
}

TEST_CASE("a select is a single operation to timeout, as_result and cancellation") {
  in_order([]() -> task<> {
    const channel<int> a;
    const channel<int> b;
    expect((co_await as_result(timeout(1ms, select(a.recv(), b.send(1))))).error() == std::errc::timed_out);
    co_await expect_cancellable(spawn(select(a.recv(), b.send(1))));
    co_await expect_refused(spawn(select(a.recv(), otherwise)));
    expect(!a.try_send(1) && !b.try_recv());
    b.close();
    expect((co_await as_result(select(a.recv(), b.send(1)))).error() == channel_errc::closed);
    expect(std::get<1>(co_await select(a.recv(), as_result(b.send(1)))).error() == channel_errc::closed);
  });
}

TEST_CASE("a named sleep ends a loop of selects whose other case is always ready") {
  on_each_size([]() -> task<> {
    const channel<int> closed;
    closed.close();
    auto deadline = sleep(1ms);
    std::size_t chosen = 0;
    while (chosen == 0) chosen = (co_await select(closed.recv(), deadline)).index();
    expect_eq(chosen, 1);
  });
}

TEST_CASE("a named send whose value went into one select is refused by the next") {
  in_order([]() -> task<> {
    const channel<std::string> ch;
    auto send = ch.send("text");
    expect_eq((co_await select(send, otherwise)).index(), 1);
    expect(ending_of_call([&] { return select(send, otherwise); }).misuse);
  });
}

TEST_CASE("a select that parks allocates nothing") {
  in_order([]() -> task<> {
    const channel<int> a;
    const channel<int> b;
    auto receiver = spawn([&]() -> task<> {
      while (co_await b.recv()) co_await yield();
    });
    long before = 0;
    for (int i = 0; i < 2000; ++i) {
      if (i == 1000) before = allocation_count();
      co_await select(a.recv(), b.send(i), sleep(1h));
    }
    expect_at_most(allocation_count() - before, 20);  // the runtime's other threads may still be starting
    b.close();
    co_await receiver;
  });
}

TEST_CASE("each value arrives exactly once through selects with time-outs") {
  const int capacity = GENERATE(0, 2);
  on_each_size([capacity]() -> task<> {
    constexpr int each = scaled(2000);
    const channel<int> a(capacity);
    const channel<int> b(capacity);
    tally arrived(4 * each);
    auto receivers = spawn(together(4, [&](int) -> task<> {
      std::array open{true, true};
      for (int i = 0; open[0] || open[1]; ++i) {
        const auto chosen =
            co_await select(only_if(open[0], a.recv()), only_if(open[1], b.recv()), sleep(i % 20 * 1us));
        if (chosen.index() == 2) continue;
        const std::optional<int> value = chosen.index() == 0 ? std::get<0>(chosen) : std::get<1>(chosen);
        if (value) arrived.add(*value);
        open.at(chosen.index()) = value.has_value();
      }
    }));
    co_await together(4, [&](int sender) -> task<> {
      for (int value = sender * each, i = 0; value < (sender + 1) * each; ++i) {
        if (co_await as_result(timeout(i % 20 * 1us, select(a.send(value), b.send(value))))) ++value;
      }
    });
    a.close();
    b.close();
    co_await receivers;
    expect(arrived.each_once());
  });
}

/// Two places, of which one holds a token at every instant. It moves away just before each of the first looks at it.
struct shell_game {
  class [[nodiscard]] look : public lowlevel::operation<look> {
   public:
    static constexpr wait_reason reason = wait_reason::other;
    look(shell_game& game, int place) noexcept : game_(&game), place_(place) {}
    bool attempt() const noexcept {
      if (game_->dodges-- > 0) game_->token = 1 - place_;
      return game_->token == place_;
    }
    bool enlist() const noexcept { return game_->token != place_; }
    static void delist() noexcept {}
    static void take() noexcept {}

   private:
    shell_game* game_;
    int place_;
  };

  look at(int place) noexcept { return {*this, place}; }

  int token = 0;
  int dodges = 6;
};

TEST_CASE("otherwise is not taken while some case is ready at every instant") {
  in_order([]() -> task<> {
    shell_game flat;
    expect((co_await select(flat.at(0), flat.at(1), otherwise)).index() != 2);
    shell_game nested;
    expect_eq((co_await select(select(std::array{nested.at(0), nested.at(1)}), otherwise)).index(), 0);
  });
}

TEST_CASE("a select with otherwise leaves nothing listed, from a task or a thread") {
  const channel<int> a;
  const channel<int> b;
  CHECK(lowlevel::wait_blocking(select(a.recv(), b.send(1), otherwise)).index() == 2);
  CHECK(lowlevel::wait_blocking(select(timeout(1h, a.recv()), timeout(2h, b.send(1)), otherwise)).index() == 2);
  in_order([&]() -> task<> {
    mutex lock;
    auto held = co_await lock.lock();
    expect_eq((co_await select(a.recv(), b.send(1), lock.lock(), sleep(1h), otherwise)).index(), 4);
    held.unlock();
    expect(lock.try_lock().has_value());
  });
  CHECK((!a.try_send(1) && !b.try_recv()));
}

TEST_CASE("each value arrives exactly once through selects that never wait") {
  on_each_size([]() -> task<> {
    constexpr int count = scaled(4000);
    const channel<int> a(1);
    const channel<int> b;
    auto sender = spawn([&]() -> task<> {
      for (int value = 0; value < count; ++value) co_await select(a.send(value), b.send(value));
    });
    tally arrived(count);
    for (int left = count; left != 0; co_await yield()) {
      const auto chosen = co_await select(a.recv(), b.recv(), otherwise);
      if (chosen.index() == 2) continue;
      arrived.add(chosen.index() == 0 ? *std::get<0>(chosen) : *std::get<1>(chosen));
      --left;
    }
    co_await sender;
    expect(arrived.each_once());
  });
}

TEST_CASE("cases that become ready together have the same chance after a wait") {
  in_order([]() -> task<> {
    const channel<int> ch;
    const event never;
    co_await expect_uniform({0, 1, 3}, [&]() -> task<std::size_t> {
      spawn(ch.send(1));
      const auto chosen = co_await select(ch.recv(), ch.recv(), never.wait(), ch.recv());
      co_return chosen.index();
    });
    const std::vector same(3, ch);
    co_await expect_uniform({0, 1, 2}, [&]() -> task<std::size_t> {
      spawn(ch.send(1));
      const auto chosen = co_await select(same, &channel<int>::recv);
      co_return chosen.index;
    });
  });
}

}  // namespace
}  // namespace plait::test
