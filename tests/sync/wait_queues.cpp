// Who is woken, and in what order, when many wait for one thing.
#include "support/process.hpp"
#include "sync/helpers.hpp"

namespace plait::test {
namespace {

TEST_CASE("waiting senders, and waiting receivers, are served in the order of their arrival") {
  const int capacity = GENERATE(0, 2);
  in_order([&]() -> task<> {
    const channel<int> values(capacity);
    for (int i = 0; i < 6; ++i) {
      spawn(values.send(i));
      co_await settle();
    }
    for (int i = 0; i < 6; ++i) expect(co_await values.recv() == i);

    std::array<join_handle<std::optional<int>>, 4> receivers;
    for (auto& receiver : receivers) {
      receiver = spawn(values.recv());
      co_await settle();
    }
    for (int i = 0; i < 4; ++i) co_await values.send(i);
    for (int i = 0; auto& receiver : receivers) expect(co_await receiver == i++);
  });
}

TEST_CASE("a select that named a channel twice and left by another keeps the waiters around it listed") {
  in_order([]() -> task<> {
    const channel<int> crowded;
    const channel<int> other;
    auto before = spawn(crowded.recv());
    co_await settle();
    auto middle = spawn([&]() -> task<std::size_t> {
      co_return (co_await select(crowded.recv(), crowded.recv(), other.recv())).index();
    });
    co_await settle();
    auto after = spawn(crowded.recv());
    co_await settle();
    co_await other.send(0);
    expect_eq(co_await middle, 2);
    expect(crowded.try_send(1) && crowded.try_send(2) && !crowded.try_send(3));
    expect(co_await before == 1);
    expect(co_await after == 2);
  });
}

TEST_CASE("a channel that goes from holding a value to being closed is never found empty") {
  on_runtime({.procs = 2}, []() -> task<> {
    for (int round = 0; round < scaled(2000); ++round) {
      const channel<int> values(1);
      co_await values.send(1);
      auto taker = spawn([values] {
        const result<int> got = values.try_recv();
        expect(got.has_value() || got.error() == channel_errc::closed);
        return got.has_value();
      });
      for (int pause = round % 64; pause > 0; --pause) expect(!values.is_closed());
      values.close();
      const bool mine = values.try_recv().has_value();
      expect(co_await taker != mine);
    }
  });
}

TEST_CASE("selects that send meet selects that receive, among plain operations on the same channels") {
  on_each_size([]() -> task<> {
    constexpr int each = scaled(500);
    const std::array lanes{channel<int>(0), channel<int>(0), channel<int>(2)};
    tally arrived(6 * each);
    std::atomic<int> next = 0;
    const auto choose = [&](bool sending) -> task<> {
      std::array<int, 3> left{each, each, each};
      for (int step = 0; step < 3 * each; ++step) {
        if (sending) {
          const int value = next++;
          const auto chosen =
              co_await select(only_if(left[2] > 0, lanes[2].send(value)), only_if(left[1] > 0, lanes[1].send(value)),
                              only_if(left[0] > 0, lanes[0].send(value)));
          --left.at(2 - chosen.index());
        } else {
          const auto chosen =
              co_await select(only_if(left[0] > 0, lanes[0].recv()), only_if(left[1] > 0, lanes[1].recv()),
                              only_if(left[2] > 0, lanes[2].recv()));
          --left.at(chosen.index());
          arrived.add(std::visit([](const std::optional<int>& value) { return value.value_or(-1); }, chosen));
        }
      }
    };
    co_await together(8, [&](int role) -> task<> {
      const bool sending = role % 2 == 0;
      if (role >= 6) co_return co_await choose(sending);
      const channel<int>& lane = lanes.at(static_cast<std::size_t>(role / 2));
      for (int step = 0; step < each; ++step) {
        if (sending) {
          const int value = next++;
          co_await lane.send(value);
        } else {
          arrived.add((co_await lane.recv()).value_or(-1));
        }
      }
    });
    expect(arrived.each_once());
  });
}

TEST_CASE("a value that a watch or a broadcast overwrites may use it from its destructor") {
  in_order([]() -> task<> {
    using value = std::shared_ptr<void>;
    int destroyed = 0;
    watch<value> latest(nullptr);
    latest.set(value(nullptr, [&](void* /*nothing*/) { destroyed += latest.get() == nullptr ? 1 : 0; }));
    latest.set(nullptr);
    broadcast<value> news(1);
    news.send(value(nullptr, [&](void* /*nothing*/) { news.close(), ++destroyed; }));
    news.send(nullptr);
    expect_eq(destroyed, 2);
    co_return;
  });
}

TEST_CASE("notify_one wakes the oldest waiter alone, notify_all those of that moment, and neither is saved up") {
  in_order([]() -> task<> {
    mutex lock;
    condition_variable changed;
    std::string woken;
    const auto wait = [&](char name) -> task<> {
      mutex::guard held = co_await lock.lock();
      co_await changed.wait(held);
      woken += name;
    };
    changed.notify_one();
    changed.notify_all();
    for (const char name : {'a', 'b', 'c', 'c'}) {
      spawn(wait, name);
      co_await settle();
    }
    for (const char* expected : {"a", "ab"}) {
      changed.notify_one();
      co_await settle();
      expect_eq(woken, expected);
    }
    changed.notify_all();
    co_await expect_cancellable(spawn(wait, 'd'));
    expect_eq(woken, "abcc");
  });
}

TEST_CASE("a shared_mutex keeps writers alone, among tries and waits that time out") {
  on_each_size([]() -> task<> {
    shared_mutex lock;
    std::atomic<int> inside = 0;
    const auto stay = [&](int weight) -> task<> {
      constexpr int most_readers = 8;
      expect((inside += weight) <= std::max(weight, most_readers));
      co_await yield();
      inside -= weight;
    };
    co_await together(8, [&](int id) -> task<> {
      constexpr int writer = 100;
      for (int round = 0; round < scaled(300); ++round) {
        const int kind = (id + round) % 6;
        if (kind == 0) {
          const auto held = co_await lock.lock();
          co_await stay(writer);
        } else if (kind == 1) {
          const auto held = co_await as_result(timeout(20us, lock.lock()));
          if (held) co_await stay(writer);
        } else if (kind == 2) {
          const auto held = lock.try_lock();
          if (held) co_await stay(writer);
        } else if (kind == 3) {
          const auto held = lock.try_lock_shared();
          if (held) co_await stay(1);
        } else {
          const auto held = co_await lock.lock_shared();
          co_await stay(1);
        }
      }
    });
    expect(lock.try_lock().has_value());
  });
}

TEST_CASE("a wait_group that touches zero releases all its waiters, though it is raised again before they run") {
  in_order([]() -> task<> {
    wait_group work(1);
    std::array waiters{spawn(work.wait()), spawn(work.wait()), spawn(work.wait())};
    co_await settle();
    work.done();
    work.add();
    for (join_handle<>& waiter : waiters) co_await waiter;
    co_await expect_cancellable(spawn(work.wait()));
  });
}

}  // namespace
}  // namespace plait::test
