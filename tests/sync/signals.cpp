// The ways to wait for something to have happened.
#include "support/process.hpp"
#include "sync/helpers.hpp"

namespace plait::test {
namespace {

/// Has a plain thread `open` each of many gates, which their waiter destroys the moment that it gets through. It fills
/// the gate's memory with a pattern, so that a late write shows without a sanitizer too.
template <class Make, class Open>
void destroy_on_opening(Make make, Open open) {
  using gate_type = typename decltype(make())::element_type;
  on_each_size([&]() -> task<> {
    const channel<gate_type*> gates(1);
    const channel<bool> opened(1);
    std::jthread opener([&] {
      while (const auto gate = gates.blocking_recv()) {
        std::invoke(open, *gate);
        opened.blocking_send(true);
      }
    });
    for (int i = 0; i < scaled(1000); ++i) {
      gate_type* const gate = make().release();
      co_await gates.send(gate);
      for (int poll = 0; poll < i % 64; ++poll) co_await select(gate->wait(), otherwise);
      co_await gate->wait();
      std::destroy_at(gate);
      const std::span remains(reinterpret_cast<unsigned char*>(gate), sizeof(gate_type));
      constexpr unsigned char pattern = 0xa5;
      std::ranges::fill(remains, pattern);
      co_await opened.recv();
      expect_eq(std::ranges::count(remains, pattern), remains.size());
      ::operator delete(remains.data());
    }
    gates.close();
    co_await blocking([&] { opener.join(); });
  });
}

TEST_CASE("an event releases all its waiters, and holds new ones after a reset") {
  static_assert(sizeof(event::wait_operation) == 4 * sizeof(void*));
  in_order([]() -> task<> {
    event ready;
    auto waiters = spawn(together(5, [&](int) -> task<> { return ready.wait(); }));
    co_await settle();
    expect(!waiters.done());
    ready.set();
    ready.reset();
    co_await waiters;
    co_await expect_cancellable(spawn(ready.wait()));
    ready.set();
    co_await expect_refused(spawn(ready.wait()));
  });
}

TEST_CASE("a waiter may destroy an event or a wait_group as soon as it gets through") {
  destroy_on_opening([] { return std::make_unique<event>(); }, &event::set);
  destroy_on_opening([] { return std::make_unique<wait_group>(1); }, &wait_group::done);
}

TEST_CASE("a wait_group waits for all its work, round after round") {
  on_each_size([]() -> task<> {
    wait_group work;
    co_await work.wait();
    std::array<int, 8> done{};
    for (int round = 1; round <= scaled(500); ++round) {
      for (int& count : done) {
        work.add();
        spawn([&] {
          ++count;
          work.done();
        });
      }
      co_await work.wait();
      expect_eq(std::ranges::count(done, round), done.size());
    }
  });
}

TEST_CASE("a wait_group refuses to go negative, and is unharmed") {
  in_order([]() -> task<> {
    wait_group work;
    expect_contains(ending_of_call([&] { work.done(); }).what, "negative");
    work.add(1);
    auto waiter = spawn(work.wait());
    co_await expect_cancellable(spawn(work.wait()));
    expect(ending_of_call([&] { work.add(-2); }).misuse);
    expect(ending_of_call([&] { work.add(SIZE_MAX); }).misuse);
    co_await settle();
    expect(!waiter.done());
    work.done();
    co_await waiter;
  });
}

TEST_CASE("tasks take turns by a condition_variable") {
  on_each_size([]() -> task<> {
    mutex lock;
    condition_variable changed;
    int turn = 0;
    co_await together(4, [&](int self) -> task<> {
      for (int i = 0; i < scaled(500); ++i) {
        mutex::guard held = co_await lock.lock();
        co_await changed.wait(held, [&] { return turn % 4 == self; });
        ++turn;
        changed.notify_all();
      }
    });
    expect_eq(turn, 4 * scaled(500));
  });
}

TEST_CASE("an interrupted wait on a condition holds the lock again, and uses up no notification") {
  in_order([]() -> task<> {
    mutex lock;
    condition_variable changed;
    const auto wait = [&]() -> task<bool> {
      mutex::guard held = co_await lock.lock();
      const ending how = co_await ending_of(changed.wait(held));
      expect(held.owns_lock());
      co_return how.returned;
    };
    auto first = spawn(wait);
    co_await settle();
    auto second = spawn(wait);
    co_await settle();
    mutex::guard held = co_await lock.lock();
    first.cancel();
    changed.notify_one();
    second.cancel();
    expect((co_await as_result(timeout(1ms, changed.wait(held)))).error() == std::errc::timed_out);
    expect(held.owns_lock());
    held.unlock();
    expect(!co_await first);
    expect(co_await second);
    expect((co_await ending_of(changed.wait(held))).misuse);
  });
}

TEST_CASE("a barrier keeps its parties in step, with one leader a round") {
  on_each_size([]() -> task<> {
    barrier meeting(5);
    std::atomic<int> arrivals = 0;
    std::atomic<int> leaders = 0;
    co_await together(5, [&](int) -> task<> {
      for (int round = 1; round <= scaled(500); ++round) {
        ++arrivals;
        if (co_await meeting.arrive_and_wait()) ++leaders;
        expect_at_most(5 * round, arrivals.load());
      }
    });
    expect_eq(leaders.load(), scaled(500));
  });
}

TEST_CASE("a cancelled arrival at a barrier is taken back") {
  CHECK_THROWS_AS(barrier(0), std::system_error);
  in_order([]() -> task<> {
    barrier meeting(2);
    co_await expect_cancellable(spawn(meeting.arrive_and_wait()));
    auto first = spawn(meeting.arrive_and_wait());
    co_await expect_refused(spawn(meeting.arrive_and_wait()));
    co_await settle();
    expect(!first.done());
    expect(co_await meeting.arrive_and_wait());
    expect(!co_await first);
  });
}

TEST_CASE("once runs one initialisation to its end, and everybody waits for it") {
  on_each_size([]() -> task<> {
    once setup;
    int runs = 0;
    co_await together(20, [&](int) -> task<> {
      co_await setup.call([&]() -> task<> {
        co_await yield();
        ++runs;
      });
      expect_eq(runs, 1);
    });
  });
}

TEST_CASE("after a failed or cancelled initialisation the next caller tries") {
  in_order([]() -> task<> {
    once setup;
    expect_eq((co_await ending_of(setup.call([] { throw std::runtime_error("no"); }))).what, "no");
    co_await expect_cancellable(spawn(setup.call(sleep(1h))));
    expect(!setup.done());
    co_await setup.call([] {});
    expect(setup.done());
  });
}

}  // namespace
}  // namespace plait::test
