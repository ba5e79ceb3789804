// No task starves the others. A wait is measured by how many steps the busy tasks take meanwhile, which a loaded
// machine does not change as it would a time.
#include <vector>

#include "common.hpp"
#include "support/preemption_clocks.hpp"

namespace plait::test {
namespace {

/// Counts the steps that busy tasks take from a given moment on.
class step_count {
 public:
  /// A second is at least 100,000 such steps, even under a sanitizer.
  static constexpr auto step_time = 2us;
  /// What a bystander may wait where the processor's own maintenance lets it in, and where that takes the monitor or a
  /// timer signal, which the kernel may delay.
  static constexpr long few = 5'000;
  static constexpr long few_with_monitor = 50'000;

  /// For a busy task. False once it should end.
  bool step() noexcept {
    if (steady_clock::now() >= counts_from_.load()) {
      spin_for(step_time);
      ++steps_;
    }
    return !stopped_;
  }
  void count_from(steady_clock::time_point when) noexcept { counts_from_ = when; }
  long steps() const noexcept { return steps_; }
  void stop() noexcept { stopped_ = true; }

 private:
  std::atomic<steady_clock::time_point> counts_from_{steady_clock::time_point::max()};
  std::atomic<long> steps_{0};
  flag stopped_{false};
};

/// The most steps for which a bystander waited: one from outside, one that slept, one that yielded, and their children.
long longest_wait(runtime& rt, step_count& busy) {
  busy.count_from(steady_clock::now());
  auto injected = rt.spawn([&] { return busy.steps(); });
  const long submitted = busy.steps();
  long longest = injected.get() - submitted;
  rt.block_on([&]() -> task<> {
    const auto measure = [&](auto wait) -> task<> {
      const long before = busy.steps();
      co_await std::move(wait);
      longest = std::max(longest, busy.steps() - before);
    };
    const auto deadline = steady_clock::now() + 500us;
    busy.count_from(deadline);
    co_await measure(sleep_until(deadline));
    co_await measure(yield());
    co_await measure(spawn(give(1)));
    co_await measure(when_all(give(1), give(2)));
  });
  return longest;
}

using culprit = task<> (*)(step_count& busy);

void expect_bystanders_run(runtime& rt, culprit body, int crowd, long most_steps) {
  step_count busy;
  wait_group queued(rt.procs());
  for (int i = 0; i < rt.procs(); ++i) {
    rt.spawn([&] {
      for (int copy = 0; copy < crowd; ++copy) spawn(body(busy));
      spawn([&] { queued.done(); });
    });
  }
  queued.blocking_wait();
  for (int round = 0; round < (rt.procs() == 1 ? 3 : 1); ++round) {
    const long waited = longest_wait(rt, busy);
    // Among several processors, the others would count on while the kernel has stopped the bystander's thread.
    if (rt.procs() == 1) CHECK(waited <= most_steps);
  }
  busy.stop();
  rt.wait_idle();
}

/// Preemption is off, so that it cannot cover for the scheduler.
void expect_no_starvation(culprit body, long most_steps = step_count::few, int crowd = 1) {
  on_each_size([&](runtime& rt) { expect_bystanders_run(rt, body, crowd, most_steps); }, {.preemption = false});
}

task<> spawn_successor(step_count& busy) {
  if (busy.step()) spawn(spawn_successor(busy));
  co_return;
}

/// Two tasks pass a token for as long as `turn` returns true.
task<> pass_token(std::function<bool()> turn) {
  event ping;
  event pong;
  auto partner = spawn([&]() -> task<> {
    for (;; pong.set()) {
      co_await ping.wait();
      ping.reset();
    }
  });
  while (turn()) {
    ping.set();
    co_await pong.wait();
    pong.reset();
  }
  partner.cancel();
  static_cast<void>(co_await as_result(partner));
}

task<> wake_each_other(step_count& busy) {
  return pass_token([&busy] { return busy.step(); });
}

task<> keep_yielding(step_count& busy) {
  while (busy.step()) co_await yield();
}

task<> keep_sleeping(step_count& busy) {
  while (busy.step()) co_await sleep(1us);
}

task<> keep_finding_ready(step_count& busy) {
  event ready;
  ready.set();
  while (busy.step()) co_await ready.wait();
}

task<> keep_opening_scopes(step_count& busy) {
  while (busy.step()) co_await scope([](task_group&) {});
}

task<> keep_forking(step_count& busy) {
  while (busy.step()) co_await when_all(give(1), give(2));
}

task<> keep_making_quick_calls(step_count& busy) {
  while (busy.step()) co_await blocking([] {});
}

task<> keep_checking(step_count& busy) {
  while (busy.step()) co_await checkpoint();
}

task<> keep_awaiting_tasks(step_count& busy) {
  while (busy.step()) co_await give(1);
}

task<> never_await(step_count& busy) {
  while (busy.step()) {
  }
  co_return;
}

TEST_CASE("tasks that spawn their successors starve nobody") { expect_no_starvation(spawn_successor); }
TEST_CASE("tasks that wake each other starve nobody") { expect_no_starvation(wake_each_other); }
TEST_CASE("waits that are always ready starve nobody") { expect_no_starvation(keep_finding_ready); }
TEST_CASE("scopes that end at once starve nobody") { expect_no_starvation(keep_opening_scopes); }
TEST_CASE("branches that end at once starve nobody") { expect_no_starvation(keep_forking); }
TEST_CASE("blocking calls that return at once starve nobody") { expect_no_starvation(keep_making_quick_calls); }

TEST_CASE("queues kept full by yielding tasks starve nobody") {
  expect_no_starvation(keep_yielding, step_count::few, 300);
}

TEST_CASE("timers that are always due starve nobody") { expect_no_starvation(keep_sleeping, step_count::few, 50); }

TEST_CASE("loops with check points starve nobody") {
  expect_no_starvation(keep_checking, step_count::few_with_monitor);
}

TEST_CASE("awaiting a task is a check point") {
  expect_no_starvation(keep_awaiting_tasks, step_count::few_with_monitor);
}

TEST_CASE("loops that never await starve nobody") {
  const int crowd = GENERATE(1, 3);
  on_each_clock({.procs = 1},
                [&](runtime& rt) { expect_bystanders_run(rt, never_await, crowd, step_count::few_with_monitor); });
}

TEST_CASE("beside a busy pair, all the branches of a when_all start within a few switches") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    step_count busy;
    busy.count_from(steady_clock::now());
    auto pair = spawn(wake_each_other(busy));
    co_await sleep(1ms);

