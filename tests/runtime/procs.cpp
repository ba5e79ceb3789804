// The number of processors: options, the environment, and changes while tasks run.
#include <sched.h>
#include <filesystem>
#include <latch>
#include <string>

#include "common.hpp"
#include "runtime/src/config/settings.hpp"
#include "runtime/src/config/sizing.hpp"

namespace plait::test {
namespace {

/// Confines the process to one of its CPUs while it lives.
class single_cpu {
 public:
  single_cpu() {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(::sched_getcpu(), &one);
    expect_eq(::sched_getaffinity(0, sizeof before_, &before_), 0);
    confine_threads(one);
  }
  single_cpu(const single_cpu&) = delete;
  single_cpu& operator=(const single_cpu&) = delete;
  ~single_cpu() { confine_threads(before_); }

 private:
  /// As `taskset --all-tasks`. A thread may be created meanwhile, by one that has not been reached yet.
  static void confine_threads(const cpu_set_t& cpus) {
    for (int pass = 0; pass < 2; ++pass) {
      for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task"))
        ::sched_setaffinity(std::stoi(thread.path().filename()), sizeof cpus, &cpus);
    }
  }

  cpu_set_t before_{};
};

/// Without preemption or marking, `count` tasks can meet only on as many processors.
void expect_exactly_at_once(runtime& rt, int count) {
  std::latch together(count);
  occupancy running;
  for (int i = 0; i < count; ++i) rt.spawn([&] { together.arrive_and_wait(); });
  rt.wait_idle();
  for (int i = 0; i < 4 * count; ++i) {
    rt.spawn([&] {
      running.enter();
      std::this_thread::sleep_for(1ms);
      running.leave();
    });
  }
  rt.wait_idle();
  CHECK(running.most() <= count);
}

TEST_CASE("an option out of range is refused with its name and value") {
  expect_refusal([] { runtime({.procs = -1}); }, "procs = -1");
  expect_refusal([] { runtime({.procs = 1025}); }, "procs = 1025");
  expect_refusal([] { runtime({.procs = (1LL << 32) + 1}); }, "procs = 4294967297");
  expect_refusal([] { runtime({.procs = SIZE_MAX}); }, "procs = ");
  expect_refusal([] { runtime({.max_threads = -2}); }, "max_threads = -2");
  expect_refusal([] { runtime({.poller = static_cast<poller_kind>(9)}); }, "poller = 9");
  CHECK(run({.procs = 1024, .max_threads = SIZE_MAX}, give_later(1)) == 1);
}

TEST_CASE("a bad variable is refused with its name and value, unless an option overrides it") {
  for (const char* value : {"abc", "-1", "2x", "1.5", "2 3", "+", "1025", "99999999999999999999"}) {
    const scoped_variable variable("PLAIT_PROCS", value);
    expect_refusal([] { runtime(); }, std::string("PLAIT_PROCS=") + value);
    CHECK(runtime({.procs = 3}).procs() == 3);
  }
  const scoped_variable variable("PLAIT_POLLER", "kqueue");
  expect_refusal([] { runtime(); }, "PLAIT_POLLER=kqueue");
  CHECK_NOTHROW(runtime({.poller = poller_kind::epoll}));
}

TEST_CASE("PLAIT_PROCS may be typed in any ordinary way") {
  for (const char* value : {"3", " 3\n", "+3", "03"}) {
    const scoped_variable variable("PLAIT_PROCS", value);
    CHECK(runtime().procs() == 3);
    CHECK(detail::resolve({}).procs_chosen);
  }
  for (const char* value : {"", " ", "0", "auto", "Auto "}) {
    const scoped_variable variable("PLAIT_PROCS", value);
    CHECK(runtime().procs() == detail::default_procs());
    CHECK(!detail::resolve({}).procs_chosen);
  }
}

TEST_CASE("PLAIT_POLLER may be typed in any ordinary way") {
  const auto chosen_by = [](const char* value) {
    const scoped_variable variable("PLAIT_POLLER", value);
    return detail::resolve({}).poller;
  };
  for (const char* value : {"epoll", " EPOLL\t"}) CHECK(chosen_by(value) == poller_kind::epoll);
  for (const char* value : {"io_uring", "io-uring", "IO_URING"}) CHECK(chosen_by(value) == poller_kind::io_uring);
  for (const char* value : {"", "auto", "automatic"}) CHECK(chosen_by(value) == poller_kind::automatic);
  CHECK(chosen_by(nullptr) == poller_kind::automatic);
}

TEST_CASE("the default number of processors follows the machine, and a chosen one does not") {
  const scoped_variable unset("PLAIT_PROCS", nullptr);
  checked([] {
    runtime chosen({.procs = 2});
    runtime set_later;
    runtime following;
    set_later.set_procs(2);
    const single_cpu confined;
    CHECK(runtime().procs() == 1);
    CHECK(eventually([&] {
      for (runtime* rt : {&chosen, &set_later, &following}) rt->block_on(give_later(1));
      return following.procs() == 1;
    }));
    CHECK(chosen.procs() == 2);
    CHECK(set_later.procs() == 2);
    chosen.set_procs(0);
    CHECK(eventually([&] {
      chosen.block_on(give_later(1));
      return chosen.procs() == 1;
    }));
  });
}

TEST_CASE("set_procs changes how many tasks run at once") {
  on_runtime({.procs = 1, .preemption = false}, [](runtime& rt) {
    for (const int procs : {6, 2, 1, 3}) {
      rt.set_procs(procs);
      CHECK(rt.procs() == procs);
      expect_exactly_at_once(rt, procs);
    }
    expect_refusal([&] { rt.set_procs(-1); }, "procs = -1");
    CHECK(rt.procs() == 3);
  });
}

TEST_CASE("the timers of a processor that is removed still fire") {
  on_runtime({.procs = 8, .preemption = false}, [](runtime& rt) {
    std::latch spread(8);
    wait_group arming(8);
    counter fired{0};
    for (int i = 0; i < 8; ++i) {
      rt.spawn([&]() -> task<> {
        spread.arrive_and_wait();
        spawn([&] { arming.done(); });
        co_await sleep(30ms);
        ++fired;
      });
    }
    arming.blocking_wait();
    rt.set_procs(1);
    rt.wait_idle();
    CHECK(fired == 8);
  });
}

TEST_CASE("set_procs under load, from threads and tasks, loses no task and no timer") {
  const bool preemption = GENERATE(true, false);
  on_runtime({.procs = 2, .preemption = preemption}, [](runtime& rt) {
    flag stop{false};
    counter finished{0};
    for (int i = 0; i < 100; ++i) {
      rt.spawn([&, i]() -> task<> {
        while (!stop) {
          co_await sleep(i * 10us);
          expect_eq(co_await timeout(1h, spawn(give_later(i))), i);
          co_await yield();
          if (i % 25 == 0) co_await blocking([] { std::this_thread::sleep_for(200us); });
          if (i % 50 == 1) rt.set_procs(1 + (i / 10));
        }
        ++finished;
      });
    }
    int procs = 0;
    for (race_rounds rounds(2000, 400ms); rounds.next();) {
      rt.set_procs(1 + ((procs += 5) % 8));
      std::this_thread::sleep_for(rounds.gap(500us));
    }
    stop = true;
    rt.wait_idle();
    CHECK(finished == 100);
  });
}

}  // namespace
}  // namespace plait::test
