// Code that never awaits loses its processor, and is stopped by a signal that it cannot notice.
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <string>
#include <vector>

#include "common.hpp"
#include "support/preemption_clocks.hpp"

namespace plait::test {
namespace {

/// Endless loops, which have all started by the time it is made.
class hogs {
 public:
  hogs(runtime& rt, int count, void (*first)() = [] {}) : turns_(count) {
    for (turn_count& turns : turns_) {
      handles_.push_back(rt.spawn([this, &turns, first] {
        first();
        turns.thread = ::gettid();
        while (!stop_) turns.value.fetch_add(1, std::memory_order_relaxed);
      }));
    }
    expect_each_to_progress();
  }
  hogs(const hogs&) = delete;
  hogs& operator=(const hogs&) = delete;
  ~hogs() {
    stop_ = true;
    for (join_handle<>& handle : handles_) handle.get();
  }

  void expect_each_to_progress() const {
    for (const turn_count& turns : turns_) {
      const long before = turns.value;
      expect(eventually([&] { return turns.value != before; }));
    }
  }

  /// ThreadSanitizer does not deliver the signal to a bare loop.
  void expect_all_stopped_but(int running) const {
    if (thread_sanitizer) return;
    expect(eventually([&] { return std::ranges::count_if(turns_, is_stopped) == std::ssize(turns_) - running; }));
  }

 private:
  struct alignas(64) turn_count {
    std::atomic<long> value{0};
    std::atomic<pid_t> thread{0};
  };

  static bool is_stopped(const turn_count& loop) {
    std::string line;
    std::getline(std::ifstream("/proc/self/task/" + std::to_string(loop.thread) + "/stat"), line);
    return line.find(") S ") != std::string::npos;
  }

  flag stop_{false};
  std::vector<turn_count> turns_;
  std::vector<join_handle<>> handles_;
};

counter urgent_signals{0};

/// The program's own handler of SIGURG.
class urgent_handler {
 public:
  urgent_handler() {
    struct sigaction action{};
    action.sa_handler = [](int) { ++urgent_signals; };
    urgent_signals = 0;
    expect_eq(::sigaction(SIGURG, &action, &before_), 0);
  }
  urgent_handler(const urgent_handler&) = delete;
  urgent_handler& operator=(const urgent_handler&) = delete;
  ~urgent_handler() { ::sigaction(SIGURG, &before_, nullptr); }

 private:
  struct sigaction before_{};
};

void mask_urgent(int how) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGURG);
  expect_eq(::pthread_sigmask(how, &set, nullptr), 0);
}

/// Runs one hidden test in a new process. True if it passed.
bool passes_alone(std::string test) {
  std::string program = "/proc/self/exe";
  const std::array<char*, 3> arguments{program.data(), test.data(), nullptr};
  pid_t child = 0;
  int status = -1;
  return ::posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments.data(), environ) == 0 &&
         ::waitpid(child, &status, 0) == child && status == 0;
}

TEST_CASE("endless loops on every processor stall neither new tasks nor timers") {
  on_each_clock({.procs = GENERATE(1, 2, 8)}, [](runtime& rt) {
    const hogs loops(rt, rt.procs() + 1);
    for (int i = 0; i < 3; ++i) CHECK(rt.block_on(give_later(i)) == i);
  });
}

TEST_CASE("on one processor, four endless loops take turns on about one core") {
  on_each_clock({.procs = 1}, [](runtime& rt) {
    const hogs loops(rt, 4);
    loops.expect_all_stopped_but(1);
    const auto start = steady_clock::now();
    const auto used_before = process_cpu_time();
    std::this_thread::sleep_for(300ms);
    const std::chrono::duration<double> used = process_cpu_time() - used_before;
    // A busy machine only lowers the figure.
    if (!thread_sanitizer) CHECK(used / (steady_clock::now() - start) < 1.6);
    loops.expect_each_to_progress();
  });
}

TEST_CASE("preemption causes no EINTR, and keeps errno") {
  on_each_clock({.procs = GENERATE(1, 2, 8)}, [](runtime& rt) {
    rt.spawn(tick_for_ever());
    const int poller = ::epoll_create1(EPOLL_CLOEXEC);
    const hogs loops(rt, std::max(rt.procs(), 2));
    wait_group running(3);
    for (int i = 0; i < 3; ++i) {
      rt.spawn([&] {
        const auto burst = [] {
          errno = EDOM;
          compute_for(3ms);
          expect_eq(errno, EDOM);
        };
        for (race_rounds rounds(20, 150ms); rounds.next();) {
          epoll_event ready{};
          const timespec pause{.tv_sec = 0, .tv_nsec = 1'000'000};
          burst();
          expect_eq(::poll(nullptr, 0, 1), 0);
          burst();
          expect_eq(::nanosleep(&pause, nullptr), 0);
          burst();
          expect_eq(::epoll_wait(poller, &ready, 1, 1), 0);
        }
        running.done();
      });
    }
    running.blocking_wait();
    CHECK(rt.stats().preemptions > 0);
    ::close(poller);
  });
}

