#include "peers/asio/wide.hpp"

#include <future>

#include "support/loops.hpp"

namespace benchmarks::with_asio {
namespace {

task<> keep_buffer(executor where, long index) {
  std::array<char, large_frame_size> buffer{};
  buffer[index % large_frame_size] = 1;
  co_await asio::post(where, awaited);
  check(buffer[index % large_frame_size] == 1 && buffer[(index + 1) % large_frame_size] == 0);
}

task<long> descend(long levels, long yields) {
  if (levels > 0) co_return 1 + co_await descend(levels - 1, yields);
  const executor where = co_await asio::this_coro::executor;
  for (long i = 0; i < yields; ++i) co_await asio::post(where, awaited);
  co_return 0;
}

task<long> same(long value) { co_return value; }

task<> throw_from(long levels) {
  if (levels == 1) throw std::runtime_error("expected");
  co_await throw_from(levels - 1);
}

task<std::error_code> fail_from(long levels) {
  if (levels == 1) co_return std::make_error_code(std::errc::io_error);
  co_return co_await fail_from(levels - 1);
}

task<> silence(channel& never) { co_await never.async_receive(awaited); }

/// Asio has no event, and its cancellation signals need a strand. Closing a concurrent channel needs none.
template <bool Unwinds>
task<> time_out(executor where, long index) {
  const auto never = std::make_shared<channel>(where);
  timer limit(where, sleeper_span(index));
  limit.async_wait([never](std::error_code) { never->close(); });
  if constexpr (Unwinds) {
    try {
      co_await silence(*never);
    } catch (const std::system_error&) {
      co_return;
    }
    fail("a wait did not time out");
  } else {
    check(static_cast<bool>(std::get<0>(co_await never->async_receive(awaited_as_tuple))));
  }
}

template <bool Unwinds>
task<double> time_all_out(long n) {
  const executor where = co_await asio::this_coro::executor;
  co_await each(where, n, [&](long i) { return time_out<Unwinds>(where, i); });
  co_return process_cpu_nanoseconds() / static_cast<double>(n);
}

}  // namespace

task<double> large_frames(long n) {
  const executor where = co_await asio::this_coro::executor;
  const auto start = steady_clock::now();
  for (long done = 0; done < n; done += 100) co_await each(where, 100, [&](long i) { return keep_buffer(where, i); });
  co_return nanoseconds_per_item(start, n);
}

task<double> deep_calls(long depth) {
  const long rounds = 1 + calls_in_deep_chains / depth;
  const auto start = steady_clock::now();
  for (long i = 0; i < rounds; ++i) check(co_await descend(depth, 1) == depth);
  co_return nanoseconds_per_item(start, rounds * depth);
}

task<double> deep_waits(long depth) {
  const auto start = steady_clock::now();
  check(co_await descend(depth, yields_in_deep_chain) == depth);
  co_return nanoseconds_per_item(start, yields_in_deep_chain);
}

task<double> scatter(long n) {
  loop_output<even_body> output(n);
  const auto start = steady_clock::now();
  co_await each(co_await asio::this_coro::executor, n, [&](long i) -> task<> {
    output.body()(i);
    co_return;
  });
  output.check_filled();
  co_return nanoseconds_per_item(start, n);
}

task<double> spawn_and_join(long n) {
  const executor where = co_await asio::this_coro::executor;
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) check(co_await asio::co_spawn(where, same(i), awaited) == i);
  co_return nanoseconds_per_item(start, n);
}

task<double> exceptions(long n) {
  const auto start = steady_clock::now();
  for (long caught = 0; caught < n;) {
    try {
      co_await throw_from(3);
    } catch (const std::runtime_error&) {
      ++caught;
    }
  }
  co_return nanoseconds_per_item(start, n);
}

task<double> returned_errors(long n) {
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) check(static_cast<bool>(co_await fail_from(3)));
  co_return nanoseconds_per_item(start, n);
}

// A watchdog timer for each task, which is several times faster than `work || timer`.
task<double> timeouts_unused(long n) {
  const executor where = co_await asio::this_coro::executor;
  const auto start = steady_clock::now();
  co_await each(where, 100, [&](long) -> task<> {
    timer limit(where);
    for (long i = 0; i < n / 100; ++i) {
      limit.expires_after(30s);
      limit.async_wait([](std::error_code error) { check(static_cast<bool>(error)); });
      co_await descend(0, 1);
    }
  });
  co_return nanoseconds_per_item(start, n);
}

task<double> timeouts_fire(long n) { return time_all_out<false>(n); }

task<double> timeouts_unwind(long n) { return time_all_out<true>(n); }

// Each task gets an error code and returns, which spares it an exception.
task<double> cancel_many(long n) {
  const executor where = co_await asio::this_coro::executor;
  std::vector<timer> timers;
  timers.reserve(n);
  for (long i = 0; i < n; ++i) timers.emplace_back(where, 1h);
  std::atomic<long> started = 0;
  steady_clock::time_point start;
  co_await each(where, n + 1, [&](long i) -> task<> {
    if (i < n) {
      ++started;
      check(static_cast<bool>(std::get<0>(co_await timers[i].async_wait(awaited_as_tuple))));
      co_return;
    }
    do co_await timer(where, 20ms).async_wait(awaited);
    while (started < n);
    start = steady_clock::now();
    for (timer& sleeper : timers) {
      while (sleeper.cancel() == 0) co_await asio::post(where, awaited);
    }
  });
  co_return nanoseconds_per_item(start, n);
}

task<double> trickle(long n) {
  const executor where = co_await asio::this_coro::executor;
  const double before = process_cpu_nanoseconds();
  for (long i = 0; i < n; ++i) {
    co_await timer(where, 2ms).async_wait(awaited);
    check(co_await asio::co_spawn(where, same(i), awaited) == i);
  }
  co_return (process_cpu_nanoseconds() - before) / static_cast<double>(n);
}

double start_and_stop(long procs, long n) {
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) {
    asio::thread_pool pool(procs);
    check(asio::post(pool, std::packaged_task<bool()>([] { return true; })).get());
  }
  return microseconds_since(start) / static_cast<double>(n);
}

}  // namespace benchmarks::with_asio
