// A join handle that is given away as an rvalue has its task cancelled and joined; a named one is only waited for.
#include <span>

#include "runtime/common.hpp"

namespace plait::test {
namespace {

/// Takes a while to unwind, so that a combinator which did not wait for it would be seen.
task<> slow_to_unwind(counter& unwound) {
  const tally_on_exit tally(unwound);
  co_await finally(sleep_for_ever(), [] { return sleep(200us); });
}

std::vector<join_handle<>> one_that_ends_among(int others, counter& unwound) {
  std::vector<join_handle<>> handles;
  handles.reserve(static_cast<std::size_t>(others) + 1);
  for (int i = 0; i < others; ++i) handles.push_back(spawn(slow_to_unwind(unwound)));
  handles.push_back(spawn([] {}));
  return handles;
}

TEST_CASE("a time-out or a stop ends the task of a handle that it was given") {
  on_each_size([]() -> task<> {
    counter unwound = 0;
    const auto start = [&] { return spawn(slow_to_unwind(unwound)); };
    expect((co_await ending_of(timeout(100us, start()))).code == std::errc::timed_out);
    expect_eq(unwound.load(), 1);
    expect((co_await ending_of(timeout(100us, start))).code == std::errc::timed_out);
    expect_eq(unwound.load(), 2);
    expect((co_await ending_of(timeout(0s, as_result(start())))).code == std::errc::timed_out);
    expect_eq(unwound.load(), 3);
    std::stop_source stop;  // NOLINT(misc-const-correctness): libc++'s request_stop is not const
    stop.request_stop();
    expect((co_await ending_of(cancel_on(stop.get_token(), start()))).code == std::errc::operation_canceled);
    expect_eq(unwound.load(), 4);
  });
}

TEST_CASE("race and select end the losers among the handles that they were given") {
  on_each_size([]() -> task<> {
    counter unwound = 0;
    expect_eq((co_await race(spawn(slow_to_unwind(unwound)), spawn(give(1)))).index(), 1);
    expect_eq(unwound.load(), 1);
    expect_eq((co_await race(one_that_ends_among(2, unwound))).index, 2);
    expect_eq(unwound.load(), 3);
    expect_eq((co_await select(one_that_ends_among(2, unwound))).index, 2);
    expect_eq(unwound.load(), 5);
  });
}

TEST_CASE("a failure in when_all or a scope ends the tasks of the handles that it was given") {
  on_each_size([]() -> task<> {
    counter unwound = 0;
    expect_eq((co_await ending_of(when_all(throw_text("bad"), spawn(slow_to_unwind(unwound))))).what, "bad");
    expect_eq(unwound.load(), 1);
    auto handles = one_that_ends_among(2, unwound);
    handles.push_back(spawn(throw_text("bad")));
    expect_eq((co_await ending_of(when_all(std::move(handles)))).what, "bad");
    expect_eq(unwound.load(), 3);
    co_await scope([&](task_group& group) {
      group.spawn(spawn(slow_to_unwind(unwound)));
      group.cancel();
    });
    expect_eq(unwound.load(), 4);
  });
}

TEST_CASE("a given handle whose task finishes despite its time-out has its result or its error passed on") {
  on_each_size([]() -> task<> {
    const auto stubborn = [](bool fails) -> task<int> {
      co_await become_cancelled();
      if (fails) throw std::runtime_error("late");
      co_return 7;
    };
    expect_eq(co_await timeout(100us, spawn(stubborn, false)), 7);
    expect_eq((co_await ending_of(timeout(100us, spawn(stubborn, true)))).what, "late");
  });
}

TEST_CASE("a combinator that is dropped unawaited cancels the handle that it was given") {
  on_each_size([](runtime& rt) {
    counter unwound = 0;
    static_cast<void>(when_all(rt.spawn(wait_until_cancelled(unwound))));
    rt.wait_idle();
    CHECK(unwound == 1);
  });
}

TEST_CASE("named handles, and views of them, are left running") {
  on_each_size([]() -> task<> {
    event go;
    std::vector<join_handle<>> handles;
    handles.push_back(spawn(go.wait()));
    expect((co_await ending_of(timeout(100us, handles[0]))).code == std::errc::timed_out);
    expect((co_await ending_of(timeout(100us, race(std::span(handles))))).code == std::errc::timed_out);
    expect((co_await ending_of(timeout(100us, when_all(std::span(handles))))).code == std::errc::timed_out);
    go.set();
    expect((co_await ending_of(handles[0])).returned);
  });
}

}  // namespace
}  // namespace plait::test
