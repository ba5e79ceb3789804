#include <plait/runtime/std_future.hpp>
#include <plait/sync.hpp>

#include <stdexcept>
#include <thread>

#include "support/log_capture.hpp"
#include "support/runner.hpp"

using namespace plait;
using namespace plait::test;
using namespace std::chrono_literals;

TEST_CASE("of the threads that set a promise, one wins and its value arrives") {
  on_each_size([]() -> task<> {
    for (int round = 0; round < 100; ++round) {
      const promise<std::unique_ptr<int>> promised;
      std::atomic<int> winners = 0;
      const auto set = [&winners, promised](int id) {
        if (promised.set_value(std::make_unique<int>(id))) winners += id;
      };
      int got = 0;
      {
        const std::jthread one(set, 1);
        const std::jthread two(set, 2);
        got = *co_await promised.get_future();
      }
      expect_eq(winners.load(), got);
    }
  });
}

TEST_CASE("a future survives a time-out, and gives its value once") {
  on_each_size([]() -> task<> {
    const promise<std::string> promised;
    future<std::string> answer = promised.get_future();
    expect((co_await ending_of(timeout(1ms, answer))).code == std::errc::timed_out);
    expect(!answer.ready());
    promised.set_value("late");
    expect_eq(std::get<1>(co_await select(sleep(1h), answer)), "late");
    expect((co_await ending_of(answer)).misuse);
    expect(ending_of_call([&] { return promised.get_future(); }).misuse);
  });
}

TEST_CASE("a promise carries failures, and says so if it is dropped unset") {
  on_each_size([]() -> task<> {
    const promise<> thrown;
    expect(ending_of_call([&] { return thrown.set_exception(nullptr); }).misuse);
    thrown.set_exception(std::make_exception_ptr(std::runtime_error("no")));
    expect_eq((co_await ending_of(thrown.get_future())).what, "no");

    const promise<int> refused;
    expect(ending_of_call([&] { return refused.set_error({}); }).misuse);
    refused.set_error(std::make_error_code(std::errc::connection_refused));
    expect((co_await as_result(refused.get_future())).error() == std::errc::connection_refused);

    promise<int> dropped;
    future<int> orphan = dropped.get_future();
    spawn([last = std::move(dropped)] {});
    expect((co_await ending_of(orphan)).code == std::future_errc::broken_promise);
  });
}

TEST_CASE("a promise needs no runtime, and logs an exception that nobody received") {
  const promise<> done;
  future<> finished = done.get_future();
  const std::jthread setter([done] { done.set_value(); });
  finished.get();

  const log_capture log;
  promise<>().set_exception(std::make_exception_ptr(std::runtime_error("unheard")));
  CHECK(log.count("unheard") == 1);
}

TEST_CASE("a job or a task gives a std::future") {
  on_each_size([](runtime& rt) {
    const auto twice = [](int n) -> task<int> {
      co_await yield();
      co_return 2 * n;
    };
    CHECK(spawn_future(rt, [](std::unique_ptr<int> n) { return *n; }, std::make_unique<int>(1)).get() == 1);
    CHECK(spawn_future(rt, twice, 2).get() == 4);
    CHECK(spawn_future(rt, twice(3)).get() == 6);
    spawn_future(rt, sleep(1ms)).get();
    CHECK_THROWS_AS(spawn_future(rt, [] { throw std::range_error("job"); }).get(), std::range_error);
  });
}

TEST_CASE("a std::future tells that shutdown cancelled its task") {
  std::future<void> endless;
  {
    runtime rt({.procs = 1});
    endless = spawn_future(rt, sleep(1h));
  }
  CHECK(ending_of_call([&] { endless.get(); }).code == std::errc::operation_canceled);
}

TEST_CASE("a stop token cancels work, whenever the stop comes") {
  on_each_size([]() -> task<> {
    for (int round = 0; round < 100; ++round) {
      std::stop_source source;
      const std::jthread stopper([&source] { source.request_stop(); });
      if (round % 2 == 0) co_await yield();
      expect((co_await ending_of(cancel_on(source.get_token(), sleep(1h)))).code == std::errc::operation_canceled);
      expect_eq(co_await cancel_on(source.get_token(), [] { return 1; }), 1);
    }
    expect(!this_task::is_cancelled());
    expect((co_await ending_of(timeout(1ms, cancel_on({}, sleep(1h))))).code == std::errc::timed_out);
  });
}

TEST_CASE("an error code that is set on a promise is logged unless its future receives it") {
  const std::error_code refused = std::make_error_code(std::errc::connection_refused);
  on_runtime({}, [&]() -> task<> {
    const log_capture log;
    {
      const promise<int> promised;
      future<int> answer = promised.get_future();
      promised.set_error(refused);
      expect((co_await as_result(answer)).error() == refused);
    }
    expect_eq(log.count("nobody received"), 0);
    promise<int>().set_error(refused);
    expect_eq(log.count("nobody received the error of a promise"), 1);
  });
}
