#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <plait/sync.hpp>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "support/log_capture.hpp"
#include "support/process.hpp"
#include "support/runner.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;

/// Fails if two are inside at once, and lets ThreadSanitizer see any missing order.
class overlap_detector {
 public:
  template <class F>
  void visit(F inside) {
    expect(!occupied_.exchange(true, std::memory_order_relaxed));
    ++visits;
    inside();
    occupied_.store(false, std::memory_order_relaxed);
  }

  int visits = 0;

 private:
  std::atomic<bool> occupied_ = false;
};

TEST_CASE("the tasks of a strand, and their children, never overlap") {
  on_each_size([]() -> task<> {
    strand lane;
    overlap_detector shared;
    const auto visit_often = [&](int times) -> task<> {
      for (int i = 0; i < times; ++i) {
        shared.visit([] {});
        co_await yield();
      }
    };
    std::vector<join_handle<>> handles;
    for (int i = 0; i < 20; ++i) {
      handles.push_back(lane.spawn(visit_often, 100));
      handles.push_back(lane.spawn([&]() -> task<> {
        co_await when_all(visit_often(25), timeout(1h, visit_often(25)));
        co_await parallel_for(0, 50, [&](int) { shared.visit([] {}); });
      }));
    }
    co_await when_all(handles);
    expect_eq(shared.visits, 4000);
  });
}

TEST_CASE("a strand holds through blocking and preemption, and stalls nobody else") {
  on_each_size([]() -> task<> {
    strand lane;
    overlap_detector shared;
    std::atomic<bool> entered = false;
    std::atomic<bool> outsider_ran = false;
    auto looping = lane.spawn([&] {
      shared.visit([&] {
        entered = true;
        while (!outsider_ran) spin_for(5ms);
      });
    });
    auto sleeping = lane.spawn([&] { shared.visit([] { std::this_thread::sleep_for(10ms); }); });
    auto marked = lane.spawn(blocking([&] { shared.visit([] { std::this_thread::sleep_for(10ms); }); }));
    while (!entered) co_await sleep(1ms);
    outsider_ran = true;
    co_await when_all(looping, sleeping, marked);
    expect_eq(shared.visits, 3);
  });
}

TEST_CASE("a strand passes on results, errors and cancellation, and outlives its handle") {
  on_each_size([]() -> task<> {
    expect_eq(co_await strand().run([] { return 7; }), 7);
    const strand lane;
    expect_eq((co_await ending_of(lane.run([] { throw std::runtime_error("inside"); }))).what, std::string("inside"));
    expect((co_await ending_of(timeout(1ms, lane.run(sleep(1h))))).code == std::errc::timed_out);
    auto orphan = strand().spawn(sleep(1ms));
    co_await orphan;
  });
}

TEST_CASE("two runtimes can share a strand") {
  on_runtime({.procs = 2}, [](runtime& first) {
    runtime second({.procs = 2});
    const strand lane;
    overlap_detector shared;
    for (int i = 0; i < 2000; ++i) (i % 2 == 0 ? first : second).spawn(lane.run([&] { shared.visit([] {}); }));
    first.wait_idle();
    second.wait_idle();
    CHECK(shared.visits == 2000);
  });
}

TEST_CASE("pinned work keeps its thread to itself, through every kind of wait") {
  for (const bool preemption : {true, false}) {
    on_each_size(
        []() -> task<> {
          std::atomic<pid_t> reserved = 0;
          auto bystander = spawn([&]() -> task<> {
            for (;;) {
              expect(gettid() != reserved);
              co_await sleep(100us);
            }
          });
          const auto stay = [&]() -> task<> {
            for (int i = 0; i < 5; ++i) {
              co_await yield();
              co_await sleep(100us);
              co_await spawn([] {});
              co_await blocking([] { std::this_thread::sleep_for(1ms); });
              expect_eq(gettid(), reserved.load());
            }
          };
          co_await pinned([&]() -> task<> {
            reserved = gettid();
            co_await when_all(stay(), timeout(1h, stay()), pinned(stay()), strand().run(stay()));
            co_await stay();
            reserved = 0;
          });
          bystander.cancel();
          expect(!co_await as_result(bystander));
        },
        {.preemption = preemption});
  }
}

TEST_CASE("a time-out reaches a call that is holding the strand or the pinned thread") {
  on_each_size([]() -> task<> {
    const auto time_out = []() -> task<> {
      const auto watch = [] { expect(eventually(this_task::is_cancelled)); };
      static_cast<void>(co_await as_result(timeout(2ms, when_all(blocking(watch)))));
    };
    co_await strand().run(time_out);
    co_await pinned(time_out);
  });
}

