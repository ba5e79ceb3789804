// Shutdown, and what may outlive or destroy what.
#include <fcntl.h>
#include <sys/resource.h>

#include <memory>
#include <optional>

#include "common.hpp"

namespace plait::test {
namespace {

TEST_CASE("destroying a runtime cancels its tasks and waits for them to unwind") {
  counter unwound{0};
  on_each_size([&](runtime& rt) {
    for (int i = 0; i < 500; ++i) {
      rt.spawn(wait_until_cancelled(unwound));
      rt.spawn(scope([&](task_group& group) { group.spawn(wait_until_cancelled(unwound)); }));
    }
  });
  CHECK(unwound == 3 * 1000);
}

TEST_CASE("run cancels what its task left running") {
  counter unwound{0};
  run([&] { spawn(wait_until_cancelled(unwound)); });
  CHECK(unwound == 1);
}

TEST_CASE("a plain job that was accepted runs before the runtime ends") {
  counter ran{0};
  on_each_size([&](runtime& rt) {
    for (int i = 0; i < 2000; ++i) rt.spawn([&] { ++ran; });
  });
  CHECK(ran == 3 * 2000);
}

TEST_CASE("a task spawned during shutdown starts cancelled") {
  counter unwound{0};
  on_each_size([&](runtime& rt) {
    rt.spawn([&]() -> task<> {
      co_await become_cancelled();
      spawn([&] {
        expect(this_task::is_cancelled());
        return wait_until_cancelled(unwound);
      });
    });
  });
  CHECK(unwound == 3);
}

TEST_CASE("shutdown finds tasks that are being spawned") {
  checked([] {
    for (race_rounds rounds(300, 300ms); rounds.next();) {
      counter spawned{0};
      counter unwound{0};
      {
        runtime rt({.procs = 2});
        rt.spawn([&] {
          for (; spawned < 200; ++spawned) spawn(wait_until_cancelled(unwound));
        });
        spin_for(rounds.gap(200us));
      }
      expect_eq(unwound.load(), 200);
    }
  });
}

TEST_CASE("shutdown lets a shielded clean-up use timers and blocking calls") {
  counter cleaned{0};
  on_each_size([&](runtime& rt) {
    rt.spawn(finally(sleep_for_ever(), [&]() -> task<> {
      co_await sleep(2ms);
      co_await blocking([&] { ++cleaned; });
    }));
  });
  CHECK(cleaned == 3);
}

TEST_CASE("shutdown ends while a blocking call waits for one of the runtime's own timers") {
  counter returned{0};
  on_each_size([&](runtime& rt) {
    auto inside = std::make_shared<event>();
    rt.spawn(blocking([&returned, inside] {
      inside->set();
      spawn(shield(sleep(5ms))).get();
      ++returned;
    }));
    inside->blocking_wait();
  });
  CHECK(returned == 3);
}

TEST_CASE("shutdown leaves another runtime's tasks alone") {
  on_each_size([](runtime& rt) {
    event go;
    auto survivor = rt.spawn(go.wait());
    runtime({.procs = 1}).spawn(sleep_for_ever());
    go.set();
    CHECK_NOTHROW(survivor.get());
  });
}

#if !PLAIT_TEST_ASAN  // whose checks of types need descriptors too
TEST_CASE("a runtime that finds no descriptor says so, and leaves none behind") {
  const long before = descriptor_count();
  const int lowest_free = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
  ::close(lowest_free);
  rlimit usual{};
  REQUIRE(::getrlimit(RLIMIT_NOFILE, &usual) == 0);
  const rlimit tight{.rlim_cur = static_cast<rlim_t>(lowest_free) + 1, .rlim_max = usual.rlim_max};
  REQUIRE(::setrlimit(RLIMIT_NOFILE, &tight) == 0);
  const ending end = ending_of_call([] { runtime(); });
  REQUIRE(::setrlimit(RLIMIT_NOFILE, &usual) == 0);
  CHECK(end.code == std::errc::too_many_files_open);
  expect_contains(end.what, "starting the runtime");
  CHECK(descriptor_count() == before);
}
#endif

TEST_CASE("a handle outlives its runtime") {
  join_handle<int> finished;
  join_handle<> interrupted;
  {
    runtime rt({.procs = 2});
    finished = rt.spawn(give(1));
    interrupted = rt.spawn(sleep_for_ever());
  }
  runtime successor({.procs = 1});
  CHECK(finished.done());
  finished.cancel();
  CHECK(successor.block_on([&]() -> task<int> { co_return co_await finished; }) == 1);
  CHECK(ending_of_call([&] { interrupted.get(); }).code == std::errc::operation_canceled);
}

TEST_CASE("a thread wakes the last task, and the owner destroys the event and the runtime at once") {
  const int procs = GENERATE(1, 2, 8);
  checked([procs] {
    for (race_rounds rounds(1000, 150ms); rounds.next();) {
      auto rt = std::make_unique<runtime>(options{.procs = procs});
      auto go = std::make_unique<event>();
      event& target = *go;
      auto last = rt->spawn([&]() -> task<> {
        co_await go->wait();
        go = nullptr;
      });
      const std::jthread waker([&target, gap = rounds.gap(100us)] {
        spin_for(gap);
        target.set();
      });
      last.get();
      rt = nullptr;
      expect(go == nullptr);
    }
  });
}

TEST_CASE("a thread cancels a task while its runtime is being destroyed") {
  checked([] {
    for (race_rounds rounds(1000, 200ms); rounds.next();) {
      std::optional<runtime> rt(std::in_place, options{.procs = 2});
      const auto handle = rt->spawn(sleep_for_ever());
      const std::jthread canceller([&] { handle.cancel(); });
      spin_for(rounds.gap(100us));
      rt.reset();
      expect(handle.done());
    }
  });
}

}  // namespace
}  // namespace plait::test
