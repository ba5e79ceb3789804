// Channels, select, locks and sequences.
#include <plait/sync.hpp>

#include "primitives/harness.hpp"
// After Asio itself.
#include <asio/experimental/awaitable_operators.hpp>

namespace benchmarks {
namespace on_plait {
namespace {

plait::task<> buffered(long times) {
  const plait::channel<long> ch(1);
  for (long i = 0; i < times; ++i) {
    co_await ch.send(i);
    check(co_await ch.recv() == i);
  }
}

plait::task<> one_shot(long times) {
  for (long i = 0; i < times; ++i) {
    const plait::channel<long> ch(1);
    co_await ch.send(i);
    check(co_await ch.recv() == i);
  }
}

plait::task<> produce(plait::channel<long> out, long times) {
  for (long i = 0; i < times; ++i) co_await out.send(i);
}

plait::task<> rendezvous(long times) {
  const plait::channel<long> ch;
  plait::spawn(produce(ch, times));
  for (long i = 0; i < times; ++i) check(co_await ch.recv() == i);
}

plait::task<> select_of_two(long times) {
  const plait::channel<long> busy;
  const plait::channel<long> silent;
  plait::spawn(produce(busy, times));
  for (long i = 0; i < times; ++i) check((co_await plait::select(busy.recv(), silent.recv())).index() == 0);
}

plait::task<> one_turn() { co_await plait::yield(); }

plait::task<> race_of_two(long times) {
  const plait::channel<long> silent;
  for (long i = 0; i < times; ++i) check((co_await plait::race(one_turn(), silent.recv())).index() == 0);
}

plait::task<> lock(long times) {
  plait::mutex wanted;
  for (long i = 0; i < times; ++i) check((co_await wanted.lock()).owns_lock());
}

plait::task<> permit(long times) {
  plait::semaphore permits(8);
  for (long i = 0; i < times; ++i) check((co_await permits.acquire()).count() == 1);
}

plait::generator<long> naturals() {
  for (long i = 0;; ++i) co_yield i;
}

plait::task<> sequence(long times) {
  auto values = naturals();
  for (long i = 0; i < times; ++i) check(co_await values.next() == i);
}

}  // namespace
}  // namespace on_plait

namespace with_asio {
namespace {

using asio::experimental::awaitable_operators::operator||;

// The same as a task, which is what operator|| takes.
constexpr asio::use_awaitable_t<executor> as_task;

task<> buffered(executor where, long times) {
  channel ch(where, 1);
  for (long i = 0; i < times; ++i) {
    check(ch.try_send(std::error_code{}, i));
    check(co_await ch.async_receive(awaited) == i);
  }
}

task<> one_shot(executor where, long times) {
  for (long i = 0; i < times; ++i) {
    channel ch(where, 1);
    check(ch.try_send(std::error_code{}, i));
    check(co_await ch.async_receive(awaited) == i);
  }
}

task<> produce(channel& out, long times) {
  for (long i = 0; i < times; ++i) co_await out.async_send(std::error_code{}, i, awaited);
}

task<> rendezvous(executor where, long times) {
  channel ch(where);
  asio::co_spawn(where, produce(ch, times), asio::detached);
  for (long i = 0; i < times; ++i) check(co_await ch.async_receive(awaited) == i);
}

task<> select_of_two(executor where, long times) {
  channel busy(where);
  channel silent(where);
  asio::co_spawn(where, produce(busy, times), asio::detached);
  for (long i = 0; i < times; ++i)
    check((co_await (busy.async_receive(as_task) || silent.async_receive(as_task))).index() == 0);
}

task<> race_of_two(executor where, long times) {
  channel silent(where);
  for (long i = 0; i < times; ++i)
    check((co_await (asio::post(where, as_task) || silent.async_receive(as_task))).index() == 0);
}

// Asio has no mutex or semaphore. The usual stand-in is a channel, whose buffer holds the permits taken.
template <std::size_t Permits>
task<> permit(executor where, long times) {
  channel taken(where, Permits);
  for (long i = 0; i < times; ++i) {
    if (!taken.try_send(std::error_code{}, 0)) co_await taken.async_send(std::error_code{}, 0, awaited);
    check(taken.try_receive([](auto&&...) {}));
  }
}

}  // namespace
}  // namespace with_asio

namespace {
const comparison buffered_pair("channel_buffered", on_plait::buffered, with_asio::buffered);
const comparison one_shot_pair("channel_one_shot", on_plait::one_shot, with_asio::one_shot);
const comparison rendezvous_pair("channel_rendezvous", on_plait::rendezvous, with_asio::rendezvous);
const comparison select_pair("select_of_two", on_plait::select_of_two, with_asio::select_of_two);
const comparison race_pair("race_of_two", on_plait::race_of_two, with_asio::race_of_two);
const comparison mutex_pair("mutex", on_plait::lock, with_asio::permit<1>);
const comparison semaphore_pair("semaphore", on_plait::permit, with_asio::permit<8>);
// A producer behind a rendezvous is how an awaitable gives a sequence.
const comparison generator_pair("generator", on_plait::sequence, with_asio::rendezvous);
}  // namespace
}  // namespace benchmarks
