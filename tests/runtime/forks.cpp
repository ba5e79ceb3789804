// What must hold although a task runs the branches of its own when_all, and the tasks that it joins, in its own place.
#include <plait/testing.hpp>

#include <plait/sync.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/runner.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;

task<> wait_for_nothing() {
  const event never;
  co_await never.wait();
}

task<> fail_after(const event& gate) {
  co_await gate.wait();
  throw std::runtime_error("sibling");
}

/// Says when it has started, and when it has been cancelled.
task<> report(event& started, event& unwound) {
  started.set();
  try {
    co_await wait_for_nothing();
  } catch (const cancelled&) {
    unwound.set();
    throw;
  }
}

TEST_CASE("a later branch's failure cancels the first, but not the task that awaits them") {
  on_each_size([]() -> task<> {
    for (int round = 0; round < 3; ++round) {
      event started;
      event unwound;
      std::stop_token token;
      const auto first = [&] {
        token = this_task::stop_token();
        return report(started, unwound);
      };
      std::string caught;
      try {
        co_await when_all(first, fail_after(started));
      } catch (const std::runtime_error& error) {
        caught = error.what();
      }
      expect_eq(caught, std::string("sibling"));
      expect(token.stop_requested() && !this_task::is_cancelled() && !this_task::stop_token().stop_requested());
      co_await yield();
    }
  });
}

TEST_CASE("a failure inside the first branch's own when_all leaves the outer branches alone") {
  on_each_size([]() -> task<> {
    event started;
    event unwound;
    event inner_ended;
    const auto inner = [&]() -> task<> {
      try {
        co_await when_all(report(started, unwound), fail_after(started));
      } catch (const std::runtime_error&) {
        inner_ended.set();
      }
      co_await yield();
    };
    co_await when_all(inner, inner_ended.wait(), inner_ended.wait());
  });
}

TEST_CASE("cancellation reaches the other branches while the first is shielded") {
  const bool from_outside = GENERATE(false, true);
  on_each_size([=]() -> task<> {
    event started;
    event unwound;
    const auto inner = [&]() -> task<> { co_await when_all(shield(unwound.wait()), report(started, unwound)); };
    if (from_outside) {
      auto outer = spawn(inner);
      co_await started.wait();
      outer.cancel();
      const ending end = co_await ending_of(outer);
      expect(end.code == std::errc::operation_canceled);
    } else {
      const ending end = co_await ending_of(when_all(inner, fail_after(started)));
      expect_eq(end.what, std::string("sibling"));
    }
  });
}

TEST_CASE("a branch's failure cancels its siblings inside a shield too") {
  on_each_size([]() -> task<> {
    event started;
    event unwound;
    const ending end = co_await ending_of(shield(when_all(report(started, unwound), fail_after(started))));
    expect_eq(end.what, std::string("sibling"));
  });
}

TEST_CASE("a branch does not see the task-local values of its sibling") {
  on_each_size([]() -> task<> {
    const task_local<int> value;
    event read;
    const auto look = [&] {
      const int seen = *value.get();
      read.set();
      return seen;
    };
    const auto both = [&] { return when_all(value.with(2, read.wait()), look); };
    expect_eq(std::get<1>(co_await value.with(1, both)), 1);
  });
}

TEST_CASE("a branch's name is neither its sibling's nor that of the task that awaits them") {
  const bool in_timeout = GENERATE(false, true);
  on_each_size([=]() -> task<> {
    event named;
    event read;
    const auto innermost = [] { this_task::set_name("innermost"); };
    const auto first = [&]() -> task<> {
      this_task::set_name("first");
      co_await when_all(innermost);
      expect_eq(this_task::name(), std::string("first"));
      named.set();
      co_await read.wait();
    };
    const auto second = [&]() -> task<> {
      co_await named.wait();
      expect_eq(this_task::name(), std::string("outer"));
      read.set();
    };
    const auto both = [&]() -> task<> { co_await when_all(first, second); };
    this_task::set_name("outer");
    if (in_timeout) {
      co_await timeout(1h, both);
    } else {
      co_await both();
    }
    expect_eq(this_task::name(), std::string("outer"));
  });
}

