// What is built on the claim: groups of children, shields, locks, strands, and the end of a runtime.
#include <plait/runtime/placement.hpp>
#include <plait/runtime/scope.hpp>
#include <plait/runtime/shield.hpp>
#include <plait/runtime/this_task.hpp>
#include <plait/sync/event.hpp>
#include <plait/sync/mutex.hpp>
#include <plait/sync/semaphore.hpp>
#include <plait/sync/wait_group.hpp>

#include "common.hpp"

namespace model {
namespace {

/// Children start and end while the scope is cancelled from outside. Some would otherwise wait for ever.
const definition scope("scope", [] {
  const plait::event never;
  tally<5> ended;
  const auto child = [&](int index) -> plait::task<> {
    try {
      if (choose(3) == 0) co_await never.wait();
    } catch (const plait::cancelled&) {  // NOLINT(bugprone-empty-catch)
    }
    ended.add(index);
  };
  latch started;
  const runtime world(between(2, 3));
  auto parent = world.spawn([&]() -> plait::task<> {
    started.count_down();
    co_await plait::scope([&](plait::task_group& group) -> plait::task<> {
      for (int i = 0; i < ended.size; ++i) group.spawn(child(i));
      co_return;
    });
    ended.require_each_once();
  });
  started.wait();
  for (int rounds = between(0, 8); rounds > 0; --rounds) dawdle();
  parent.cancel();
  world.wait_idle();
  ended.require_each_once();
});

/// A cancellation comes at any moment of a shielded wait. It does not end that one, and does end the next.
const definition shield("shield", [] {
  plait::event opened;
  const plait::event never;
  bool got_through = false;
  latch started;
  const runtime world(1);
  const auto waiter = world.spawn([&]() -> plait::task<> {
    started.count_down();
    co_await plait::shield(opened.wait());
    got_through = true;
    co_await never.wait();
  });
  started.wait();
  together(
      [&] {
        dawdle();
        waiter.cancel();
      },
      [&] {
        dawdle();
        opened.set();
      });
  world.wait_idle();
  require(got_through, "a shielded wait was cancelled");
});

/// Three tasks take a lock twice, and one is cancelled, perhaps just as it is told to try again.
template <class Acquire>
void contend_and_cancel(Acquire acquire) {
  int entries = 0;
  const auto contender = [&]() -> plait::task<> {
    for (int round = 0; round < 2; ++round) {
      const auto held = co_await acquire();
      const int before = entries++;
      if (choose(2) == 0) co_await plait::yield();
      require(entries == before + 1, "two tasks held the lock");
    }
  };
  const runtime world(between(1, 2));
  world.spawn(contender);
  const auto victim = world.spawn(contender);
  world.spawn(contender);
  for (int rounds = between(0, 8); rounds > 0; --rounds) dawdle();
  victim.cancel();
  world.wait_idle();
  require(entries >= 4, "a task never got the lock");
}

const definition mutex("mutex", [] {
  plait::mutex lock;
  contend_and_cancel([&] { return lock.lock(); });
});

const definition semaphore("semaphore", [] {
  plait::semaphore permits(1);
  contend_and_cancel([&] { return permits.acquire(); });
});

/// Tasks on one strand, some of them also pinned to their threads, never overlap.
const definition strand("strand", [] {
  int steps = 0;
  const plait::strand lane;
  const auto stepper = [&]() -> plait::task<> {
    ++steps;
    co_await plait::yield();
    ++steps;
  };
  const runtime world(2);
  world.spawn(lane.run(stepper));
  world.spawn(lane.run(stepper));
  world.spawn([&]() -> plait::task<> { co_await plait::pinned(lane.run(stepper)); });
  world.wait_idle();
  require(steps == 6, "a step was lost");
});

/// Plain threads wake the last task, which frees what it waited for. Its runtime is destroyed at once.
const definition shutdown("shutdown", [] {
  auto owner = std::make_unique<plait::wait_group>(2);
  plait::wait_group& work = *owner;
  const auto helper = [&] {
    dawdle();
    dawdle();
    work.done();
  };
  together(helper, helper, [&] {
    const runtime world(1);
    world.spawn([&]() -> plait::task<> {
      co_await work.wait();
      owner.reset();
    });
  });
});

}  // namespace
}  // namespace model
