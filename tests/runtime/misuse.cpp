// Waits in places where they are not at home work all the same.
#include <plait/sync/channel.hpp>

#include "common.hpp"
#include "runtime/src/scheduler/worker.hpp"

namespace plait::test {
namespace {

[[gnu::noinline]] bool thread_is_marked() noexcept { return detail::current.self->hold().in_marked_call(); }

TEST_CASE("an await inside a blocking region ends the mark, and harms no worker") {
  const bool preemption = GENERATE(true, false);
  on_each_size(
      [](runtime& rt) {
        for (int i = 0; i < 4 * rt.procs(); ++i) {
          rt.spawn([]() -> task<> {
            for (int round = 0; round < 20; ++round) {
              {
                const blocking_region outer;
                const blocking_region inner;
                expect(thread_is_marked());
                co_await yield();
                expect(!thread_is_marked());
                co_await sleep(50us);
                const blocking_region later;
                expect(thread_is_marked());
              }
              expect(!thread_is_marked());
            }
          });
        }
        rt.wait_idle();
        CHECK(rt.block_on(blocking([] { return spawn(give_later(1)).get(); })) == 1);
      },
      {.preemption = preemption});
}

TEST_CASE("a blocking region that has ended at an await leaves a later one marked") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    std::optional<blocking_region> stale(std::in_place);
    co_await yield();
    const blocking_region fresh;
    stale.reset();
    // Without preemption, the other task can run only while this thread is marked.
    const auto other = spawn(give(1));
    expect(eventually([&] { return other.done(); }));
  });
}

void wait_with_time_outs() {
  const channel<int> values(1);
  const auto start = steady_clock::now();
  expect(ending_of_call([&] { return lowlevel::wait_blocking(timeout(2ms, values.recv())); }).code ==
         std::errc::timed_out);
  expect_at_most(2ms, steady_clock::now() - start);
  expect(lowlevel::wait_blocking(select(sleep(1h), values.recv(), sleep(1ms), sleep(2h))).index() == 2);

  const std::jthread sender([&] {
    std::this_thread::sleep_for(1ms);
    values.blocking_send(7);
  });
  expect(lowlevel::wait_blocking(timeout(1h, values.recv())) == 7);
}

TEST_CASE("wait_blocking keeps a time-out on a plain thread, with no runtime") { checked(wait_with_time_outs); }

TEST_CASE("wait_blocking keeps a time-out inside a task") {
  on_each_size([](runtime& rt) { rt.block_on(wait_with_time_outs); }, {.preemption = GENERATE(true, false)});
}

}  // namespace
}  // namespace plait::test
