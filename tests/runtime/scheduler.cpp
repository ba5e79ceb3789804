// Order and wake-ups. Preemption is off, so that the monitor cannot cover for the scheduler.
#include <string>
#include <vector>

#include "common.hpp"

namespace plait::test {
namespace {

const options cooperative{.preemption = false};

/// Ends only if `count` threads are in it at once.
void meet_spinning(counter& arrived, int count) {
  for (++arrived; arrived < count;) std::this_thread::yield();
}

TEST_CASE("yield lets every other queued task run first") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    std::string order;
    co_await scope([&](task_group& group) {
      for (const char name : {'a', 'b', 'c'}) {
        group.spawn([&order, name]() -> task<> {
          for (int turn = 0; turn < 4; ++turn) {
            order += name;
            co_await yield();
          }
        });
      }
    });
    const std::string round = order.substr(0, 3);
    expect(std::ranges::is_permutation(round, std::string("abc")));
    expect_eq(order, round + round + round + round);
  });
}

TEST_CASE("yield lets woken tasks run first, even when ordinary work is owed its turn") {
  // A long slice, since a task that has used up its own takes turns in the global queue.
  on_runtime({.procs = 1, .preemption = false, .time_slice = 20ms}, []() -> task<> {
    for (int round = 0; round < 3; ++round) {
      co_await sleep(1ms);
      auto woken_too = spawn([] {});
      std::this_thread::sleep_for(120ms);
      co_await yield();
      expect(woken_too.done());
    }
  });
}

TEST_CASE("far more tasks than a queue holds each run once") {
  on_each_size([]() -> task<> {
    std::vector<int> runs(scaled(50'000));
    wait_group pending(runs.size());
    for (int& count : runs) {
      spawn([&] {
        ++count;
        pending.done();
      });
    }
    co_await pending.wait();
    expect_eq(std::ranges::count(runs, 1), runs.size());
  });
}

TEST_CASE("a task woken by one that goes on computing runs on an idle processor") {
  on_runtime({.procs = GENERATE(2, 8), .preemption = false}, []() -> task<> {
    for (race_rounds rounds(500); rounds.next();) {
      event go;
      flag ran{false};
      auto woken = spawn([&]() -> task<> {
        co_await go.wait();
        ran = true;
      });
      co_await sleep(rounds.gap(200us));
      go.set();
      spin_until(ran);
      co_await woken;
    }
  });
}

/// Gives the number of jobs that ran.
int send_single_jobs(runtime& rt, race_rounds rounds) {
  int sent = 0;
  int ran = 0;
  for (; rounds.next(); ++sent) {
    spin_for(rounds.gap(200us));
    rt.block_on([&] { ++ran; });
  }
  CHECK(ran == sent);
  return ran;
}

TEST_CASE("single jobs from outside at random gaps lose no wake-up") {
  on_each_size([](runtime& rt) { send_single_jobs(rt, race_rounds(100'000, 250ms)); }, cooperative);
}

TEST_CASE("100,000 single jobs lose no wake-up", "[.][long]") {
  runtime rt({.procs = GENERATE(1, 2, 8), .preemption = false});
  int ran = 0;
  for (int batch = 0; batch < 100; ++batch) checked([&] { ran += send_single_jobs(rt, race_rounds(1000, 1h)); });
  CHECK(ran == 100'000);
}

TEST_CASE("as many tasks as processors all start, however they are released as the workers go to sleep") {
  on_each_size(
      [](runtime& rt) {
        const int procs = rt.procs();
        for (race_rounds rounds(500, 250ms); rounds.next();) {
          counter injected{0};
          counter spawned{0};
          counter woken{0};
          event go;

          spin_for(rounds.gap(200us));
          for (int i = 0; i < procs; ++i) rt.spawn(meet_spinning, std::ref(injected), procs);
          rt.wait_idle();

          spin_for(rounds.gap(200us));
          rt.spawn([&] {
            for (int i = 1; i < procs; ++i) spawn(meet_spinning, std::ref(spawned), procs);
            meet_spinning(spawned, procs);
          });
          rt.wait_idle();

          for (int i = 0; i < procs; ++i) rt.spawn(finally(go.wait(), [&] { meet_spinning(woken, procs); }));
          spin_for(rounds.gap(200us));
          go.set();
          rt.wait_idle();
          expect_eq(injected + spawned + woken, 3 * procs);
        }
      },
      cooperative);
}

TEST_CASE("without preemption, no more tasks run at once than there are processors") {
  on_each_size(
      [](runtime& rt) {
        occupancy running;
        for (int i = 0; i < 3 * rt.procs(); ++i) {
          rt.spawn([&] {
            running.enter();
            std::this_thread::sleep_for(15ms);
            running.leave();
          });
        }
        rt.wait_idle();
        CHECK(running.most() <= rt.procs());
      },
      cooperative);
}

}  // namespace
}  // namespace plait::test
