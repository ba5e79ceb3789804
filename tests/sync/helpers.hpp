#pragma once

#include <algorithm>
#include <plait/sync.hpp>
#include <thread>

#include "support/runner.hpp"

namespace plait::test {

using namespace std::chrono_literals;

/// On one processor without preemption, where `settle` makes the order of events certain.
inline void in_order(const test_body& body) { on_runtime({.procs = 1, .preemption = false}, body); }

/// Under `in_order`: lets every other task run until it waits.
inline task<> settle() {
  for (int turn = 0; turn < 10; ++turn) co_await yield();
}

/// Runs `body(0)` to `body(count - 1)` as tasks, and waits for them.
inline task<> together(int count, std::function<task<>(int)> body) {
  co_await scope([&](task_group& group) -> task<> {
    for (int i = 0; i < count; ++i) group.spawn(body(i));
    co_return;
  });
}

/// Under `in_order`: checks that the task of `handle` waits, and that cancelling it ends the wait.
template <class T>
task<> expect_cancellable(join_handle<T> handle, call_site site = call_site::current()) {
  co_await settle();
  expect(!handle.done(), site);
  handle.cancel();
  const ending how = co_await ending_of(handle);
  expect(how.code == std::errc::operation_canceled, site);
}

/// Under `in_order`: checks that a task which is cancelled before it starts does not get through its first wait.
template <class T>
task<> expect_refused(join_handle<T> handle, call_site site = call_site::current()) {
  handle.cancel();
  const ending how = co_await ending_of(handle);
  expect(how.code == std::errc::operation_canceled, site);
}

/// Counts how often each of the numbers from 0 arrives. Threads: any.
class tally {
 public:
  explicit tally(int count) : seen_(static_cast<std::size_t>(count)) {}
  void add(int number) { ++seen_.at(static_cast<std::size_t>(number)); }
  bool each_once() const {
    return std::ranges::all_of(seen_, [](const std::atomic<int>& times) { return times == 1; });
  }

 private:
  std::vector<std::atomic<int>> seen_;
};

}  // namespace plait::test
