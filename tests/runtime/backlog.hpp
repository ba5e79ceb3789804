// A queue of long jobs, as the measure of how long other work waits. A count of jobs does not depend on the machine's
// load, as a time would.
#pragma once

#include "runtime/common.hpp"

namespace plait::test {

class backlog {
 public:
  static constexpr int size = 400;
  /// How many of them other work may wait for.
  static constexpr int few = 20;

  explicit backlog(std::chrono::milliseconds job_time = 5ms) noexcept : job_time_(job_time) {}

  /// The body of each job.
  void work() noexcept {
    if (abandoned_) return;
    ++started_;
    compute_for(job_time_);
  }
  /// Makes the remaining jobs end at once.
  void abandon() noexcept { abandoned_ = true; }

  int started() const noexcept { return started_; }
  /// Blocks until some jobs have run. It sleeps, so the caller's next spawn begins a new submission.
  void wait_until_under_way() const {
    expect(eventually([&] { return started_ >= 3; }));
    std::this_thread::sleep_for(5ms);
  }

  /// Expects that few jobs start between the return of `submit` and the moment when what it submitted sets `done`.
  template <std::invocable<std::function<void()>> Submit>
  void expect_to_be_passed(Submit submit, call_site site = call_site::current()) const {
    const auto started_by_then = std::make_shared<counter>(-1);
    submit([this, started_by_then] { *started_by_then = started(); });
    const int before = started();
    expect(eventually([&] { return *started_by_then >= 0; }), site);
    expect_at_most(*started_by_then - before, few, site);
    expect_at_most(before, size - 2 * few, site);  // or there was nothing left to pass
  }

 private:
  std::chrono::milliseconds job_time_;
  counter started_{0};
  flag abandoned_{false};
};

}  // namespace plait::test