task<> note_start(int index, int& started) {
  expect_eq(started++, index);
  co_return;
}

TEST_CASE("branches start in order on one processor, however its turns end") {
  const auto fork_often = []() -> task<> {
    for (int round = 0; round < 1000; ++round) {
      int started = 0;
      co_await when_all(note_start(0, started), note_start(1, started), note_start(2, started));
    }
  };
  checked([&] { testing::simulate({.seed = 1}, fork_often); });
}

TEST_CASE("a deadline that passes while a branch is cancelled is the cause once its fork has ended") {
  checked([] {
    testing::simulate({.seed = 1}, []() -> task<> {
      cancel_cause cause = cancel_cause::none;
      const auto body = [&]() -> task<> {
        co_await ending_of(when_all(shield(sleep(2s)), [] { throw std::runtime_error("sibling"); }));
        cause = this_task::cancel_cause();
      };
      co_await timeout(1s, body);
      expect(cause == cancel_cause::deadline);
    });
  });
}

task<> chain_of_forks(int depth, event& bottom) {
  if (depth == 0) {
    bottom.set();
  } else {
    co_await when_all(wait_for_nothing(), chain_of_forks(depth - 1, bottom));
  }
}

TEST_CASE("cancellation passes down a long chain of branches that each wait, with no recursion") {
  on_runtime({.procs = 2}, []() -> task<> {
    event bottom;
    auto chain = spawn(chain_of_forks(30'000, bottom));
    co_await bottom.wait();
    chain.cancel();
    const ending end = co_await ending_of(chain);
    expect(end.code == std::errc::operation_canceled);
  });
}

task<long> spawn_tree(int depth, int width, long& alive, long& peak) {
  if (depth == 0) co_return 1;
  peak = std::max(peak, ++alive);
  std::vector<join_handle<long>> children;
  children.reserve(width);
  for (int i = 0; i < width; ++i) children.push_back(spawn(spawn_tree(depth - 1, width, alive, peak)));
  long leaves = 0;
  for (join_handle<long>& child : children) leaves += co_await child;
  --alive;
  co_return leaves;
}

TEST_CASE("a tree of spawns and joins is walked depth first") {
  // With no time slice to end, nothing starts out of turn but what has lain under others for milliseconds.
  on_runtime({.procs = 1, .preemption = false, .time_slice = 100s}, []() -> task<> {
    for (const auto& [depth, width] : {std::pair(14, 2), std::pair(7, 4)}) {
      long alive = 0;
      long peak = 0;
      expect_eq(co_await spawn_tree(depth, width, alive, peak), 1 << 14);
      expect_at_most(peak, 1000);  // breadth first, it would be 5,461 or more
    }
  });
}

TEST_CASE("a task deep in a chain of joins spawns in order once it has waited") {
  on_runtime({.procs = 1, .preemption = false, .time_slice = 100s}, []() -> task<> {
    const auto serve = []() -> task<> {
      event request;
      spawn([&] { request.set(); });
      co_await request.wait();
      int started = 0;
      auto first = spawn(note_start(0, started));
      auto second = spawn(note_start(1, started));
      co_await yield();
      co_await first;
      co_await second;
    };
    co_await spawn([&]() -> task<> { co_await spawn(serve); });
  });
}

TEST_CASE("a task that has given its place to the one that it joins can still be cancelled") {
  on_each_size([]() -> task<> {
    event started;
    event unwound;
    join_handle<> joined;
    auto joiner = spawn([&]() -> task<> {
      joined = spawn(report(started, unwound));
      co_await joined;
    });
    co_await started.wait();
    joiner.cancel();
    const ending end = co_await ending_of(joiner);
    expect(end.code == std::errc::operation_canceled && !joined.done());
    joined.cancel();
    co_await ending_of(joined);
    expect(joined.done());
  });
}

struct unwind_counter {
  ~unwind_counter() { *count += lowlevel::is_unwinding() ? 1 : 0; }
  int* count;
};

task<int> propagate_through(int levels, task<int> innermost, int& unwound, int& caught) {
  const unwind_counter guard{&unwound};
  try {
    if (levels == 1) co_return co_await propagate(std::move(innermost));
    co_return 1 + co_await propagate(propagate_through(levels - 1, std::move(innermost), unwound, caught));
  } catch (...) {
    ++caught;
    throw;
  }
}

TEST_CASE("propagate returns the result, or ends each coroutine with the failure and runs no handler") {
  const bool waits = GENERATE(false, true);
  on_each_size([=]() -> task<> {
    const auto answer = [=](bool fails) -> task<int> {
      if (waits) co_await yield();
      if (fails) throw std::runtime_error("innermost");
      co_return 1;
    };
    int unwound = 0;
    int caught = 0;
    expect_eq(co_await propagate_through(300, answer(false), unwound, caught), 300);
    expect_eq(unwound, 0);
    const ending end = co_await ending_of(propagate_through(300, answer(true), unwound, caught));
    expect_eq(end.what, std::string("innermost"));
    expect(unwound == 300 && caught == 0 && !lowlevel::is_unwinding());
  });
}

TEST_CASE("propagate passes on an operation's cancellation") {
  on_each_size([]() -> task<> {
    bool went_on = false;
    const channel<int> numbers(1);
    co_await propagate(numbers.send(7));
    expect(co_await propagate(numbers.recv()) == 7);
    const auto receive = [&]() -> task<> {
      try {
        static_cast<void>(co_await propagate(numbers.recv()));
      } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch)
      }
      went_on = true;
    };
    const ending end = co_await ending_of(timeout(1ms, receive));
    expect(end.code == std::errc::timed_out && !went_on);
  });
}

