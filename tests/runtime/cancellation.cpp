// Cancellation stays set, flows down structure, and loses nothing that has happened.
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "common.hpp"

namespace plait::test {
namespace {

static_assert(!std::is_base_of_v<std::exception, cancelled>);

task<> nest_structure(int depth, event& bottom, counter& unwound) {
  const tally_on_exit tally(unwound);
  const auto deeper = [&] { return nest_structure(depth - 1, bottom, unwound); };
  if (depth == 0) {
    bottom.set();
    co_await sleep_for_ever();
  } else if (depth % 2 == 0) {
    co_await scope([&](task_group& group) { group.spawn(deeper); });
  } else {
    co_await timeout(1h, deeper);
  }
}

void block_until_stopped() {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, this_task::stop_token(), [] { return false; });
}

TEST_CASE("cancel unwinds a waiting task, whose joiner gets operation_canceled") {
  on_each_size([]() -> task<> {
    counter unwound{0};
    auto handle = spawn(wait_until_cancelled(unwound));
    co_await sleep(1ms);
    handle.cancel();
    handle.cancel();
    const ending end = co_await ending_of(handle);
    expect(end.code == std::errc::operation_canceled);
    expect_eq(unwound.load(), 1);
    expect(!this_task::is_cancelled());
  });
}

TEST_CASE("cancellation stays set, and every wait checks it first") {
  on_each_size([]() -> task<> {
    event ready;
    ready.set();
    auto finished = spawn(give(1));
    while (!finished.done()) co_await yield();
    co_await in_cancelled_task([&]() -> task<> {
      expect(this_task::is_cancelled());
      expect((co_await ending_of(yield())).cancelled);
      expect((co_await ending_of(checkpoint())).cancelled);
      expect((co_await ending_of(sleep(0s))).cancelled);
      expect((co_await ending_of(ready.wait())).cancelled);
      expect((co_await ending_of(finished)).cancelled);
      expect((co_await ending_of(timeout(0s, sleep(1h)))).cancelled);
      expect((co_await ending_of(timeout(0s, sleep_for_ever()))).cancelled);
      expect((co_await ending_of(blocking([] { fail("it was called"); }))).cancelled);
      expect_eq(co_await give(2), 2);
    });
    expect_eq(co_await finished, 1);
  });
}

TEST_CASE("a task cancelled before it starts runs to its first wait") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    int reached = 0;
    auto handle = spawn([&]() -> task<> {
      reached = 1;
      co_await yield();
      reached = 2;
    });
    auto plain = spawn([] { return this_task::is_cancelled(); });
    handle.cancel();
    plain.cancel();
    expect((co_await ending_of(handle)).code == std::errc::operation_canceled);
    expect_eq(reached, 1);
    expect(co_await plain);
  });
}

TEST_CASE("a task that returns in spite of cancellation, or before it, gives its result") {
  on_each_size([](runtime& rt) {
    auto stubborn = rt.spawn([]() -> task<int> {
      co_await become_cancelled();
      co_return 1;
    });
    stubborn.cancel();
    CHECK(stubborn.get() == 1);

    auto finished = rt.spawn(give(2));
    rt.wait_idle();
    finished.cancel();
    CHECK(finished.get() == 2);
  });
}

TEST_CASE("cancellation does not flow through spawn, and a cancelled join leaves the handle valid") {
  on_each_size([]() -> task<> {
    event go;
    event spawned;
    join_handle<int> inner;
    auto outer = spawn([&]() -> task<> {
      inner = spawn([&]() -> task<int> {
        co_await go.wait();
        co_return 1;
      });
      spawned.set();
      co_await inner;
    });
    co_await spawned.wait();
    outer.cancel();
    expect((co_await ending_of(outer)).code == std::errc::operation_canceled);
    go.set();
    expect_eq(co_await inner, 1);
  });
}

TEST_CASE("cancellation flows down structure of any depth") {
  on_each_size([]() -> task<> {
    constexpr int depth = scaled(10'000);
    event bottom;
    counter unwound{0};
    auto top = spawn(nest_structure(depth, bottom, unwound));
    co_await bottom.wait();
    top.cancel();
    expect((co_await ending_of(top)).code == std::errc::operation_canceled);
    expect_eq(unwound.load(), depth + 1);
  });
}

TEST_CASE("a cancel that races a task's parking is never lost") {
  on_each_size([](runtime& rt) {
    for (race_rounds rounds(5000); rounds.next();) {
      counter unwound{0};
      event bottom;
      auto handle = rt.spawn(nest_structure(2, bottom, unwound));
      spin_for(rounds.gap(60us));
      handle.cancel();
      expect(ending_of_call([&] { handle.get(); }).code == std::errc::operation_canceled);
      expect_eq(unwound.load(), 3);
    }
  });
}

TEST_CASE("a result that races its joiner's cancellation is delivered once") {
  on_each_size([]() -> task<> {
    for (race_rounds rounds(5000); rounds.next();) {
      auto producer = spawn([gap = rounds.gap(20us)] {
        spin_for(gap);
        return std::make_unique<int>(1);
      });
      auto joiner = spawn([&]() -> task<std::unique_ptr<int>> { co_return co_await producer; });
      co_await sleep(rounds.gap(20us));
      joiner.cancel();
      auto got = co_await as_result(joiner);
      if (!got) got = co_await producer;
      expect(*got != nullptr);
    }
  });
}

TEST_CASE("a loop of check points ends when it is cancelled") {
  on_each_size([](runtime& rt) {
    event started;
    auto handle = rt.spawn([&]() -> task<> {
      started.set();
      for (;;) co_await checkpoint();
    });
    started.blocking_wait();
    handle.cancel();
    CHECK(ending_of_call([&] { handle.get(); }).code == std::errc::operation_canceled);
  });
}

TEST_CASE("a stop token tells plain code of a cancel or a time-out") {
  on_each_size([]() -> task<> {
    expect(!this_task::stop_token().stop_requested());
    for (race_rounds rounds(200); rounds.next();) {
      auto job = spawn(block_until_stopped);
      co_await sleep(rounds.gap(50us));
      job.cancel();
      co_await job;
    }
    // The call is not made if the deadline has come already.
    static_cast<void>(co_await as_result(timeout(1ms, blocking(block_until_stopped))));
    co_await timeout(1ms, block_until_stopped);
    expect(!this_task::stop_token().stop_requested());
  });
}

TEST_CASE("a stop callback may use the runtime") {
  on_each_size([]() -> task<> {
    event watching;
    auto other = spawn(sleep_for_ever());
    join_handle<> watcher;
    watcher = spawn([&]() -> task<> {
      event told;
      const std::stop_callback callback(this_task::stop_token(), [&] {
        watcher.cancel();
        other.cancel();
        told.set();
      });
      watching.set();
      co_await shield(told.wait());
    });
    co_await watching.wait();
    watcher.cancel();
    co_await watcher;
    expect((co_await ending_of(other)).code == std::errc::operation_canceled);
  });
}

}  // namespace
}  // namespace plait::test
