// Calling, starting and ending tasks.
#include <stdexcept>

#include "primitives/harness.hpp"

namespace benchmarks {
namespace on_plait {
namespace {

[[gnu::noinline]] plait::task<long> identity(long value) { co_return value; }

plait::task<> nothing() { co_return; }

plait::task<> throws() {
  throw std::runtime_error("expected");
  co_return;
}

plait::task<> call(long times) {
  for (long i = 0; i < times; ++i) check(co_await identity(i) == i);
}

plait::task<> spawn_and_join(long times) {
  for (long i = 0; i < times; ++i) check(co_await plait::spawn(identity(i)) == i);
}

plait::task<> yield(long times) {
  for (long i = 0; i < times; ++i) co_await plait::yield();
}

plait::task<> exception(long times) {
  for (long caught = 0; caught < times;) {
    try {
      co_await throws();
    } catch (const std::runtime_error&) {
      ++caught;
    }
  }
}

plait::task<> scope_of_ten(long times) {
  for (long i = 0; i < times; ++i) {
    co_await plait::scope([](plait::task_group& group) -> plait::task<> {
      for (int child = 0; child < 10; ++child) group.spawn(nothing());
      co_return;
    });
  }
}

plait::task<> shield(long times) {
  for (long i = 0; i < times; ++i) check(co_await plait::shield(identity(i)) == i);
}

plait::task<> finally(long times) {
  for (long i = 0; i < times; ++i) check(co_await plait::finally(identity(i), nothing()) == i);
}

}  // namespace
}  // namespace on_plait

namespace with_asio {
namespace {

[[gnu::noinline]] task<long> identity(long value) { co_return value; }

task<> nothing() { co_return; }

task<> throws() {
  throw std::runtime_error("expected");
  co_return;
}

task<> call(executor /*where*/, long times) {
  for (long i = 0; i < times; ++i) check(co_await identity(i) == i);
}

task<> spawn_and_join(executor where, long times) {
  for (long i = 0; i < times; ++i) check(co_await asio::co_spawn(where, identity(i), awaited) == i);
}

task<> yield(executor where, long times) {
  for (long i = 0; i < times; ++i) co_await asio::post(where, awaited);
}

task<> exception(executor /*where*/, long times) {
  for (long caught = 0; caught < times;) {
    try {
      co_await throws();
    } catch (const std::runtime_error&) {
      ++caught;
    }
  }
}

task<> scope_of_ten(executor where, long times) {
  for (long i = 0; i < times; ++i) co_await each(where, 10, [](long) { return nothing(); });
}

task<> shield(executor /*where*/, long times) {
  for (long i = 0; i < times; ++i) {
    co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
    check(co_await identity(i) == i);
    co_await asio::this_coro::reset_cancellation_state();
  }
}

task<> finally(executor /*where*/, long times) {
  for (long i = 0; i < times; ++i) {
    std::exception_ptr error;
    try {
      check(co_await identity(i) == i);
    } catch (...) {
      error = std::current_exception();
    }
    co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
    co_await nothing();
    co_await asio::this_coro::reset_cancellation_state();
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace
}  // namespace with_asio

namespace {
const comparison call_pair("call", on_plait::call, with_asio::call);
const comparison spawn_pair("spawn_and_join", on_plait::spawn_and_join, with_asio::spawn_and_join);
const comparison yield_pair("yield", on_plait::yield, with_asio::yield);
const comparison exception_pair("exception", on_plait::exception, with_asio::exception);
const comparison scope_pair("scope_of_ten", on_plait::scope_of_ten, with_asio::scope_of_ten);
const comparison shield_pair("shield", on_plait::shield, with_asio::shield);
const comparison finally_pair("finally", on_plait::finally, with_asio::finally);
}  // namespace
}  // namespace benchmarks