/// Its `std::system_error` does not begin at its own address.
struct tagged_error : std::nested_exception, std::system_error {
  tagged_error() : std::system_error(std::make_error_code(std::errc::bad_message)) {}
};

TEST_CASE("propagate ends a coroutine with a new error, whose code as_result returns") {
  on_each_size([]() -> task<> {
    int unwound = 0;
    int caught = 0;
    const auto end_with = [](auto error) -> task<int> {
      co_await propagate(error);
      co_return 1;
    };
    const auto through = [&](auto error) { return propagate_through(3, end_with(error), unwound, caught); };
    expect_eq(co_await through(std::error_code()), 3);
    expect_eq(co_await through(std::exception_ptr()), 3);

    const result<int> of_code = co_await as_result(through(std::make_error_code(std::errc::io_error)));
    expect(of_code.error() == std::errc::io_error && !lowlevel::is_unwinding());
    const result<int> of_derived = co_await as_result(timeout(1h, through(tagged_error())));
    expect(of_derived.error() == std::errc::bad_message && !lowlevel::is_unwinding());
    const ending other = co_await ending_of(as_result(through(std::runtime_error("no code"))));
    expect_eq(other.what, std::string("no code"));
    expect(unwound == 9 && caught == 0);
  });
}

/// Each level is a child of the last, and looks at its name on the way down and on the way up.
task<> descend_named(int levels, std::function<task<>()> at_bottom, const std::string& expected) {
  expect_eq(this_task::name(), expected);
  if (levels == 0) {
    co_await at_bottom();
  } else {
    co_await scope([&](task_group& group) { group.spawn(descend_named(levels - 1, at_bottom, expected)); });
  }
  expect_eq(this_task::name(), expected);
}

TEST_CASE("a deep tree of tasks sees a name that an ancestor is given later") {
  on_each_size([]() -> task<> {
    this_task::set_name("root");
    std::string expected = "root";
    event reached;
    event renamed;
    const auto wait = [&]() -> task<> {
      reached.set();
      co_await renamed.wait();
    };
    const auto middle = [&](task_group& group) -> task<> {
      group.spawn(descend_named(200, wait, expected));
      co_await reached.wait();
      this_task::set_name(expected = "middle");
      renamed.set();
    };
    co_await scope([&](task_group& group) { group.spawn(scope(middle)); });
    expect_eq(this_task::name(), std::string("root"));
  });
}

}  // namespace
}  // namespace plait::test
