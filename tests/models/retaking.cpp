// Processors that change hands under a running task. Two holders of one would race on its plain fields, break an
// invariant of the pool, or lose a task.
#include <plait/runtime/blocking.hpp>
#include <plait/runtime/lowlevel/poller.hpp>
#include <plait/runtime/placement.hpp>
#include <plait/runtime/this_task.hpp>

#include "common.hpp"
#include "scheduler/entries.hpp"
#include "scheduler/timer_signal.hpp"

namespace model {
namespace {

using plait::detail::action;
using plait::detail::holder;
using plait::detail::pool_state;
using plait::detail::processor;
using plait::detail::scheduler;

[[gnu::noinline]] holder& own_holder() { return plait::detail::current.self->hold(); }

/// What the monitor does to a thread that it takes for blocked, with any opinion of the work that waits.
holder* retake_blocked(scheduler& shared, processor& subject, bool waits_for_lock) {
  const plait::detail::blocked_task task{.waits_for_lock = waits_for_lock, .waiting = {.ordinary = choose(2) == 0}};
  return shared.pool().apply(&pool_state::retake, subject, subject.switch_count(), task);
}

/// The same for one that it takes for computing.
holder* interrupt(scheduler& shared, processor& subject, action what) {
  return shared.pool().apply(&pool_state::interrupt, subject, subject.switch_count(), what, 0, nullptr);
}

/// In the monitor's place: at any moment, and for any cause that the options allow.
void retake_at_random(scheduler& shared) {
  processor& subject = *shared.pool().processors()[choose(static_cast<unsigned>(shared.pool().procs()))];
  if (choose(8) == 0) interrupt(shared, subject, action::ask);
  if (!shared.config().preemption) return static_cast<void>(retake_blocked(shared, subject, false));

  if (choose(8) == 0) shared.pool().let_stopped_threads_run();
  const action preemption = choose(3) == 0 ? action::preempt_for_thread : action::preempt_for_tasks;
  holder* const loser =
      choose(2) == 0 ? retake_blocked(shared, subject, choose(4) == 0) : interrupt(shared, subject, preemption);
  if (loser != nullptr && !loser->in_marked_call()) plait::detail::start_coarse_timer(*loser);
}

void retake_until(const latch& finished, const runtime& world, int most_times) {
  for (int left = most_times; left > 0 && !finished.is_open(); --left) {
    if (choose(2) == 0) dawdle();
    retake_at_random(world.shared());
  }
}

/// A marked call that notes its place as slow, as the monitor would. So all but the first release their processors.
[[gnu::noinline]] void slow_call(const std::function<void()>& call) {
  const plait::blocking_region region;
  plait::detail::this_scheduler().alert().set_slow(own_holder().call_site(), true);
  call();
}

/// A task spawns, yields and makes marked calls while it loses its processor again and again. Spares may end at once,
/// and the number of processors may change.
const definition retake("retake", [] {
  tally<5> ran;
  latch started;
  latch finished;
  plait::detail::tuning::most_reserve_threads = between(0, 2);
  if (choose(4) == 0) plait::detail::tuning::spare_lifetime = 100 * plait::detail::microsecond;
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
  started.wait();
  retake_until(finished, world, 4);
  if (choose(4) == 0) world.set_procs(between(1, 2));
  retake_until(finished, world, 4);
  world.wait_idle();
  ran.require_each_once();
});

/// The pool alone, so that runs are short. Two threads use one processor between tasks and through leases, and then
/// block. The monitor keeps asking for it, and a spare notices that it has it before it is woken.
const definition leases("leases", [] {
  using plait::detail::tuning::default_time_slice;
  plait::detail::prepare_fences();
  plait::detail::global_queue global(default_time_slice);
  plait::detail::processor_pool pool(global, default_time_slice, [](processor* /*vacated*/) {});
  pool.resize(1);
  processor& only = *pool.processors().front();
  const bool preemption = choose(2) == 0;
  std::array holders{holder(preemption), holder(preemption)};
  const auto use_lease = [](holder& self) {
    const plait::detail::lease open(self);
    if (open.get()) ++open.get().state().switches;
    return static_cast<bool>(open.get());
  };
  const auto work = [&](holder& self) {
    self.attach(plait::detail::current);
    pool.apply(&pool_state::take_or_become_spare, self);
    while (!self.has_processor()) relax();
    require(static_cast<bool>(self.held()), "a thread lost its processor between tasks");
    ++self.held().state().switches;
    self.begin_run(plait::detail::no_submission);
    for (int left = between(1, 4); left > 0; --left) {
      if (!use_lease(self)) pool.apply(&pool_state::regain_or_stop, self);
      dawdle();
    }
    use_lease(self);
    self.set_marks(1);
    dawdle();
    pool.apply(&pool_state::release, self, plait::detail::demand{}, false);
  };
  together([&] { work(holders[0]); }, [&] { work(holders[1]); },
           [&] {
             for (int left = 4; left > 0; --left) {
               dawdle();
               pool.apply(&pool_state::retake, only, only.switch_count(), plait::detail::blocked_task{});
             }
           });
});

/// A task computes until another has run, so its signal handler must pass the processor on. The signal comes at any
/// moment up to the task's return and beyond, and the monitor may be taking the same processor. So may the task itself,
/// as one does that has spawned too many.
const definition handler("handler", [] {
  tally<3> ran;
  latch started;
  latch first_ran;
  latch finished;
  const int retakes = between(0, 4);
  const bool makes_room = choose(4) == 0;
  plait::detail::tuning::most_reserve_threads = between(0, 1);
  const runtime world(1, true);
  world.spawn([&] {
    plait::detail::begin_submission(world.shared());  // or its child would be held back until it has ended
    plait::spawn([&] {
      first_ran.count_down();
      for (int i = 1; i < ran.size; ++i) plait::spawn([&ran, i] { ran.add(i); });
      dawdle();
    });
    started.count_down();
    while (!first_ran.is_open()) {
      plait::detail::start_coarse_timer(own_holder());
      compute();
      if (makes_room) plait::detail::current.self->make_room();
    }
    require(retakes != 0 || own_holder().has_processor(), "a task computed without a processor");
    plait::spawn([&] { ran.add(0); });
    finished.count_down();
  });
  started.wait();
  retake_until(finished, world, retakes);
  world.wait_idle();
  ran.require_each_once();
});

/// More tasks than processors meet inside marked calls, so each must release its processor on entry, and a sleeper, a
/// spare, a new thread or a caller that returns must take it. The monitor may be taking it too.
const definition early_release("early_release", [] {
  const int procs = between(1, 2);
  const int retakes = between(0, 3);
  latch started;
  latch all_inside(procs + 1);
  const auto meet = [&] {
    slow_call([&] {
      all_inside.count_down();
      all_inside.wait();
    });
    require(retakes != 0 || own_holder().has_processor(), "a task went on without a processor");
  };
  plait::detail::tuning::most_reserve_threads = between(0, 1);
  const runtime world(procs);
  world.spawn([&] {
    slow_call([] {});
    started.count_down();
    for (int i = 0; i < procs; ++i) plait::spawn(meet);
    meet();
  });
  started.wait();
  retake_until(all_inside, world, retakes);
  world.wait_idle();
});

/// A task makes short calls, each of which passes the processor to a spare. The spare may have begun to use it by the
/// time the call returns, and else the task takes it back.
const definition waking_spare("waking_spare", [] {
  tally<3> ran;
  plait::detail::tuning::most_reserve_threads = 1;
  const runtime world(1);
  world.spawn([&] {
    for (int i = 0; i < ran.size; ++i) {
      plait::spawn([&ran, i] { ran.add(i); });
      slow_call(dawdle);
      require(own_holder().has_processor(), "a task went on without a processor");
      slow_call(dawdle);
    }
  });
  world.wait_idle();
  ran.require_each_once();
});

/// Threads come back from their calls to find the processor in use, and stop. Each must be resumed, though it may be
/// let run meanwhile, or lose the processor again before it has noticed that it has one.
const definition resume("resume", [] {
  tally<3> ran;
  latch started;
  latch finished(ran.size);
  const auto caller = [&](int index) {
    slow_call(dawdle);
    require(!affinity_is_narrowed(), "a task went on with the affinity that steered its thread");
    dawdle();
    ran.add(index);
    finished.count_down();
  };
  const runtime world(1, true);
  world.spawn([&] {
    slow_call([] {});
    for (int i = 1; i < ran.size; ++i) plait::spawn(caller, i);
    started.count_down();
    caller(0);
  });
  started.wait();
  for (int rounds = between(0, 8); rounds > 0; --rounds) dawdle();
  retake_until(finished, world, 6);
  world.wait_idle();
  ran.require_each_once();
});

/// Awaits a call in its processor's batch, which takes a while and does nothing.
struct batched_call : plait::lowlevel::deferred_call, plait::lowlevel::single_use {
  // NOLINTNEXTLINE(*-virtual-class-destructor): it is never destroyed through its base
  struct poller final : plait::lowlevel::poller {
    void on_event(std::uint64_t /*token*/, std::uint32_t /*events*/,
                  plait::lowlevel::wake_list& /*wakes*/) noexcept override {
      fail("an event came for no descriptor");
    }
    void perform(deferred_call* /*calls*/) noexcept override { dawdle(); }
  };

