// What it costs tasks to pass messages and to share a lock.
#include <array>
#include <plait/sync.hpp>

#include "workloads/workload.hpp"

namespace benchmarks {
namespace {

using numbers = plait::channel<long>;

plait::task<> answer(numbers ping, numbers pong) {
  while (const auto value = co_await ping.recv()) co_await pong.send(*value + 1);
}

template <bool Timed>
plait::task<double> pingpong(long n) {
  const numbers ping(1);
  const numbers pong(1);
  plait::spawn(answer(ping, pong));
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) {
    co_await ping.send(i);
    if constexpr (Timed) {
      check(co_await plait::timeout(30s, pong.recv()) == i + 1);
    } else {
      check(co_await pong.recv() == i + 1);
    }
  }
  co_return nanoseconds_per_item(start, n);
}

plait::task<double> pinned_pingpong(long n) { return plait::pinned(pingpong<false>(n)); }

plait::task<> send_ones(numbers out, long count) {
  for (long i = 0; i < count; ++i) co_await out.send(1);
}

template <long Senders, long Receivers, long Capacity>
plait::task<double> through_one_channel(long n) {
  const numbers messages(Capacity);
  const long share = n / Senders / Receivers;
  const auto start = steady_clock::now();
  for (long i = 0; i < Senders; ++i) plait::spawn(send_ones(messages, share * Receivers));
  co_await each(Receivers, [&](long) -> plait::task<> {
    long total = 0;
    for (long i = 0; i < share * Senders; ++i) {
      const auto message = co_await messages.recv();
      total += message.value_or(0);
    }
    check(total == share * Senders);
  });
  co_return nanoseconds_per_item(start, n);
}

plait::task<double> select_of_four(long n) {
  const std::array in{numbers(64), numbers(64), numbers(64), numbers(64)};
  const auto start = steady_clock::now();
  for (const numbers& out : in) plait::spawn(send_ones(out, n / 4));
  long total = 0;
  for (long i = 0; i < n / 4 * 4; ++i) {
    const auto chosen = co_await plait::select(in[0].recv(), in[1].recv(), in[2].recv(), in[3].recv());
    total += std::visit([](const std::optional<long>& value) { return value.value_or(0); }, chosen);
  }
  check(total == n / 4 * 4);
  co_return nanoseconds_per_item(start, n);
}

plait::task<double> locked_counter(long n) {
  plait::mutex lock;
  long count = 0;
  const auto start = steady_clock::now();
  co_await each(100, [&](long) -> plait::task<> {
    for (long i = 0; i < n / 100; ++i) {
      const plait::mutex::guard held = co_await lock.lock();
      ++count;
    }
  });
  check(count == n / 100 * 100);
  co_return nanoseconds_per_item(start, n);
}

plait::task<double> large_messages(long n) {
  const plait::channel<page> pages(64);
  const auto start = steady_clock::now();
  plait::spawn([pages, n]() -> plait::task<> {
    for (page sent{}; sent.back() < n; ++sent.back()) co_await pages.send(sent);
  });
  for (long i = 0; i < n; ++i) check((co_await pages.recv())->back() == i);
  co_return nanoseconds_per_item(start, n);
}

plait::task<double> backlog(long n) {
  const numbers messages(plait::unbounded);
  const auto start = steady_clock::now();
  co_await send_ones(messages, n);
  for (long i = 0; i < n; ++i) check(co_await messages.recv() == 1);
  co_return nanoseconds_per_item(start, n);
}

const workload timed_pingpong_workload("timed-pingpong", 500'000, "ns/round", pingpong<true>);
const workload pinned_workload("pinned", 10'000, "ns/round", pinned_pingpong);
const workload large_messages_workload("large-messages", 300'000, "ns/message", large_messages);
const workload unbounded_workload("unbounded", 4'000'000, "ns/message", backlog);
const workload pingpong_workload("pingpong", 1'000'000, "ns/round", pingpong<false>);
const workload fanin_workload("fanin", 4'000'000, "ns/message", through_one_channel<4, 1, 256>);
const workload many_to_many_workload("many-to-many", 4'000'000, "ns/message", through_one_channel<16, 16, 64>);
const workload rendezvous_workload("rendezvous", 2'000'000, "ns/message", through_one_channel<1, 1, 0>);
const workload select_workload("select", 2'000'000, "ns/message", select_of_four);
const workload mutex_workload("mutex", 4'000'000, "ns/lock", locked_counter);

}  // namespace
}  // namespace benchmarks
