// What a task runs in its own place: the branches of a `when_all`, and a task that it joins.
#include <plait/runtime/shield.hpp>
#include <plait/runtime/this_task.hpp>
#include <plait/runtime/when_all.hpp>
#include <plait/sync/event.hpp>

#include "common.hpp"

#include <stdexcept>

namespace model {
namespace {

struct branch_failure {};

/// Two forks, one inside the other, are stolen from while a branch fails, their owner is cancelled, or both. The first
/// branch may be shielded until the second has ended, so the owner cannot be the one to pass the cancellation on.
const definition forks("fork", [] {
  const plait::event never;
  plait::event second_ended;
  tally<4> ended;
  const int failing = between(0, ended.size);
  const bool cancels = failing == ended.size || choose(2) == 0;
  const auto branch = [&](int index) -> plait::task<> {
    dawdle();
    auto cancellation = never.wait();
    if (index != failing && choose(2) == 0) co_await plait::lowlevel::happening(cancellation);
    if (index != failing && index == 0 && choose(2) == 0) co_await plait::shield(second_ended.wait());
    ended.add(index);
    if (index == 1) second_ended.set();
    if (index == failing) throw branch_failure();
  };
  latch started;
  const runtime world(between(1, 3));
  const auto owner = world.spawn([&]() -> plait::task<> {
    started.count_down();
    bool failed = false;
    try {
      co_await plait::when_all(plait::when_all(branch(0), branch(1)), branch(2), branch(3));
    } catch (const branch_failure&) {
      failed = true;
    }
    ended.require_each_once();
    require(failed == (failing < ended.size), "a failure was lost");
    if (cancels) co_await never.wait();
    require(!plait::this_task::is_cancelled(), "a branch's cancellation outlasted its fork");
  });
  started.wait();
  for (int rounds = between(0, 8); rounds > 0; --rounds) dawdle();
  if (cancels) owner.cancel();
  world.wait_idle();
});

/// A task gives its place to one that it joins, is cancelled at any moment, and may then join it again.
const definition succession("succession", [] {
  const auto result = std::make_shared<int>(7);
  plait::event opened;
  const auto joined = [&]() -> plait::task<std::shared_ptr<int>> {
    if (choose(2) == 0) co_await opened.wait();
    co_return result;
  };
  latch started;
  {
    const runtime world(between(1, 2));
    auto joiner = world.spawn([&]() -> plait::task<> {
      auto child = plait::spawn(joined());
      started.count_down();
      dawdle();
      std::shared_ptr<int> given;
      try {
        given = co_await child;
      } catch (const plait::cancelled&) {
        if (choose(4) == 0) co_return;
      }
      try {
        if (!given) given = co_await plait::shield(child);
      } catch (const std::logic_error&) {
        fail("a joiner that came again was refused");
      }
      require(given == result && child.done(), "a join returned before its task had ended");
    });
    started.wait();
    together(
        [&] {
          dawdle();
          joiner.cancel();
        },
        [&] {
          dawdle();
          opened.set();
        });
    joiner.get();
  }
  require(result.use_count() == 1, "a task's result was never destroyed");
});

/// A thread waits on a handle just as a task joins it in place. One of them may be refused, but neither hangs.
const definition joiners("joiners", [] {
  plait::join_handle<> child;
  latch spawned;
  const runtime world(1);
  world.spawn([&]() -> plait::task<> {
    child = plait::spawn([] {});
    spawned.count_down();
    try {
      co_await child;
    } catch (const std::logic_error&) {  // NOLINT(bugprone-empty-catch)
    }
  });
  spawned.wait();
  try {
    require(child.wait_for(plait::steady_clock::duration::max()), "a wait ended before its task");
  } catch (const std::logic_error&) {  // NOLINT(bugprone-empty-catch)
  }
  world.wait_idle();
});

}  // namespace
}  // namespace model
