// The locks and signals besides channel and mutex.
#include <plait/sync.hpp>

#include "workloads/workload.hpp"

namespace benchmarks {
namespace {

plait::task<double> permits(long n) {
  plait::semaphore places(8);
  co_return co_await rounds_in_100_tasks(n, [&](long rounds) -> plait::task<> {
    for (long i = 0; i < rounds; ++i) {
      const plait::semaphore::permit held = co_await places.acquire();
      co_await plait::yield();
    }
  });
}

plait::task<double> mostly_read(long n) {
  plait::shared_mutex lock;
  long writes = 0;
  co_return co_await rounds_in_100_tasks(n, [&](long rounds) -> plait::task<> {
    for (long i = 0; i < rounds; ++i) {
      if (i % 100 == 0) {
        const auto held = co_await lock.lock();
        ++writes;
      } else {
        const auto held = co_await lock.lock_shared();
        check(writes > i / 100);
      }
    }
  });
}

plait::task<double> meetings(long n) {
  plait::barrier all(100);
  co_return co_await rounds_in_100_tasks(n, [&](long rounds) -> plait::task<> {
    for (long i = 0; i < rounds; ++i) co_await all.arrive_and_wait();
  });
}

plait::task<double> take_turns(long n) {
  plait::mutex lock;
  plait::condition_variable changed;
  long turn = 0;
  const auto start = steady_clock::now();
  co_await each(2, [&](long side) -> plait::task<> {
    for (long mine = side; mine < n; mine += 2) {
      plait::mutex::guard held = co_await lock.lock();
      while (turn != mine) co_await changed.wait(held);
      ++turn;
      changed.notify_one();
    }
  });
  co_return nanoseconds_per_item(start, n);
}

plait::task<double> promises(long n) {
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) {
    plait::promise<long> promised;
    plait::future<long> answer = promised.get_future();
    plait::spawn([promised = std::move(promised), i] { promised.set_value(i); });
    check(co_await answer == i);
  }
  co_return nanoseconds_per_item(start, n);
}

plait::task<double> initialised_once(long n) {
  plait::once first;
  long runs = 0;
  co_return co_await rounds_in_100_tasks(n, [&](long rounds) -> plait::task<> {
    for (long i = 0; i < rounds; ++i) co_await first.call([&] { check(++runs == 1); });
  });
}

plait::task<> read_bursts(plait::subscription<long> in, long burst, plait::channel<long> acknowledgements) {
  for (long expected = 0;;) {
    for (long i = 0; i < burst; ++i) check(co_await in.recv() == expected++);
    co_await acknowledgements.send(0);
  }
}

/// `publish` sends `burst` values, and then all 16 subscribers say that they have read them.
plait::task<double> deliveries(long n, long burst, plait::subscription<long> in, auto publish) {
  const plait::channel<long> acknowledgements(16);
  for (int i = 0; i < 16; ++i) plait::spawn(read_bursts(in, burst, acknowledgements));
  const auto start = steady_clock::now();
  long sent = 0;
  while (sent * 16 < n) {
    for (long i = 0; i < burst; ++i) publish(sent++);
    for (int i = 0; i < 16; ++i) co_await acknowledgements.recv();
  }
  co_return nanoseconds_per_item(start, sent * 16);
}

plait::task<double> broadcasts(long n) {
  const plait::broadcast<long> news(256);
  return deliveries(n, 256, news.subscribe(), [news](long value) { news.send(value); });
}

plait::task<double> watched(long n) {
  const plait::watch<long> latest(-1);
  auto in = latest.subscribe();
  check(in.try_recv().has_value());
  return deliveries(n, 1, in, [latest](long value) { latest.set(value); });
}

const workload semaphore_workload("semaphore", 1'000'000, "ns/permit", permits);
const workload shared_mutex_workload("shared-mutex", 4'000'000, "ns/lock", mostly_read);
const workload barrier_workload("barrier", 1'000'000, "ns/arrival", meetings);
const workload condition_workload("condition", 1'000'000, "ns/turn", take_turns);
const workload once_workload("once", 20'000'000, "ns/call", initialised_once);
const workload promise_workload("promise", 500'000, "ns/value", promises);
const workload broadcast_workload("broadcast", 4'000'000, "ns/delivery", broadcasts);
const workload watch_workload("watch", 1'000'000, "ns/delivery", watched);

}  // namespace
}  // namespace benchmarks
