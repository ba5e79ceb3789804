// Timers, time-outs, cancellation and signalling between tasks.
#include <plait/sync.hpp>

#include "primitives/harness.hpp"
// After Asio itself.
#include <asio/experimental/awaitable_operators.hpp>

namespace benchmarks {
namespace on_plait {
namespace {

plait::task<> brief_work() { co_await plait::yield(); }

plait::task<> endless_work() { co_await plait::sleep(1h); }

plait::task<> short_sleep(long times) {
  for (long i = 0; i < times; ++i) co_await plait::sleep(50us);
}

plait::task<> tick(long times) {
  plait::ticker every(100us);
  for (long i = 0; i < times; ++i) co_await every.tick();
}

plait::task<> timeout_unused(long times) {
  for (long i = 0; i < times; ++i) co_await plait::timeout(30s, brief_work());
}

plait::task<> timeout_fires(long times) {
  for (long i = 0; i < times; ++i) {
    const auto outcome = co_await plait::as_result(plait::timeout(1us, plait::sleep(1h)));
    check(!outcome);
  }
}

plait::task<> cancel(long times) {
  for (long i = 0; i < times; ++i) {
    auto sleeper = plait::spawn(endless_work());
    co_await plait::yield();
    sleeper.cancel();
    const auto outcome = co_await plait::as_result(sleeper);
    check(!outcome);
  }
}

plait::task<> event(long times) {
  for (long i = 0; i < times; ++i) {
    plait::event ready;
    auto setter = plait::spawn([&ready] { ready.set(); });
    co_await ready.wait();
    co_await setter;
  }
}

plait::task<> count_down(plait::wait_group& group) {
  group.done();
  co_return;
}

plait::task<> wait_group_of_ten(long times) {
  plait::wait_group group;
  for (long i = 0; i < times; ++i) {
    group.add(10);
    for (int child = 0; child < 10; ++child) plait::spawn(count_down(group));
    co_await group.wait();
  }
}

}  // namespace
}  // namespace on_plait

namespace with_asio {
namespace {

using asio::experimental::awaitable_operators::operator||;

task<> brief_work(executor where) { co_await asio::post(where, awaited); }

task<> expire(executor where, steady_clock::duration span) { co_await timer(where, span).async_wait(awaited_as_tuple); }

task<> short_sleep(executor where, long times) {
  for (long i = 0; i < times; ++i) co_await timer(where, 50us).async_wait(awaited);
}

task<> tick(executor where, long times) {
  timer every(where, steady_clock::now());
  for (long i = 0; i < times; ++i) {
    every.expires_at(every.expiry() + 100us);
    co_await every.async_wait(awaited);
  }
}

task<> timeout_unused(executor where, long times) {
  for (long i = 0; i < times; ++i) co_await (brief_work(where) || expire(where, 30s));
}

task<> timeout_fires(executor where, long times) {
  for (long i = 0; i < times; ++i) {
    const auto outcome = co_await (expire(where, 1h) || expire(where, 1us));
    check(outcome.index() == 1);
  }
}

task<> endless_work(executor where) { co_await timer(where, 1h).async_wait(awaited); }

task<> cancel(executor where, long times) {
  channel ended(where, 1);
  for (long i = 0; i < times; ++i) {
    asio::cancellation_signal stop;
    const auto report = [&](const std::exception_ptr& error) { ended.try_send(std::error_code{}, error ? 1 : 0); };
    asio::co_spawn(where, endless_work(where), asio::bind_cancellation_slot(stop.slot(), report));
    co_await asio::post(where, awaited);
    stop.emit(asio::cancellation_type::terminal);
    check(co_await ended.async_receive(awaited) == 1);
  }
}

// Asio has no event or wait group. A timer that is cancelled is its usual stand-in.
task<> event(executor where, long times) {
  for (long i = 0; i < times; ++i) {
    timer ready(where, steady_clock::time_point::max());
    asio::post(where, [&ready] { ready.cancel(); });
    co_await ready.async_wait(awaited_as_tuple);
  }
}

task<> count_down(int& left, timer& done) {
  if (--left == 0) done.cancel();
  co_return;
}

task<> wait_group_of_ten(executor where, long times) {
  timer done(where, steady_clock::time_point::max());
  for (long i = 0; i < times; ++i) {
    int left = 10;
    for (int child = 0; child < 10; ++child) asio::co_spawn(where, count_down(left, done), asio::detached);
    if (left > 0) co_await done.async_wait(awaited_as_tuple);
  }
}

}  // namespace
}  // namespace with_asio

namespace {
const comparison sleep_pair("sleep_50us", on_plait::short_sleep, with_asio::short_sleep);
const comparison tick_pair("tick_100us", on_plait::tick, with_asio::tick);
const comparison timeout_unused_pair("timeout_unused", on_plait::timeout_unused, with_asio::timeout_unused);
const comparison timeout_fires_pair("timeout_fires", on_plait::timeout_fires, with_asio::timeout_fires);
const comparison cancel_pair("cancel", on_plait::cancel, with_asio::cancel);
const comparison event_pair("event", on_plait::event, with_asio::event);
const comparison wait_group_pair("wait_group_of_ten", on_plait::wait_group_of_ten, with_asio::wait_group_of_ten);
}  // namespace
}  // namespace benchmarks
