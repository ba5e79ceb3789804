// Sleep and wake. There is no monitor and no time-out, so a lost wake-up leaves every thread asleep.
#include <plait/runtime/lowlevel/doorbell.hpp>
#include <plait/runtime/sleep.hpp>

#include "common.hpp"

namespace model {
namespace {

/// As many tasks as processors, none of which ends until all have started: so each must wake a worker. They come from
/// a plain thread, or from a task that then blocks.
const definition waking("waking", [] {
  const int procs = between(1, 3);
  const int from_outside = between(1, procs);
  latch all_started(procs);
  const auto meet = [&] {
    all_started.count_down();
    all_started.wait();
  };
  const runtime world(procs);
  dawdle();
  world.spawn([&] {
    for (int i = from_outside; i < procs; ++i) {
      dawdle();
      plait::spawn(meet);
    }
    meet();
  });
  for (int i = 1; i < from_outside; ++i) {
    dawdle();
    world.spawn(meet);
  }
  world.wait_idle();
});

/// Timers are added while another worker is hearing the alarm. In the end each task needs a worker of its own.
const definition alarms("alarms", [] {
  latch both_woke(2);
  const auto sleeper = [&]() -> plait::task<> {
    for (int round = 0; round < 2; ++round) co_await plait::sleep(std::chrono::microseconds(between(20, 200)));
    both_woke.count_down();
    if (choose(2) == 0) both_woke.wait();
  };
  const runtime world(2);
  world.spawn(sleeper);
  world.spawn(sleeper);
  world.wait_idle();
});

/// A task switches often enough for a thief to back off, and then blocks until a task that it has queued has run. That
/// one may have woken nobody, so only the alarm can bring the thief back. Meanwhile a timer may use the alarm too.
const definition backoff("backoff", [] {
  latch child_ran;
  const runtime world(2);
  world.spawn([&]() -> plait::task<> {
    if (choose(4) != 0)
      plait::spawn([]() -> plait::task<> { co_await plait::sleep(std::chrono::microseconds(between(20, 200))); });
    for (int left = between(1, 4); left > 0; --left) {
      plait::spawn([] {});
      co_await plait::yield();
      dawdle();
    }
    plait::spawn([&] { child_ran.count_down(); });
    child_ran.wait();
  });
  world.wait_idle();
});

/// The number of processors changes while a task that has blocked waits for one that it queued.
const definition resizing("resizing", [] {
  latch child_ran;
  const runtime world(between(1, 3));
  world.spawn([&] {
    plait::spawn([&] { child_ran.count_down(); });
    child_ran.wait();
  });
  dawdle();
  if (choose(2) == 0) world.set_procs(1);
  world.set_procs(between(2, 3));
  world.wait_idle();
});

/// A plain thread rings for a task, which frees the bell as soon as it has seen the change.
const definition doorbell("doorbell", [] {
  auto bell = std::make_unique<plait::lowlevel::doorbell>();
  plait::lowlevel::doorbell& rope = *bell;
  bool changed = false;
  const runtime world(1);
  auto listener = world.spawn([&]() -> plait::task<> {
    for (bool cancellable = true; !bell->answer([&] { return changed; }); cancellable = false)
      co_await bell->wait(cancellable);
    bell.reset();
  });
  together(
      [&] {
        dawdle();
        rope.ring([&] { changed = true; });
      },
      [&] {
        dawdle();
        if (choose(2) == 0) listener.cancel();
      });
  listener.get();
});

}  // namespace
}  // namespace model
