// The runtime as a thread pool for plain code.
#include <vector>

#include "common.hpp"

namespace plait::test {
namespace {

int fibonacci_by_jobs(int n) {
  if (n < 2) return n;
  auto first = spawn(fibonacci_by_jobs, n - 1);
  auto second = spawn(fibonacci_by_jobs, n - 2);
  return first.get() + second.get();
}

int count_down(int left) { return left == 0 ? 0 : spawn(count_down, left - 1).get() + 1; }

TEST_CASE("many threads submit jobs and get their results") {
  on_runtime({.procs = GENERATE(1, 2, 8, 32)}, [](runtime& rt) {
    std::vector<std::jthread> submitters(4);
    for (std::jthread& submitter : submitters) {
      submitter = std::jthread([&] {
        std::vector<join_handle<int>> jobs(scaled(5000));
        for (int i = 0; auto& job : jobs) job = rt.spawn([](int x) { return x * 2; }, i++);
        for (int i = 0; auto& job : jobs) expect_eq(job.get(), 2 * i++);
      });
    }
  });
}

TEST_CASE("a job submitted from outside runs on a worker, not in get") {
  on_each_size([](runtime& rt) { CHECK(rt.spawn(::gettid).get() != ::gettid()); });
}

TEST_CASE("nested gets run unstarted jobs inline, and so need no second thread") {
  const log_capture log;
  on_runtime({.procs = 1, .max_threads = 1}, [](runtime& rt) { CHECK(rt.block_on(fibonacci_by_jobs, 15) == 610); });
}

TEST_CASE("a chain of jobs that each get the one before does not overflow a stack") {
  on_runtime({.procs = GENERATE(1, 2)}, [](runtime& rt) {
    constexpr int count = scaled(200'000);
    const auto chain = [] {
      auto last = spawn([] { return 0; });
      for (int i = 0; i < count; ++i) last = spawn([before = std::move(last)]() mutable { return before.get() + 1; });
      return last.get();
    };
    CHECK(rt.block_on(chain) == count);
  });
}

TEST_CASE("jobs that each spawn and get the next do not overflow a stack") {
  on_runtime({.procs = GENERATE(1, 2)}, [](runtime& rt) {
    constexpr int depth = scaled(100'000);
    CHECK(rt.block_on(count_down, depth) == depth);
  });
}

TEST_CASE("nested gets never deadlock the pool") {
  const bool preemption = GENERATE(true, false);
  on_each_size(
      [](runtime& rt) {
        CHECK(rt.block_on(fibonacci_by_jobs, 16) == 987);
        counter sum{0};
        for (int i = 0; i < 20; ++i) rt.spawn([&] { sum += spawn(give_later(1)).get(); });
        rt.wait_idle();
        CHECK(sum == 20);
        CHECK(rt.block_on([&] { return rt.block_on(give_later(2)); }) == 2);
      },
      {.preemption = preemption});
}

TEST_CASE("a job run inline keeps its own name, cancellation and exception") {
  on_each_size([](runtime& rt) {
    rt.block_on([] {
      this_task::set_name("outer");
      event go;
      auto inner = spawn([&] {
        go.blocking_wait();
        this_task::set_name("inner");
        expect(this_task::is_cancelled());
        throw std::runtime_error("inner");
      });
      inner.cancel();
      go.set();
      expect_eq(ending_of_call([&] { inner.get(); }).what, "inner");
      expect_eq(this_task::name(), "outer");
      expect(!this_task::is_cancelled());
    });
  });
}

TEST_CASE("wait_idle waits for tasks that other tasks spawned, and can be used again") {
  on_each_size([](runtime& rt) {
    rt.wait_idle();
    int expected = 0;
    counter ran{0};
    for (race_rounds rounds(1000); rounds.next();) {
      rt.spawn([&, gap = rounds.gap(50us)] {
        for (int i = 0; i < 3; ++i) spawn(finally(sleep(gap), [&] { spawn([&] { ++ran; }); }));
      });
      rt.wait_idle();
      expect_eq(ran.load(), expected += 3);
    }
  });
}

TEST_CASE("several threads can be in wait_idle at once") {
  on_each_size([](runtime& rt) {
    const auto sleeper = rt.spawn(sleep(5ms));
    std::vector<std::jthread> waiters(3);
    for (std::jthread& waiter : waiters) {
      waiter = std::jthread([&] {
        rt.wait_idle();
        expect(sleeper.done());
      });
    }
  });
}

TEST_CASE("wait_idle throws inside one of the runtime's own tasks, but not inside another's") {
  on_each_size([](runtime& rt) {
    const ending end = ending_of_call([&] { rt.block_on([&] { rt.wait_idle(); }); });
    CHECK(end.misuse);
    expect_contains(end.what, "wait_idle");
    CHECK_NOTHROW(run({.procs = 1}, [&] { rt.wait_idle(); }));
  });
}

}  // namespace
}  // namespace plait::test
