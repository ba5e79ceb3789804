#include "support/process.hpp"
#include "sync/helpers.hpp"

namespace plait::test {
namespace {

/// Awaits `acquire`, notes its turn, and lets go.
template <class Operation>
task<> note_turn(Operation acquire, std::string& turns, char name) {
  const auto held = co_await acquire;
  turns += name;
}

TEST_CASE("a mutex excludes tasks and threads, also across awaits") {
  on_each_size([](runtime& rt) {
    constexpr int each = scaled(2000);
    mutex lock;
    int count = 0;
    auto tasks = rt.spawn(together(16, [&](int) -> task<> {
      for (int i = 0; i < each; ++i) {
        const mutex::guard held = co_await lock.lock();
        const int seen = count;
        if (i % 16 == 0) co_await yield();
        count = seen + 1;
      }
    }));
    for (int i = 0; i < each; ++i) {
      const mutex::guard held = lock.blocking_lock();
      ++count;
    }
    tasks.get();
    CHECK(count == 17 * each);
  });
}

TEST_CASE("a guard moves, and unlocks once") {
  mutex lock;
  mutex::guard first = lock.blocking_lock();
  mutex::guard second = std::move(first);
  first = {};
  CHECK(!lock.try_lock());
  second.unlock();
  const auto third = lock.try_lock();
  second.unlock();
  CHECK((third && !second && !lock.try_lock()));
}

TEST_CASE("a waiter gets a mutex that its holder always takes again at once") {
  in_order([]() -> task<> {
    mutex lock;
    std::string turns;
    auto waiter = spawn(note_turn(lock.lock(), turns, 'w'));
    // The waiter only ever runs while the lock is held, so nothing but a hand-off can end this.
    while (turns.empty()) {
      const mutex::guard held = co_await lock.lock();
      co_await sleep(100us);
    }
    co_await waiter;
    expect_eq(turns, "w");
  });
}

TEST_CASE("a cancelled waiter passes a mutex on, even if it had just been woken for it") {
  in_order([]() -> task<> {
    mutex lock;
    std::string turns;
    co_await expect_refused(spawn(lock.lock()));
    auto held = co_await lock.lock();
    co_await expect_cancellable(spawn(lock.lock()));
    auto woken = spawn(note_turn(lock.lock(), turns, 'a'));
    co_await settle();
    auto behind = spawn(note_turn(lock.lock(), turns, 'b'));
    co_await settle();
    held.unlock();
    held = co_await lock.lock();
    woken.cancel();
    expect((co_await ending_of(woken)).code == std::errc::operation_canceled);
    held.unlock();
    co_await behind;
    expect_eq(turns, "b");
  });
}

void pass_through_one_mutex(int procs, int count) {
  on_runtime({.procs = procs}, [count]() -> task<> {
    mutex lock;
    wait_group started(count);
    int passed = 0;
    auto held = co_await lock.lock();
    auto all = spawn(together(count, [&](int) -> task<> {
      started.done();
      const mutex::guard turn = co_await lock.lock();
      ++passed;
    }));
    co_await started.wait();
    held.unlock();
    co_await all;
    expect_eq(passed, count);
  });
}

TEST_CASE("a million waiters pass through one mutex") {
  const int procs = GENERATE(1, 2, 8);
  pass_through_one_mutex(procs, scaled(scaled(procs == 2 ? 1'000'000 : 100'000)));
}

TEST_CASE("a million waiters pass through one mutex on any number of processors", "[.][long]") {
  pass_through_one_mutex(GENERATE(1, 8), scaled(scaled(1'000'000)));
}

TEST_CASE("locks that lose to time-outs and are tried again are never granted to nobody") {
  on_each_size([]() -> task<> {
    constexpr int each = scaled(500);
    mutex lock;
    shared_mutex table;
    std::array<int, 2> counts{};
    const auto contend = [](auto& wanted, int& count) -> task<> {
      for (int done = 0, i = 0; done < each; ++i) {
        if (const auto held = co_await as_result(timeout(i % 30 * 1us, wanted.lock()))) {
          ++done;
          ++count;
          co_await yield();
        }
      }
    };
    co_await together(12, [&](int i) { return i % 2 == 0 ? contend(lock, counts[0]) : contend(table, counts[1]); });
    expect(counts == std::array{6 * each, 6 * each});
    expect(lock.try_lock() && table.try_lock());
  });
}

TEST_CASE("a semaphore never gives out more permits than it has") {
  on_each_size([]() -> task<> {
    semaphore permits(5);
    std::atomic<int> out = 0;
    co_await together(12, [&](int self) -> task<> {
      const int weight = 1 + self % 5;
      for (int i = 0; i < scaled(1000); ++i) {
        const semaphore::permit held = co_await permits.acquire(weight);
        expect_at_most(out += weight, 5);
        if (i % 4 == 0) co_await yield();
        out -= weight;
      }
    });
    expect_eq(permits.available(), 5);
  });
}

TEST_CASE("a large request is not overtaken, and when it is cancelled those behind move up") {
  in_order([]() -> task<> {
    semaphore permits(3);
    const auto held = co_await permits.acquire();
    auto large = spawn(permits.acquire(3));
    co_await settle();
    auto small = spawn(permits.acquire(2));
    co_await settle();
    expect(!small.done() && !permits.try_acquire());
    co_await expect_cancellable(std::move(large));
    expect_eq((co_await small).count(), 2);
    co_await expect_refused(spawn(permits.acquire()));
    expect_eq(permits.available(), 2);
  });
}

TEST_CASE("a semaphore refuses what it could never grant") {
  using Catch::Matchers::ContainsSubstring;
  semaphore permits(2);
  CHECK_THROWS_WITH(permits.acquire(3), ContainsSubstring("must be at most 2, but is 3"));
  CHECK_THROWS_WITH(permits.try_acquire(-1), ContainsSubstring("must be at least 0"));
  CHECK_THROWS_AS(semaphore(-1), std::system_error);
  CHECK(permits.blocking_acquire(2).count() == 2);
}

TEST_CASE("readers share a shared_mutex, and a waiting writer goes before later readers") {
  in_order([]() -> task<> {
    shared_mutex table;
    std::string turns;
    shared_mutex::shared_guard reading = co_await table.lock_shared();
    expect(table.try_lock_shared() && !table.try_lock());
    co_await expect_cancellable(spawn(table.lock()));
    auto writer = spawn(note_turn(table.lock(), turns, 'w'));
    co_await settle();
    auto reader = spawn(note_turn(table.lock_shared(), turns, 'r'));
    co_await settle();
    expect_eq(turns, "");
    reading.unlock();
    co_await reader;
    co_await writer;
    expect_eq(turns, "wr");
  });
}

}  // namespace
}  // namespace plait::test
