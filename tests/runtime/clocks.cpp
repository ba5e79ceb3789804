// Waits for a time on a clock that can be set. No test sets the machine's clock.
#include <sys/timerfd.h>

#include <filesystem>
#include <fstream>
#include <plait/sync/channel.hpp>
#include <plait/testing.hpp>
#include <sstream>

#include "common.hpp"

namespace plait::test {
namespace {

/// Stands still unless it is set, and counts its readings.
struct manual_clock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<manual_clock>;
  [[maybe_unused]] static constexpr bool is_steady = false;

  static time_point now() noexcept {
    const time_point time = reading;
    ++readings;
    return time;
  }

  static inline std::atomic<time_point> reading{};
  static inline counter readings{0};
};

using timed_wait = std::function<task<>(manual_clock::time_point)>;

task<> expect_timeout(auto timed) {
  const auto outcome = co_await as_result(std::move(timed));
  expect(outcome.error() == std::errc::timed_out);
}

/// Every way for a task to wait until a time.
std::vector<timed_wait> timed_waits() {
  return {
      [](auto when) -> task<> { co_await sleep_until(when); },
      [](auto when) -> task<> {
        channel<int> silent;
        co_await expect_timeout(timeout_at(when, silent.recv()));
      },
      [](auto when) { return expect_timeout(timeout_at(when, sleep_for_ever())); },
      [](auto when) -> task<> {
        channel<int> silent;
        const auto chosen = co_await select(silent.recv(), sleep_until(when));
        expect_eq(chosen.index(), 1);
      },
      [](auto when) -> task<> { co_await race(sleep_for_ever(), sleep_until(when)); },
      [](auto when) -> task<> { co_await spawn([when] { lowlevel::wait_blocking(sleep_until(when)); }); },
  };
}

/// Does what the kernel does when the system clock is set: makes readable each timerfd that has asked to hear of that.
/// Returns their number.
int announce_clock_change() {
  constexpr int flags = TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET;
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fdinfo")) {
    std::stringstream info;
    info << std::ifstream(entry.path()).rdbuf();
    if (info.str().find("clockid: 0\n") == std::string::npos ||
        info.str().find("settime flags: 03\n") == std::string::npos)
      continue;
    const itimerspec past{{}, {0, 1}};
    if (::timerfd_settime(std::stoi(entry.path().filename()), flags, &past, nullptr) == 0) ++count;
  }
  return count;
}

TEST_CASE("a wait for a time on another clock lasts until that clock has reached it") {
  on_each_size([]() -> task<> {
    for (const timed_wait& wait : timed_waits()) {
      const auto when = manual_clock::now() + 200us;
      manual_clock::readings = 0;
      auto waiting = spawn(wait(when));
      while (manual_clock::readings < 10 && !waiting.done()) co_await sleep(200us);
      expect(!waiting.done());
      manual_clock::reading = when;
      co_await waiting;
    }
  });
}

TEST_CASE("a wait ends when the system announces that its clock has been set forward past its time") {
  on_each_size([]() -> task<> {
    for (const timed_wait& wait : timed_waits()) {
      const auto when = manual_clock::now() + 24h;
      auto waiting = spawn(wait(when));
      co_await sleep(2ms);

      manual_clock::reading = when - 1h;
      announce_clock_change();
      co_await sleep(2ms);
      expect(!waiting.done());

      manual_clock::reading = when;
      announce_clock_change();
      co_await waiting;
    }
    expect_eq(announce_clock_change(), 1);
  });
}

TEST_CASE("a thread outside any runtime follows a clock in both directions") {
  checked([] {
    for (const std::chrono::nanoseconds left : {std::chrono::nanoseconds(200us), std::chrono::nanoseconds(24h)}) {
      const auto when = manual_clock::now() + left;
      manual_clock::readings = 0;
      const std::jthread waiting([when] {
        lowlevel::wait_blocking(sleep_until(when));
        expect(manual_clock::now() >= when);
      });
      expect(eventually([&] { return manual_clock::readings >= (left < 1s ? 10 : 3); }));
      manual_clock::reading = when;
    }
  });
}

TEST_CASE("a clock that has stopped just short of a time is read less and less often") {
  on_runtime({.procs = 1}, []() -> task<> {
    const auto start = steady_clock::now();
    manual_clock::readings = 0;
    co_await expect_timeout(timeout(50ms, sleep_until(manual_clock::now() + 1ns)));
    expect_at_most(manual_clock::readings.load(), 40 + (steady_clock::now() - start) / 2ms);
  });
}

TEST_CASE("work that ends before its time on another clock returns its result") {
  on_each_size([]() -> task<> {
    auto deadline = sleep_until(manual_clock::now() + 24h);
    for (int round = 0; round < 3; ++round) {
      const auto chosen = co_await select(deadline, sleep(100us));
      expect_eq(chosen.index(), 1);
    }
    expect_eq(co_await timeout_at(manual_clock::now() + 24h, give_later(7)), 7);
  });
}

TEST_CASE("a simulation skips to a time on the system clock") {
  checked([] {
    testing::simulate([]() -> task<> {
      const auto start = steady_clock::now();
      co_await sleep_until(std::chrono::system_clock::now() + 24h);
      co_await expect_timeout(timeout_at(std::chrono::system_clock::now() + 24h, sleep_for_ever()));
      expect_at_most(47h, steady_clock::now() - start);
    });
  });
}

}  // namespace
}  // namespace plait::test
