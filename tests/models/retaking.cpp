// Taking a processor from a running task. Two holders of one would race on its plain fields, or lose a task.
#include <plait/runtime/blocking.hpp>
#include <plait/runtime/this_task.hpp>

#include "common.hpp"

namespace model {
namespace {

/// In the monitor's place: at any moment, and for any cause that the options allow.
void retake_at_random(plait::detail::scheduler& core) {
  using cause = plait::detail::handoff::cause;
  plait::detail::processor& subject = *core.processors()[choose(static_cast<unsigned>(core.procs()))];
  const std::uint32_t tick = subject.tick.load(std::memory_order_relaxed);
  const std::array causes{cause::blocked, cause::hurry, cause::patience, cause::rotation};
  if (choose(8) == 0) core.hands.ask(subject, tick);
  if (choose(8) == 0) core.hands.release_stopped_threads();
  core.hands.retake(subject, tick, causes[core.chosen.preemption ? choose(causes.size()) : 0]);
}

const definition retake("retake", [] {
  tally<5> ran;
  latch started;
  latch finished;
  const runtime world(between(1, 2), choose(2) != 0);
  world.spawn([&]() -> plait::task<> {
    started.count_down();
    for (int i = 0; i < ran.size; ++i) {
      plait::spawn([&ran, i] { ran.add(i); });
      const unsigned next = choose(4);
      if (next == 0) co_await plait::yield();
      if (next == 1) co_await plait::blocking([] { dawdle(); });
      if (next == 2) {
        const plait::blocking_region region;
        dawdle();
      }
    }
    finished.count_down();
  });
  world.core().crew.want_spares(between(0, 2));
  started.wait();
  for (int left = 8; left > 0 && !finished.is_open(); --left) {
    if (choose(2) == 0) dawdle();
    retake_at_random(world.core());
  }
  world.core().wait_idle();
  ran.require_each_once();
});

/// Tasks block on every processor until one more has run. The real monitor, which may have gone to sleep and had its
/// alarm put off, must pass a processor on.
const definition monitor("monitor", [] {
  with_monitor = true;
  const bool preemption = choose(2) == 0;
  const int procs = between(1, 2);
  const runtime world(procs, preemption);
  for (int round = 0; round < 2; ++round) {
    const int tasks = between(1, procs + 1);
    latch all_started(tasks);
    const auto meet = [&] {
      std::optional<plait::blocking_region> region;
      if (!preemption || choose(2) == 0) region.emplace();
      all_started.count_down();
      all_started.wait();
    };
    if (choose(2) == 0) plait::detail::sleep_for(between(1, 3000) * plait::detail::microsecond);
    world.spawn([&] {
      for (int i = 1; i < tasks; ++i) plait::spawn(meet);
      meet();
    });
    world.core().wait_idle();
  }
});

}  // namespace
}  // namespace model
