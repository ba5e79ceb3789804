// Calls into the runtime from awkward places: destructors, the ends of threads, and blocking calls.
#include <plait/runtime/lowlevel/failure.hpp>
#include <plait/sync.hpp>

#include "runtime/common.hpp"

namespace plait::test {
namespace {

/// Calls `f` when its last copy is destroyed.
std::shared_ptr<void> call_at_end(std::function<void()> f) {
  return {nullptr, [call = std::move(f)](void* /*nothing*/) { call(); }};
}

TEST_CASE("the destructors of a task's callable, locals and unclaimed result may spawn and wait") {
  on_each_size([](runtime& rt) {
    counter sum{0};
    const auto add = [&] { sum += rt.spawn(give_later(1)).get(); };
    rt.spawn([&, captured = call_at_end(add)]() -> task<std::shared_ptr<void>> {
      const auto local = call_at_end(add);
      co_await yield();
      co_return call_at_end(add);
    });
    rt.wait_idle();
    expect_eq(sum.load(), 3);
  });
}

TEST_CASE("a job that a destructor waits for does not take the passing exception for its own") {
  on_runtime({.procs = 1}, [](runtime& rt) {
    const auto fail_through = [](const std::function<void()>& destructor) {
      const ending end = ending_of_call([&] {
        const auto local = call_at_end([&] {
          destructor();
          expect(lowlevel::is_unwinding());
        });
        throw std::runtime_error("passing");
      });
      expect_eq(end.what, "passing");
    };
    const auto job = [&] {
      expect(!lowlevel::is_unwinding());  // or its sockets would be reset, and its leases dropped
      fail_through([] {});
    };
    rt.block_on([&] { fail_through([&] { spawn(job).get(); }); });
    thread_pool pool(rt, {.concurrency = 1});
    pool.submit([&] { fail_through([&] { pool.submit(job).get(); }); }).get();
  });
}

TEST_CASE("as a runtime ends, destructors may wake other tasks and wait for their locks") {
  const int procs = GENERATE(1, 2, 8);
  checked([&] {
    constexpr int links = 8;
    std::array<event, links + 1> passed;
    mutex lock;
    int visits = 0;
    {
      runtime rt({.procs = procs});
      const auto link = [&](std::size_t index) -> task<> {
        const auto farewell = call_at_end([&, index] {
          const mutex::guard held = lock.blocking_lock();
          ++visits;
          passed[index + 1].set();
        });
        co_await (index == 0 ? sleep_for_ever() : shield(passed[index].wait()));
      };
      for (std::size_t index = links; index-- > 0;) rt.spawn(link, index);
    }
    expect_eq(visits, links);
  });
}

TEST_CASE("a thread_local may hold a runtime, which ends with its thread") {
  checked([] {
    counter unwound{0};
    std::thread([&] {
      thread_local runtime own({.procs = 2});
      own.spawn(wait_until_cancelled(unwound));
      expect_eq(own.block_on(give_later(1)), 1);
    }).join();
    expect_eq(unwound.load(), 1);
  });
}

TEST_CASE("a thread_local's destructor may spawn and wait, though it is older than the thread's first task") {
  on_each_size([](runtime& rt) {
    int answer = 0;
    std::thread([&] {
      thread_local std::shared_ptr<void> last;
      last = call_at_end([&] { answer = rt.block_on(give_later(2)); });
      expect_eq(rt.block_on(give(1)), 1);
    }).join();
    expect_eq(answer, 2);
  });
}

TEST_CASE("the destructor of a worker's thread_local may hand work to another runtime") {
  on_runtime({.procs = 1}, [](runtime& other) {
    counter answer{0};
    run({.procs = 1}, [&] {
      thread_local std::shared_ptr<void> last;
      last = call_at_end([&] { answer = other.block_on(give_later(2)); });
    });
    expect(eventually([&] { return answer == 2; }));
  });
}

TEST_CASE("a blocking call may spawn, wait for a timer, block again and run another runtime") {
  const auto inside = [] {
    const int nested = spawn(blocking([] { return spawn(give_later(1)).get(); })).get();
    return nested + run({.procs = 1}, give_later(2)) + spawn(give_later(4)).get();
  };
  on_each_size([&]() -> task<> { expect_eq(co_await blocking(inside), 7); }, {.preemption = GENERATE(true, false)});
}

TEST_CASE("shutdown releases every thread that is in block_on") {
  on_each_size([](runtime& rt) {
    wait_group started(4);
    const auto wait_for_ever = [&]() -> task<> {
      started.done();
      co_await sleep_for_ever();
    };
    std::array<std::jthread, 4> callers;
    for (std::jthread& caller : callers) {
      caller = std::jthread(
          [&] { expect(ending_of_call([&] { rt.block_on(wait_for_ever); }).code == std::errc::operation_canceled); });
    }
    started.blocking_wait();
    expect(rt.shutdown(1h));
  });
}

TEST_CASE("a task may cancel itself through its own handle") {
  on_each_size([]() -> task<> {
    event assigned;
    join_handle<> self;
    event cancelled_itself;
    self = spawn([&]() -> task<> {
      co_await assigned.wait();
      self.cancel();
      cancelled_itself.set();
      co_await sleep_for_ever();
    });
    assigned.set();
    co_await cancelled_itself.wait();
    expect((co_await ending_of(self)).code == std::errc::operation_canceled);
  });
}

}  // namespace
}  // namespace plait::test
