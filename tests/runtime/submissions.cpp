// What one thread or task spawns without a pause runs in order on few threads, and holds nothing else up.
#include <mutex>
#include <vector>

#include "backlog.hpp"
#include "runtime/src/config/tuning.hpp"
#include "support/preemption_clocks.hpp"

namespace plait::test {
namespace {

using job = std::function<void()>;

/// Ways to run a job as a task. Long and short jobs go through the same one, and so have the same spawn sites.
const std::array<task<> (*)(job), 5> wrappers{
    [](job body) -> task<> { co_return body(); },
    [](job body) -> task<> { co_await race(sleep_for_ever(), std::move(body)); },
    [](job body) -> task<> { co_await timeout(1h, std::move(body)); },
    [](job body) -> task<> { co_await when_all(give(1), std::move(body)); },
    [](job body) -> task<> { co_await scope([&](task_group& group) { group.spawn(body); }); },
};

TEST_CASE("a short job passes a backlog of long ones from its own spawn site, through any combinator") {
  const std::size_t way = GENERATE(range(std::size_t{0}, wrappers.size()));
  CAPTURE(way);
  on_each_clock({.procs = 1}, [&](runtime& rt) {
    backlog jobs;
    const auto submit = [&](job body) { rt.spawn(wrappers.at(way)(std::move(body))); };
    for (int i = 0; i < backlog::size; ++i) submit([&] { jobs.work(); });
    jobs.wait_until_under_way();
    jobs.expect_to_be_passed(submit);
    jobs.abandon();
    rt.wait_idle();
  });
}

TEST_CASE("a later batch passes an earlier backlog, whether threads or tasks submitted them") {
  const bool backlog_from_task = GENERATE(false, true);
  const bool batch_from_task = GENERATE(false, true);
  const auto job_time = GENERATE(1ms, 5ms);                      // only the second counts as long
  const int size = GENERATE(backlog::size / 2, +backlog::size);  // the first would fit in the processor's own queue
  CAPTURE(backlog_from_task, batch_from_task, job_time, size);
  on_each_clock({.procs = 1}, [&](runtime& rt) {
    const auto submit = [&](bool from_task, int count, const job& body) {
      const auto spawn_all = [&rt, count, body] {
        for (int i = 0; i < count; ++i) rt.spawn(body);
      };
      from_task ? static_cast<void>(rt.spawn(spawn_all)) : spawn_all();
    };
    backlog jobs(job_time);
    submit(backlog_from_task, size, [&] { jobs.work(); });
    jobs.wait_until_under_way();
    counter left{20};
    jobs.expect_to_be_passed([&](const job& done) {
      submit(batch_from_task, left, [&left, done] {
        if (--left == 0) done();
      });
    });
    jobs.abandon();
    rt.wait_idle();
  });
}

TEST_CASE("on one processor, a queue of long jobs starts in order") {
  on_each_clock({.procs = 1}, [](runtime& rt) {
    constexpr int count = 30;
    std::vector<int> places(count);
    counter next{0};
    rt.block_on([&] {
      for (int& place : places) {
        spawn([&] {
          place = next++;
          compute_for(3ms);
        });
      }
    });
    rt.wait_idle();
    // The first few that a woken task spawns have a queue of their own, which the others may pass.
    for (int i = 0; const int place : places) expect_at_most(std::abs(place - i++), detail::tuning::inherited_wakes);
  });
}

TEST_CASE("slow jobs that each spawn the next do not starve the older jobs of their queue") {
  on_runtime({.procs = 1}, [](runtime& rt) {
    constexpr int chains = 30;
    constexpr int steps = 3;
    counter finished{0};
    const std::function<void(int)> run_step = [&](int step) {
      compute_for(300us);
      if (step == steps) ++finished;
      if (finished < chains) spawn([&, step] { run_step(step + 1); });
    };
    rt.block_on([&] {
      for (int i = 0; i < chains; ++i) spawn([&] { run_step(0); });
    });
    rt.wait_idle();
    CHECK(finished == chains);
  });
}

/// A lock that the kernel knows nothing of.
class yielding_lock {
 public:
  void lock() noexcept {
    while (held_.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() noexcept { held_.clear(std::memory_order_release); }

 private:
  std::atomic_flag held_;
};

struct no_lock {
  void lock() noexcept {}
  void unlock() noexcept {}
};

TEMPLATE_TEST_CASE("few jobs of a queue run at once, though they are stopped while they hold a lock", "", no_lock,
                   std::mutex, yielding_lock) {
  on_each_clock({.procs = GENERATE(1, 2)}, [](runtime& rt) {
    // Spinning wastes whole turns, so such a lock is held for less.
    constexpr auto held_for = std::same_as<TestType, yielding_lock> ? 20us : 100us;
    TestType shared;
    occupancy running;
    const auto work = [&] {
      running.enter();
      for (int step = 0; step < 20; ++step) {
        compute_for(200us - held_for);
        const std::scoped_lock guard(shared);
        compute_for(held_for);
      }
      running.leave();
    };
    rt.spawn(tick_for_ever());
    const auto time_off_cpu = [&, start = steady_clock::now()] {
      return rt.procs() * (steady_clock::now() - start) - process_cpu_time();
    };
    const auto off_before = time_off_cpu();
    std::vector<join_handle<>> jobs(static_cast<std::size_t>(24 * rt.procs()));
    rt.block_on([&] { std::ranges::generate(jobs, [&] { return spawn(work); }); });
    for (join_handle<>& each : jobs) each.get();
    // While a loaded machine keeps the lock's holder off the CPU, the jobs seem to be blocked, and more are let in.
    const long let_in = std::max<long>((time_off_cpu() - off_before).count() / detail::tuning::admission_delay, 0);
    CHECK(running.most() <= (8 + let_in) * rt.procs());
    CHECK(rt.stats().preemptions > 0);
  });
}

TEST_CASE("long jobs that wait for the last of their queue do not keep it from starting") {
  on_each_clock({.procs = 1}, [](runtime& rt) {
    flag last_ran{false};
    rt.block_on([&] {
      for (int i = 0; i < 3; ++i) spawn([&] { spin_until(last_ran); });
      spawn([&] { last_ran = true; });
    });
    rt.wait_idle();
    CHECK(rt.stats().tasks_finished == 5);
  });
}

TEST_CASE("a producer that never awaits keeps running, and its jobs run beside it") {
  on_each_clock({.procs = 2}, [](runtime& rt) {
    constexpr int count = 2000;
    counter consumed{0};
    rt.block_on([&] {
      const long sleeps = own_sleep_count();
      for (int i = 0; i < count; ++i) {
        compute_for(20us);
        spawn([&] {
          compute_for(20us);
          ++consumed;
        });
      }
      expect_at_most(own_sleep_count() - sleeps, count / 10);
      expect(consumed > 0);
    });
    rt.wait_idle();
    CHECK(consumed == count);
  });
}

TEST_CASE("a producer that outruns its jobs makes room for them, long before its time slice is over") {
  on_each_clock({.procs = 1, .time_slice = 100s}, [](runtime& rt) {
    constexpr auto allowed = static_cast<int>(detail::tuning::most_unstarted);
    CHECK(eventually([&] { return rt.stats().idle_threads > rt.procs(); }));
    std::atomic<int> spawned = 0;
    std::atomic<int> spawned_before_first_start = 0;
    rt.block_on([&] {
      while (++spawned < 5 * allowed) {
        spawn([&] {
          int none = 0;
          spawned_before_first_start.compare_exchange_strong(none, spawned);
        });
      }
    });
    rt.wait_idle();
    // Only the first time is a spare thread sure to be ready. A producer that the kernel has put to sleep, as for a
    // page fault, may lose its processor to one instead, and then runs on beside it.
    CHECK((spawned_before_first_start <= 2 * allowed || rt.stats().handoffs > 0));
  });
}

}  // namespace
}  // namespace plait::test
