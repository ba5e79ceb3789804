// A thread that blocks, marked or not, gives its processor to another.
#include <latch>
#include <memory>
#include <mutex>
#include <semaphore>

#include "common.hpp"
#include "runtime/src/scheduler/worker.hpp"

namespace plait::test {
namespace {

enum class marking { call, region, none };

task<> block_in(marking how, std::function<void()> call) {
  if (how == marking::call) {
    co_await blocking(call);
  } else if (how == marking::region) {
    const blocking_region region;
    call();
  } else {
    call();
  }
}

TEST_CASE("blocking calls its function on the caller's thread, and gives its result or its exception") {
  on_each_size([]() -> task<> {
    const pid_t caller = ::gettid();
    expect_eq(co_await blocking(::gettid), caller);
    expect_eq(*co_await blocking([owned = std::make_unique<int>(1)]() mutable { return std::move(owned); }), 1);
    expect_eq((co_await ending_of(blocking([] { throw std::runtime_error("driver"); }))).what, "driver");
    expect_eq(co_await give_later(2), 2);
  });
}

TEST_CASE("a blocking call that is cancelled midway runs to its end and gives its result") {
  on_each_size([](runtime& rt) {
    std::binary_semaphore inside(0);
    std::binary_semaphore leave(0);
    auto handle = rt.spawn(blocking([&] {
      inside.release();
      leave.acquire();
      return 1;
    }));
    inside.acquire();
    handle.cancel();
    leave.release();
    CHECK(handle.get() == 1);
  });
}

TEST_CASE("a call that nobody else waits behind comes back to its own processor") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    const pid_t caller = ::gettid();
    for (int i = 0; i < 1000; ++i) co_await blocking([] {});
    expect_eq(::gettid(), caller);
  });
}

TEST_CASE("a call that lost its processor takes an idle one, and goes on on the same thread") {
  const marking how = GENERATE(marking::call, marking::region);
  on_runtime({.procs = 1, .preemption = false}, [&]() -> task<> {
    // The processor is idle only once the other thread has gone to sleep, which may take it a while.
    for (auto pause = 1ms; pause < 10s; pause *= 2) {
      const pid_t caller = ::gettid();
      auto other = spawn(::gettid);
      co_await block_in(how, [&] {
        expect(eventually([&] { return other.done(); }));
        std::this_thread::sleep_for(pause);
      });
      const bool stayed = ::gettid() == caller;
      expect(co_await other != caller);
      if (stayed) co_return;
    }
    fail("the task always moved");
  });
}

TEST_CASE("a call that comes back to busy processors waits its turn") {
  const marking how = GENERATE(marking::call, marking::region);
  on_runtime({.procs = 1, .preemption = false}, [&]() -> task<> {
    std::binary_semaphore leave(0);
    flag computing{false};
    auto other = spawn([&] {
      computing = true;
      leave.release();
      spin_for(20ms);
      computing = false;
    });
    co_await block_in(how, [&] { leave.acquire(); });
    expect(!computing);
    co_await other;
  });
}

TEST_CASE("blocking regions nest, and survive an exception") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    flag ran{false};
    auto other = spawn([&] { ran = true; });
    co_await blocking([&] {
      static_cast<void>(ending_of_call([] {
        const blocking_region inner;
        throw std::runtime_error("inner");
      }));
      expect(eventually([&] { return ran.load(); }));
    });
    co_await other;
  });
}

TEST_CASE("many more tasks than processors can be blocked at once, marked or not") {
  const marking how = GENERATE(marking::call, marking::region, marking::none);
  on_each_size([&](runtime& rt) {
    const int count = rt.procs() == 2 ? scaled(200) : 20;
    std::latch all_blocked(count + 1);
    wait_group entered(count);
    for (int i = 0; i < count; ++i) {
      rt.spawn(block_in(how, [&] {
        entered.done();
        all_blocked.arrive_and_wait();
      }));
    }
    entered.blocking_wait();
    CHECK(rt.block_on(give_later(1)) == 1);
    all_blocked.count_down();
    rt.wait_idle();
  });
}

TEST_CASE("tasks blocked on a std::mutex do not stall the timer that its holder waits for") {
  on_each_size([](runtime& rt) {
    std::mutex mutex;
    int entered = 0;
    constexpr int count = 50;  // if each had to wait as a long job does, they would take minutes
    for (int i = 0; i < count; ++i) {
      rt.spawn([&] {
        const std::lock_guard lock(mutex);
        entered += spawn(give_later(1)).get();
      });
    }
    rt.wait_idle();
    CHECK(entered == count);
  });
}

TEST_CASE("every entry to the runtime works from a thread that has lost its processor") {
  const marking how = GENERATE(marking::call, marking::none);
  on_runtime({.procs = 1}, [&](runtime& rt) {
    rt.block_on([&]() -> task<> {
      event go;
      auto waiter = spawn(go.wait());
      auto victim = spawn(sleep_for_ever());
      // Each time, the other task can only have run on this thread's processor.
      const auto lose_processor = [] {
        const auto other = spawn(give(1));
        expect(eventually([&] { return other.done(); }));
      };
      co_await block_in(how, [&] {
        lose_processor();
        go.set();
        victim.cancel();
        this_task::set_name("adrift");
        expect(!this_task::stop_token().stop_requested());
        expect_eq(spawn(give_later(1)).get(), 1);
        rt.set_procs(1);
      });
      co_await waiter;
      expect(!co_await as_result(victim));
      if (how != marking::none) co_return;
      lose_processor();
      co_await sleep(100us);
      lose_processor();
      co_await yield();
      lose_processor();
      co_await scope([](task_group& group) { group.spawn(give_later(1)); });
      lose_processor();
      expect_eq(co_await timeout(1h, give_later(2)), 2);
      lose_processor();
      expect_eq(co_await blocking([] { return 3; }), 3);
      lose_processor();
    });
  });
}

TEST_CASE("calls that end just as the monitor takes their processor lose no task and no processor") {
  on_each_size([](runtime& rt) {
    counter returned{0};
    for (int i = 0; i < 12; ++i) {
      rt.spawn([&, how = static_cast<marking>(i % 3)]() -> task<> {
        for (race_rounds rounds(2000); rounds.next();) {
          co_await block_in(how, [gap = rounds.gap(300us)] { std::this_thread::sleep_for(gap); });
          co_await spawn(yield());
        }
        ++returned;
      });
    }
    rt.wait_idle();
    CHECK(returned == 12);
    CHECK(rt.block_on(give_later(1)) == 1);
  });
}

TEST_CASE("without preemption, a task whose marked call has ended keeps its processor") {
  on_runtime({.procs = 1, .preemption = false}, [](runtime& rt) {
    rt.block_on([] {
      for (race_rounds rounds(1'000'000); rounds.next();) {
        {
          const blocking_region region;
          spin_for(rounds.gap(4us));
        }
        for (int i = 0; i < 8; ++i) spawn([] {});
        expect(detail::current.self->hold().has_processor());
      }
    });
  });
}

}  // namespace
}  // namespace plait::test
