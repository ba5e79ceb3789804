// Small tasks and probes that the runtime's tests share.
//
// A test of "nothing stalls" makes the culprit go on until the bystander has run. It needs no time limit, and a stall
// is a hang that the runner reports. A test of "nothing waits long" counts the culprit's steps or jobs meanwhile.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <plait/runtime.hpp>
#include <plait/sync/event.hpp>
#include <plait/sync/wait_group.hpp>
#include <random>
#include <stdexcept>
#include <thread>

#include "support/log_capture.hpp"
#include "support/process.hpp"
#include "support/runner.hpp"

namespace plait::test {

using namespace std::chrono_literals;
using flag = std::atomic<bool>;
using counter = std::atomic<int>;

/// The monitor, the creator of threads, the housekeeper and, where perf events are refused, the pacer.
constexpr int service_threads = 4;

inline task<int> give(int value) { co_return value; }

inline task<int> give_later(int value) {
  co_await sleep(200us);
  co_return value;
}

inline task<> throw_text(const char* text) {
  throw std::runtime_error(text);
  co_return;
}

inline task<> sleep_for_ever() { co_await sleep(std::chrono::hours::max()); }

/// Its wake-ups make the runtime preempt long tasks after one time slice, and start the precise timers.
inline task<> tick_for_ever() {
  for (;;) co_await sleep(500us);
}

/// Counts its own destruction, which shows that a frame has unwound.
class tally_on_exit {
 public:
  explicit tally_on_exit(counter& count) noexcept : count_(count) {}
  tally_on_exit(const tally_on_exit&) = delete;
  tally_on_exit& operator=(const tally_on_exit&) = delete;
  ~tally_on_exit() { ++count_; }

 private:
  counter& count_;
};

inline task<> wait_until_cancelled(counter& unwound) {
  const tally_on_exit tally(unwound);
  co_await sleep_for_ever();
}

/// Returns normally once the running task is cancelled.
inline task<> become_cancelled() { expect((co_await ending_of(sleep_for_ever())).cancelled); }

/// Awaits `body` in a task that has been cancelled.
inline task<> in_cancelled_task(std::function<task<>()> body) {
  auto handle = spawn([&]() -> task<> {
    co_await become_cancelled();
    co_await body();
  });
  handle.cancel();
  co_await handle;
}

/// Keeps the thread busy, with no await and no system call.
inline void spin_until(const flag& stop) noexcept {
  while (!stop) {
  }
}

inline void spin_for(std::chrono::nanoseconds span) noexcept {
  const auto end = std::chrono::steady_clock::now() + span;
  while (std::chrono::steady_clock::now() < end) {
  }
}

/// Uses `span` of this thread's CPU time, however long that takes.
inline void compute_for(std::chrono::nanoseconds span) noexcept {
  for (const auto end = thread_cpu_time() + span; thread_cpu_time() < end;)
    spin_for(std::min<std::chrono::nanoseconds>(span, 50us));
}

/// Even a task that only computes may sleep in the kernel, as in a page fault while another thread maps memory. It can
/// then lose its processor as a blocked one does, and not by preemption.
inline bool was_found_blocked(const runtime& rt) { return rt.stats().handoffs > 0; }

/// Expects `f` to refuse a setting, with `cause` in its message.
template <class F>
void expect_refusal(F f, const std::string& cause, call_site site = call_site::current()) {
  const ending end = ending_of_call(f);
  expect(end.code == std::errc::invalid_argument, site);
  expect_contains(end.what, cause, site);
}

/// How many are inside at once, and the most that ever were.
class occupancy {
 public:
  void enter() noexcept {
    const int now = ++inside_;
    for (int most = most_; most < now && !most_.compare_exchange_weak(most, now);) {
    }
  }
  void leave() noexcept { --inside_; }
  int inside() const noexcept { return inside_; }
  int most() const noexcept { return most_; }

 private:
  counter inside_{0};
  counter most_{0};
};

/// The rounds of a hunt for a race: `while (rounds.next())`. A slow machine gets fewer of them, and no failure.
class race_rounds {
 public:
  explicit race_rounds(int most, std::chrono::milliseconds budget = 150ms)
      : left_(most), end_(std::chrono::steady_clock::now() + budget) {}

  bool next() noexcept { return left_-- > 0 && (started_++ == 0 || std::chrono::steady_clock::now() < end_); }

  /// A random span of up to `longest`.
  std::chrono::nanoseconds gap(std::chrono::nanoseconds longest) {
    return std::chrono::nanoseconds(std::uniform_int_distribution<std::int64_t>(0, longest.count())(random_));
  }

 private:
  int left_;
  int started_ = 0;
  std::chrono::steady_clock::time_point end_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace plait::test
