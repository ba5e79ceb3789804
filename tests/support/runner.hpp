// Runs a test's body on runtimes of several shapes:
//
//   TEST_CASE("a task gives its result") {
//     on_each_size([]() -> task<> { expect_eq(co_await spawn(work(1)), 1); });   // as a task; or
//     on_each_size([](runtime& rt) { CHECK(rt.block_on(work(1)) == 1); });       // on the main thread
//   }
//
// A run fails if the body throws, if an expectation fails on any thread, or if a warning or an error is logged that no
// `log_capture` takes. One that hangs ends the program, with the name of the test.
#pragma once

#include <functional>
#include <plait/runtime.hpp>

#include "support/expect.hpp"

namespace plait::test {

/// What a runner takes: a callable that gives a task, or one that is given the runtime.
class test_body {
 public:
  // NOLINTBEGIN(*-explicit-*)
  template <std::invocable<runtime&> F>
  test_body(F f) : run_(std::move(f)) {}
  template <std::invocable F>
  test_body(F f) : run_(in_task(std::move(f))) {}
  // NOLINTEND(*-explicit-*)

  void operator()(runtime& rt) const { run_(rt); }

 private:
  static std::function<void(runtime&)> in_task(std::function<task<>()> body);

  std::function<void(runtime&)> run_;
};

/// The same checks around plain code, for a test that makes its own runtimes.
void checked(const std::function<void()>& body);

/// Once, on a runtime with these options.
void on_runtime(const options& settings, const test_body& body);

/// On 1, 2 and 8 processors.
void on_each_size(const test_body& body, options settings = {});

/// On 1, 2 and 8 processors, with the default poller (io_uring, where the system allows it) and with epoll.
void on_each_poller(const test_body& body, options settings = {});

/// Awaits `what`, and tells how that ended: `expect((co_await ending_of(op)).code == std::errc::timed_out)`.
/// An lvalue, such as a join handle, is borrowed.
template <class Work>
task<ending> ending_of(Work&& what) {
  return [](Work held) -> task<ending> {
    try {
      static_cast<void>(co_await std::forward<Work>(held));
      co_return ending{};
    } catch (...) {
      co_return ending::current();
    }
  }(std::forward<Work>(what));
}

}  // namespace plait::test