TEST_CASE("tasks keep the program's CPU affinity through preemptions and hand-offs") {
  const auto affinity = [] {
    cpu_set_t cpus{};
    expect_eq(::sched_getaffinity(0, sizeof cpus, &cpus), 0);
    return cpus;
  };
  const cpu_set_t usual = affinity();
  on_each_clock({.procs = GENERATE(1, 2)}, [&](runtime& rt) {
    rt.spawn(tick_for_ever());
    const auto check_often = [&](int index) -> task<> {
      for (race_rounds rounds(50); rounds.next();) {
        for (int step = 0; step < 100; ++step) {
          spin_for(20us);
          const cpu_set_t seen = affinity();
          if (!expect(CPU_EQUAL(&seen, &usual))) co_return;
        }
        if (index % 2 == 0) co_await blocking([] { std::this_thread::sleep_for(200us); });
      }
    };
    rt.block_on(parallel_for(0, 4 * rt.procs(), check_often));
    CHECK(rt.stats().preemptions + rt.stats().handoffs > 0);
  });
}

TEST_CASE("loops stopped inside malloc, throw, printf or a std::mutex deadlock nobody") {
  on_each_clock({.procs = GENERATE(1, 2, 8)}, [](runtime& rt) {
    std::FILE* sink = std::fopen("/dev/null", "we");
    REQUIRE(sink != nullptr);
    std::mutex mutex;
    const std::array<std::function<void()>, 5> steps{
        [] { expect_eq(std::vector<char>(50'000).back(), '\0'); },
        [] { expect(!ending_of_call([] { throw std::runtime_error("again"); }).returned); },
        [&] { expect(std::fprintf(sink, "%f\n", 0.5) > 0); },
        [&] {
          const std::lock_guard lock(mutex);
          spin_for(100us);
        },
        [] { static_cast<void>(give(1)); }};
    flag stop{false};
    wait_group started(2 * steps.size());
    for (std::size_t i = 0; i < 2 * steps.size(); ++i) {
      rt.spawn([&, i] {
        for (started.done(); !stop;) steps[i % steps.size()]();
      });
      std::this_thread::sleep_for(5ms);  // or they would be one queue of long jobs, which starts slowly
    }
    started.blocking_wait();
    for (race_rounds rounds(1000, 100ms); rounds.next();) {
      rt.block_on([&]() -> task<> {
        co_await sleep(1ms);
        for (const auto& step : steps) step();
      });
    }
    stop = true;
    rt.wait_idle();
    CHECK(std::fclose(sink) == 0);
  });
}

TEST_CASE("the program's own SIGURG handler gets its signals, and none of the runtime's", "[starts itself]") {
  // The runtime installs its handler once in a process, and this one has to be there before it.
  CHECK(passes_alone("with a handler from the start"));
}

TEST_CASE("with a handler from the start", "[.]") {
  const urgent_handler handler;
  on_each_size([](runtime& rt) {
    const int before = urgent_signals;
    const hogs loops(rt, rt.procs() + 2);
    loops.expect_all_stopped_but(rt.procs());
    CHECK(std::raise(SIGURG) == 0);
    CHECK(rt.block_on(std::raise, SIGURG) == 0);
    CHECK(eventually([&] { return urgent_signals >= before + 2; }));
  });
  CHECK(urgent_signals == 6);
}

TEST_CASE("nothing stalls if the program takes SIGURG over while the runtime runs") {
  on_each_size([](runtime& rt) {
    const urgent_handler handler;
    const hogs loops(rt, rt.procs() + 2);
    CHECK(rt.block_on(give_later(1)) == 1);
  });
}

TEST_CASE("preemption works in a program that blocks SIGURG") {
  mask_urgent(SIG_BLOCK);
  on_each_size([](runtime& rt) {
    const hogs loops(rt, rt.procs() + 2);
    loops.expect_all_stopped_but(rt.procs());
  });
  mask_urgent(SIG_UNBLOCK);
}

TEST_CASE("nothing stalls if the loops themselves block SIGURG") {
  on_each_size([](runtime& rt) {
    const hogs loops(rt, rt.procs() + 2, [] { mask_urgent(SIG_BLOCK); });
    CHECK(rt.block_on(give_later(1)) == 1);
  });
}

TEST_CASE("with no thread to spare, a task is asked to yield even though another has just been preempted") {
  const log_capture log;
  flag hog_runs{false};
  flag displaced{false};
  flag second_runs{false};
  flag done{false};
  runtime rt({.procs = 1, .max_threads = 2});
  const auto start = [&](bool first) {
    return rt.spawn([&, first]() -> task<> {
      if (first) {
        hog_runs = true;
        spin_until(displaced);
        done.wait(false);
      }
      second_runs = true;
      while (!done) co_await checkpoint();
    });
  };
  auto hog = start(true);
  expect(eventually([&] { return hog_runs.load(); }));
  auto sleeper = rt.spawn([&]() -> task<> {
    displaced = true;
    while (!second_runs) co_await sleep(1ms);
    done = true;
    done.notify_all();
  });
  expect(eventually([&] { return displaced.load(); }));
  start(false).get();
  sleeper.get();
  hog.get();
  CHECK((rt.stats().preemptions > 0 || was_found_blocked(rt)));
}

}  // namespace
}  // namespace plait::test