TEST_CASE("pinned work is refused the last thread, which it needs for its own wake-ups") {
  const log_capture log;  // that max_threads has been reached
  on_runtime({.procs = 1, .max_threads = 2}, []() -> task<> {
    event holding;
    event go;
    auto first = spawn(pinned([&]() -> task<> {
      holding.set();
      co_await go.wait();
    }));
    co_await holding.wait();
    expect_contains((co_await ending_of(pinned(sleep(1ms)))).what, "max_threads");
    go.set();
    co_await first;
    co_await pinned(sleep(1ms));
  });
}

TEST_CASE("shutdown unwinds pinned work on its thread") {
  checked([] {
    event waiting;
    std::array<pid_t, 2> threads{};
    {
      runtime rt({.procs = 1});
      const auto body = [&]() -> task<> {
        threads[0] = gettid();
        waiting.set();
        co_await sleep(1h);
      };
      rt.spawn(pinned(finally(body, [&] { threads[1] = gettid(); })));
      rt.block_on(waiting.wait());
    }
    CHECK(threads[0] == threads[1]);
  });
}

TEST_CASE("background work gives way to ordinary tasks, and does not starve") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    long background_turns = 0;
    auto chore = spawn(in_background([&]() -> task<> {
      for (;; ++background_turns) co_await yield();
    }));
    long ordinary_turns = 0;
    for (; background_turns < 3 || ordinary_turns < 10'000; ++ordinary_turns) co_await yield();
    expect_at_most(10 * background_turns, ordinary_turns);

    const long before = background_turns;
    while (background_turns < before + 1000) co_await sleep(1ms);
    chore.cancel();
    expect(!co_await as_result(chore));
  });
}

TEST_CASE("background work runs even if a timer is due at every round of maintenance") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    bool served = false;
    const auto keep_busy = [&](bool sleeps) -> task<> {
      while (!served) {
        if (sleeps) co_await sleep(1us);
        for (const auto end = steady_clock::now() + 10us; steady_clock::now() < end;) {
        }
        co_await yield();
      }
    };
    const auto chore = [&]() -> task<> {
      for (int i = 0; i < 3; ++i) co_await yield();
      served = true;
    };
    co_await when_all(keep_busy(true), keep_busy(false), in_background(chore));
    expect(served);
  });
}

TEST_CASE("short tasks that follow a long one of their submission keep up with a processor that is never idle") {
  on_runtime({.procs = 1}, []() -> task<> {
    std::atomic<bool> released = false;
    std::atomic<int> ended = 0;
    const auto start = [&] {
      return spawn([&] {
        while (!released) spin_for(1ms);
        ++ended;
      });
    };
    auto first = start();
    co_await sleep(1ms);  // which ends only by preempting it
    released = true;
    constexpr int count = 20'000;  // at the pace of long tasks, they would take minutes
    for (int i = 0; i < count; ++i) start();
    while (ended <= count) co_await yield();
    co_await first;
  });
}

TEST_CASE("a new task starts although earlier ones are preempted again and again") {
  on_runtime({.procs = 1}, []() -> task<> {
    std::atomic<bool> served = false;
    std::atomic<int> rounds = 0;
    const auto serve = [&](bool late) -> task<> {
      if (late) served = true;
      for (; !served; ++rounds) {
        co_await sleep(100us);
        spin_for(20ms);
      }
    };
    const auto start = [&](bool late) { return spawn([&serve, late] { return serve(late); }); };
    std::vector<join_handle<void>> all;
    all.reserve(9);
    for (int i = 0; i < 8; ++i) all.push_back(start(false));
    while (rounds < 2) co_await sleep(1ms);
    all.push_back(start(true));
    for (auto& each : all) co_await each;
    expect(served);
  });
}

TEST_CASE("every worker thread has its name, and passes through both hooks") {
  checked([] {
    static thread_local bool prepared = false;
    std::atomic<int> started = 0;
    std::atomic<int> stopped = 0;
    const auto start = [&] {
      prepared = true;
      ++started;
    };
    {
      runtime rt(
          {.procs = 1, .thread_name = "indexer", .on_thread_start = start, .on_thread_stop = [&] { ++stopped; }});
      std::atomic<int> present = 0;
      for (int i = 0; i < 4; ++i) {
        rt.spawn([&] {
          std::array<char, 16> name{};
          pthread_getname_np(pthread_self(), name.data(), name.size());
          expect(prepared && std::string(name.data()) == "indexer");
          ++present;
          const blocking_region region;
          expect(eventually([&] { return present == 4; }));
        });
      }
      rt.wait_idle();
    }
    CHECK(started >= 4);
    CHECK(stopped == started);
  });
}

TEST_CASE("a hook that throws is logged, and a thread name that is too long is refused") {
  const log_capture log;
  CHECK(run({.procs = 1, .on_thread_start = [] { throw std::runtime_error("no licence"); }}, [] { return 1; }) == 1);
  CHECK(log.count("no licence") >= 1);
  CHECK_THROWS_WITH(runtime({.thread_name = "sixteen-letters!"}), Catch::Matchers::ContainsSubstring("thread_name"));
}

}  // namespace
}  // namespace plait::test