    constexpr int count = 100;
    wait_group started(count);
    std::vector<task<>> branches;
    const auto branch = [&]() -> task<> {
      started.done();
      co_await started.wait();
    };
    std::generate_n(std::back_inserter(branches), count, std::cref(branch));
    const long before = busy.steps();
    co_await when_all(std::move(branches));
    expect_at_most(busy.steps() - before, step_count::few);
    busy.stop();
    co_await pair;
  });
}

TEST_CASE("two pairs that pass a token get like shares of the CPU, however long their turns are") {
  const auto long_turn = GENERATE(100us, 500us);
  on_each_clock({.procs = 1}, [&]() -> task<> {
    // Each turn is charged with the CPU time since the turn before, whichever pair had that.
    std::array<std::atomic<std::int64_t>, 2> used{};
    std::atomic<std::chrono::nanoseconds> last = process_cpu_time();
    const auto pair = [&](std::size_t index, std::chrono::microseconds length) {
      return pass_token([&, index, length] {
        spin_for(length);
        const auto now = process_cpu_time();
        used.at(index) += (now - last.exchange(now)) / 1us;
        return used[0] + used[1] < 100'000;
      });
    };
    auto quick = spawn(pair(0, 1us));
    auto slow = spawn(pair(1, long_turn));
    co_await quick;
    co_await slow;
    expect_at_most(used[0].load(), 8 * used[1]);
    expect_at_most(used[1].load(), 8 * used[0]);
  });
}

}  // namespace
}  // namespace plait::test
