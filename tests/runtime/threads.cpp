// Spare threads: their reuse, their retirement and their limits.
#include <pthread.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <latch>
#include <mutex>
#include <set>

#include "common.hpp"
#include "runtime/src/config/tuning.hpp"

namespace plait::test {
namespace {

/// Makes the system refuse new threads while it lives, by asking for stacks that no address space can hold.
class thread_refusal {
 public:
  thread_refusal() {
    expect_eq(::pthread_getattr_default_np(&before_), 0);
    pthread_attr_t huge;
    ::pthread_attr_init(&huge);
    ::pthread_attr_setstacksize(&huge, std::size_t{1} << 60);
    expect_eq(::pthread_setattr_default_np(&huge), 0);
    ::pthread_attr_destroy(&huge);
  }
  thread_refusal(const thread_refusal&) = delete;
  thread_refusal& operator=(const thread_refusal&) = delete;
  ~thread_refusal() {
    ::pthread_setattr_default_np(&before_);
    ::pthread_attr_destroy(&before_);
  }

 private:
  pthread_attr_t before_{};
};

/// Blocks `count` tasks at once, and gives the threads that they were on.
std::set<pid_t> block_together(runtime& rt, int count) {
  std::latch together(count);
  std::vector<join_handle<pid_t>> calls;
  calls.reserve(count);
  for (int i = 0; i < count; ++i) {
    calls.push_back(rt.spawn(blocking([&] {
      together.arrive_and_wait();
      return ::gettid();
    })));
  }
  std::set<pid_t> threads;
  for (auto& call : calls) threads.insert(call.get());
  return threads;
}

/// Makes `count` blocking calls, of which the first ones last until the runtime has warned that it is out of threads.
/// Gives the most that were in progress at once.
int exhaust_threads(runtime& rt, int count, const log_capture& log) {
  occupancy blocked;
  counter finished{0};
  flag warned{false};
  for (int i = 0; i < count; ++i) {
    rt.spawn(blocking([&] {
      blocked.enter();
      warned.wait(false);
      std::this_thread::sleep_for(10us);
      blocked.leave();
      ++finished;
    }));
  }
  CHECK(eventually([&] { return log.count() != 0; }));
  warned = true;
  warned.notify_all();
  rt.wait_idle();
  CHECK(finished == count);
  CHECK(log.count("[warning]") == 1);
  CHECK(log.count() == 1);
  return blocked.most();
}

/// Holds up whoever calls `pass` until it is opened.
struct obstacle {
  void pass() {
    reached = true;
    opened.wait(false);
  }
  void open() {
    opened = true;
    opened.notify_all();
  }

  flag reached{false};
  flag opened{false};
};

class slow_sink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit slow_sink(obstacle& delay) noexcept : delay_(delay) {}

 private:
  void sink_it_(const spdlog::details::log_msg& /*message*/) override { delay_.pass(); }
  void flush_() override {}

  obstacle& delay_;
};

TEST_CASE("spare threads exist beforehand, so a long task stalls nothing while no thread can be created") {
  on_runtime({.procs = 1}, [](runtime& rt) {
    CHECK(eventually([&] { return rt.stats().idle_threads >= rt.procs() + 2; }));
    const log_capture log;
    const thread_refusal refusal;
    rt.block_on([] {
      flag woke{false};
      spawn(finally(give_later(1), [&] { woke = true; }));
      spin_until(woke);
    });
    CHECK((rt.stats().preemptions > 0 || was_found_blocked(rt)));
  });
}

TEST_CASE("the reserve of spare threads shrinks with the processors, however long it has been idle") {
  on_runtime({.procs = 4}, [](runtime& rt) {
    CHECK(eventually([&] { return rt.stats().idle_threads > detail::tuning::most_reserve_threads; }));
    std::this_thread::sleep_for(std::chrono::nanoseconds(detail::tuning::spare_lifetime) + 100ms);
    rt.set_procs(1);
    CHECK(eventually([&] {
      rt.block_on(give_later(1));  // a worker that has lost its processor learns of it when it is next woken
      return rt.stats().threads <= 1 + 2;
    }));
  });
}

TEST_CASE("a slow destructor of a thread_local does not hold up the creation of threads") {
  static obstacle destruction;
  const auto plant = [] { thread_local const std::shared_ptr<void> slow(nullptr, [](void*) { destruction.pass(); }); };
  on_runtime({.procs = 1, .on_thread_start = plant}, [](runtime& rt) {
    block_together(rt, 10);
    CHECK(eventually([] { return destruction.reached.load(); }));
    CHECK(block_together(rt, 30).size() == 30);
    destruction.open();
  });
}

TEST_CASE("a slow log sink does not hold up the creation of threads") {
  obstacle logging;
  on_runtime({.procs = 1}, [&](runtime& rt) {
    CHECK(eventually([&] { return rt.stats().idle_threads >= rt.procs() + 2; }));
    const log_capture restores_the_logger;
    set_logger(std::make_shared<spdlog::logger>("slow", std::make_shared<slow_sink>(logging)));
    std::optional<thread_refusal> refusal(std::in_place);
    std::latch together(20);
    for (int i = 0; i < 20; ++i) rt.spawn(blocking([&] { together.arrive_and_wait(); }));
    CHECK(eventually([&] { return logging.reached.load(); }));
    refusal.reset();
    CHECK(eventually([&] { return together.try_wait(); }));
    logging.open();
    rt.wait_idle();
  });
}

TEST_CASE("spare threads are reused, and retire once idle") {
  const long before = thread_count();
  on_runtime({.procs = 2}, [&](runtime& rt) {
    constexpr int count = 30;
    std::set<pid_t> used;
    for (int burst = 0; burst < 5; ++burst) used.merge(block_together(rt, count));
    CHECK(used.size() < 2 * count);
    const int reserve = 2 * rt.procs();
    CHECK(eventually([&] { return thread_count() - before <= rt.procs() + reserve + service_threads; }));
    CHECK(block_together(rt, count).size() == count);
  });
}

TEST_CASE("at max_threads, blocking calls wait their turn, and one warning is logged") {
  on_each_size(
      [](runtime& rt) {
        const log_capture log;
        CHECK(exhaust_threads(rt, scaled(20'000), log) <= 16);
        expect_contains(log.text(), "max_threads");
      },
      {.max_threads = 16});
}

TEST_CASE("when the system refuses threads, work waits, one warning is logged, and the runtime recovers") {
  on_each_size([](runtime& rt) {
    const log_capture log;
    {
      const thread_refusal refusal;
      exhaust_threads(rt, 500, log);
    }
    CHECK(block_together(rt, 20).size() == 20);
  });
}

TEST_CASE("a runtime that is refused its first threads throws, and leaves nothing behind") {
  const log_capture log;
  const long descriptors = descriptor_count();
  {
    const thread_refusal refusal;
    CHECK_THROWS_AS(runtime({.procs = 2}), std::system_error);
  }
  CHECK(descriptor_count() == descriptors);
  CHECK(run(give(1)) == 1);
}

TEST_CASE("with fewer threads than processors, every task and timer still runs") {
  const log_capture log;
  on_runtime({.procs = 8, .max_threads = GENERATE(1, 2)}, [](runtime& rt) {
    counter sum{0};
    occupancy running;
    for (int i = 0; i < 500; ++i) {
      rt.spawn([&]() -> task<> {
        running.enter();
        spin_for(20us);
        running.leave();
        sum += co_await give_later(1);
      });
    }
    rt.wait_idle();
    CHECK(sum == 500);
    CHECK(running.most() <= 2);
  });
}

}  // namespace
}  // namespace plait::test