  bool await_ready() const noexcept { return false; }
  void await_resume() const noexcept {}
  bool await_suspend(plait::lowlevel::task_coroutine coroutine) noexcept {
    static constinit poller the_poller;
    plait::detail::this_thread().task->resume = coroutine;
    return plait::lowlevel::defer(the_poller, *this);
  }
};

/// Tasks that leave the ordinary queues, for a batch of calls, a thread of their own or the background, all come back,
/// though processors change hands meanwhile and one is retired.
const definition detours("detours", [] {
  tally<3> ran;
  latch started;
  latch finished(ran.size);
  const auto steps = []() -> plait::task<> {
    co_await batched_call();
    dawdle();
    co_await plait::yield();
  };
  const auto traveller = [&](int index) -> plait::task<> {
    const unsigned way = choose(4);
    if (way == 0 && index == 0) co_await plait::pinned(steps());
    if (way == 1) co_await plait::in_background(steps());
    if (way > 1) co_await steps();
    ran.add(index);
    finished.count_down();
  };
  const runtime world(between(1, 2), true);
  world.spawn([&] {
    for (int i = 0; i < ran.size; ++i) plait::spawn(traveller(i));
    started.count_down();
  });
  started.wait();
  retake_until(finished, world, 4);
  if (choose(2) == 0) world.set_procs(1);
  retake_until(finished, world, 4);
  world.wait_idle();
  ran.require_each_once();
});

/// True from just before a worker first puts a job back.
bool any_is_held_back(scheduler& shared) {
  return std::ranges::any_of(shared.pool().processors(), [](processor* each) {
    return each->counters().held_back.fetch_add(0, std::memory_order_relaxed) != 0;
  });
}

/// The first jobs of a submission prove long, and close it. Then one of them ends or blocks, at any moment of the
/// others being held back. Those need every processor at once, and no monitor admits them late.
const definition hold_back("hold_back", [] {
  const int procs = between(1, 2);
  std::atomic<int> starts{0};
  latch all_met(procs);
  const auto job = [&] {
    scheduler& shared = plait::detail::this_scheduler();
    processor& home = *own_holder().last_processor();
    const int order = starts.fetch_add(1, std::memory_order_relaxed);
    if (order >= procs) {
      all_met.count_down();
      return all_met.wait();
    }
    const bool keeps_processor = order == procs - 1 && choose(2) == 0;
    keeps_processor ? interrupt(shared, home, action::ask) : retake_blocked(shared, home, true);
    if (order < procs - 1) return all_met.wait();

    for (int left = between(0, 100); left > 0 && !any_is_held_back(shared); --left) relax();
    if (choose(2) == 0) stall_other_threads();
    const unsigned ending = choose(3);
    if (ending == 0) slow_call([&] { all_met.wait(); });
    if (ending == 1 && keeps_processor && retake_blocked(shared, home, false) != nullptr) all_met.wait();
  };
  plait::detail::tuning::most_reserve_threads = between(0, 1);
  const runtime world(procs, true);
  world.spawn([&] {
    slow_call([] {});
    for (int i = 0; i < 2 * procs; ++i) plait::spawn(job);
  });
  world.wait_idle();
});

/// Tasks block or compute on every processor until one more has run. The real monitor, which may have gone to sleep and
/// had its alarm put off, must pass a processor on, and admit that task if their submission is closed.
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
      for (const bool computes = !region && choose(2) == 0; computes && !all_started.is_open();) compute();
      all_started.wait();
    };
    if (choose(2) == 0) plait::detail::sleep_for(between(1, 3000) * plait::detail::microsecond);
    world.spawn([&] {
      for (int i = 1; i < tasks; ++i) plait::spawn(meet);
      meet();
    });
    world.wait_idle();
  }
});

}  // namespace
}  // namespace model
