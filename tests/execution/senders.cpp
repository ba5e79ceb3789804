// One file, because stdexec is slow to compile.
#include <plait/execution.hpp>
#include <plait/sync.hpp>

#include <latch>

#include "runtime/common.hpp"
#include "support/runner.hpp"

using namespace plait;
using namespace plait::test;
using namespace std::chrono_literals;

namespace {

namespace ex = stdexec;

static_assert(ex::scheduler<runtime_scheduler>);

/// Another library's scheduler, and its thread.
struct foreign_loop {
  ~foreign_loop() { loop.finish(); }

  ex::run_loop loop;
  std::jthread thread{[this] { loop.run(); }};
};

task<int> slow_double(int number) {
  co_await sleep(1ms);
  if (number < 0) throw std::range_error("negative");
  co_return 2 * number;
}

task<int> wait_for_ever(flag& unwound) {
  co_await finally(sleep(1h), [&] { unwound = true; });
  co_return 0;
}

ex::task<int> standard_task(int number) { co_return 1 + co_await as_sender(slow_double(number)); }

}  // namespace

TEST_CASE("a scheduler runs senders as tasks of its runtime") {
  on_each_size([](runtime& rt) {
    runtime other({.procs = 1});
    const runtime_scheduler here = plait::get_scheduler(rt);
    CHECK(here == plait::get_scheduler(rt));
    CHECK(here != plait::get_scheduler(other));
    const auto where = ex::then([] { return plait::get_scheduler(); });
    const auto [first, second] = *ex::sync_wait(
        ex::when_all(ex::schedule(here) | where, ex::schedule(here) | ex::continues_on(get_scheduler(other)) | where));
    CHECK(first == here);
    CHECK(second == plait::get_scheduler(other));
  });
}

TEST_CASE("as_sender sends the result or the exception, on the runtime that it is given or finds") {
  on_each_size([](runtime& rt) {
    const runtime_scheduler here = plait::get_scheduler(rt);
    CHECK(std::get<0>(*ex::sync_wait(as_sender(rt, slow_double(1)))) == 2);
    CHECK(std::get<0>(*ex::sync_wait(ex::starts_on(here, as_sender(slow_double(2))))) == 4);
    CHECK(rt.block_on([] { return std::get<0>(*ex::sync_wait(as_sender(slow_double(3)))); }) == 6);
    CHECK(ex::sync_wait(as_sender(rt, sleep(1ms))).has_value());
    CHECK_THROWS_WITH(ex::sync_wait(as_sender(rt, slow_double(-1))), "negative");
    CHECK_THROWS_WITH(ex::sync_wait(as_sender(slow_double(1))), Catch::Contains("outside a runtime"));
  });
}

TEST_CASE("a task awaits a sender's values or its failure, and stays on its runtime") {
  on_each_size([]() -> task<> {
    foreign_loop other;
    const std::thread::id there =
        co_await (ex::schedule(other.loop.get_scheduler()) | ex::then([] { return std::this_thread::get_id(); }));
    expect(there == other.thread.get_id() && there != std::this_thread::get_id());
    const auto [number, text] = co_await ex::just(1, std::string("one"));
    expect_eq(std::to_string(number) + text, "1one");
    expect_eq(*co_await ex::just(std::make_unique<int>(2)), 2);
    expect_eq(co_await standard_task(3), 7);
    expect_eq((co_await ending_of(ex::just_error(std::range_error("sent")))).what, "sent");
    const std::error_code code = std::make_error_code(std::errc::io_error);
    expect((co_await ending_of(ex::just_error(code))).code == code);
    expect((co_await ending_of(ex::just_stopped())).code == std::errc::operation_canceled);
  });
}

TEST_CASE("cancellation passes from a task through a sender to a task, whenever it comes") {
  on_each_size([]() -> task<> {
    for (int round = 0; round < 100; ++round) {
      flag unwound{false};
      event started;
      auto waiting = spawn([&]() -> task<ending> {
        co_return co_await ending_of(
            ex::when_all(as_sender([&] { started.set(); }), as_sender(wait_for_ever(unwound))));
      });
      co_await started.wait();
      for (int i = 0; i < round % 5; ++i) co_await yield();
      waiting.cancel();
      expect((co_await waiting).cancelled);
      expect(unwound);
    }
    flag unwound{false};
    expect((co_await ending_of(timeout(1ms, as_sender(wait_for_ever(unwound))))).code == std::errc::timed_out);
  });
}

TEST_CASE("a sibling's failure stops a task that is a sender, and a stop before the start skips scheduled work") {
  on_each_size([](runtime& rt) {
    flag unwound{false};
    CHECK_THROWS_WITH(
        ex::sync_wait(ex::when_all(as_sender(rt, wait_for_ever(unwound)), as_sender(rt, slow_double(-1)))), "negative");
    CHECK(unwound);

    ex::inplace_stop_source stopping;
    stopping.request_stop();
    CHECK(!ex::sync_wait(
        ex::write_env(ex::schedule(plait::get_scheduler(rt)), ex::prop(ex::get_stop_token, stopping.get_token()))));
  });
}

TEST_CASE("bulk visits each index once and passes its values on: in parallel, or in order if its policy says so") {
  on_runtime({.procs = 2}, [](runtime& rt) {
    const runtime_scheduler here = plait::get_scheduler(rt);
    constexpr int size = 1001;
    std::latch together(2);
    int next = 0;
    const auto meet = [&](int index, std::vector<int>& visits) {
      if (index == 0 || index == size - 1) together.arrive_and_wait();
      ++visits[index];
    };
    const auto count = [](int index, std::vector<int>& visits) { ++visits[index]; };
    const auto in_order = [&](int index, std::vector<int>&) { expect_eq(index, next++); };
    const auto [visits] =
        *ex::sync_wait(ex::starts_on(here, ex::just(std::vector<int>(size))) | ex::bulk(ex::par, size, meet) |
                       ex::bulk_unchunked(ex::par, size, count) | ex::bulk(ex::seq, size, in_order));
    CHECK(visits == std::vector<int>(size, 2));
    CHECK(next == size);

    const auto failing = [&](int shape) {
      return ex::sync_wait(ex::schedule(here) | ex::bulk(ex::par, shape, [](int) { throw std::range_error("body"); }));
    };
    CHECK(failing(0).has_value());
    CHECK_THROWS_WITH(failing(1), "body");
  });
}
