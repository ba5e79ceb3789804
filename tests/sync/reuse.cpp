// An operation that is used a second time has a fresh result, or throws.
#include "sync/helpers.hpp"

namespace plait::test {
namespace {

template <class Op>
task<> expect_used_up(Op& op, call_site site = call_site::current()) {
  const ending how = co_await ending_of(op);
  expect(how.misuse, site);
}

generator<int> count_through(int last) {
  for (int i = 1; i <= last; ++i) co_yield i;
}

TEST_CASE("a named receive takes a new value each time, however it is used") {
  in_order([]() -> task<> {
    const channel<int> ch(4);
    for (int i = 1; i <= 4; ++i) co_await ch.send(i);
    auto next = ch.recv();
    expect(co_await next == 1);
    expect(std::get<0>(co_await select(next, otherwise)) == 2);
    expect(lowlevel::wait_blocking(next) == 3);
    expect(co_await next == 4);
    expect_eq((co_await select(next, otherwise)).index(), 1);
    ch.close();
    expect(!co_await next);
  });
}

TEST_CASE("a named receive that has a value behind it does not repeat it when cancelled") {
  in_order([]() -> task<> {
    const channel<int> ch(1);
    co_await ch.send(1);
    auto next = ch.recv();
    co_await next;
    co_await expect_refused(spawn([&]() -> task<> { co_await next; }));
  });
}

TEST_CASE("named waits for locks, events, subscriptions and generators start afresh") {
  in_order([]() -> task<> {
    mutex lock;
    auto locking = lock.lock();
    for (int i = 0; i < 2; ++i) {
      const mutex::guard held = co_await locking;
      expect(!lock.try_lock());
    }

    semaphore permits(2);
    auto acquiring = permits.acquire();
    const auto one = co_await acquiring;
    const auto two = co_await acquiring;
    expect_eq(permits.available(), 0);

    event ready;
    ready.set();
    auto waiting = ready.wait();
    co_await waiting;
    ready.reset();
    expect_eq((co_await select(waiting, otherwise)).index(), 1);

    const broadcast<int> news(2);
    auto reader = news.subscribe();
    auto reading = reader.recv();
    for (int i = 0; i < 2; ++i) {
      news.send(i);
      expect(co_await reading == i);
    }

    auto numbers = count_through(1);
    auto next = numbers.next();
    expect(co_await next == 1);
    expect(!co_await next);
  });
}

TEST_CASE("a named send of a plain value sends it again") {
  in_order([]() -> task<> {
    const channel<int> ch(2);
    auto sending = ch.send(3);
    co_await sending;
    co_await sending;
    expect(ch.try_recv() == 3 && ch.try_recv() == 3);
  });
}

TEST_CASE("an operation that cannot start afresh throws when it is used again") {
  in_order([]() -> task<> {
    const channel<std::string> ch(8);
    auto sending = ch.send("text");
    co_await sending;
    co_await expect_used_up(sending);
    expect(ending_of_call([&] { lowlevel::wait_blocking(sending); }).misuse);
    expect(ending_of_call([&] { return timeout(1h, sending); }).misuse);
    expect(ending_of_call([&] { return spawn(sending); }).misuse);
    expect_eq(ch.size(), 1);

    auto choosing = select(ch.recv(), otherwise);
    co_await choosing;
    co_await expect_used_up(choosing);

    auto timed = timeout(1h, ch.send("more"));
    co_await timed;
    co_await expect_used_up(timed);

    auto racing = race(ch.recv(), settle());
    co_await racing;
    co_await expect_used_up(racing);

    auto call = blocking([] { return 1; });
    co_await call;
    co_await expect_used_up(call);

    ticker every(1us);
    auto tick = every.tick();
    co_await tick;
    co_await expect_used_up(tick);
  });
}

TEST_CASE("two stored waits cannot both take one result") {
  in_order([]() -> task<> {
    auto job = spawn([] { return std::string("once"); });
    auto first_join = timeout(1h, job);
    auto second_join = timeout(1h, job);
    expect_eq(co_await first_join, "once");
    co_await expect_used_up(second_join);

    future<std::string> answer;
    {
      const promise<std::string> promised;
      answer = promised.get_future();
      promised.set_value("once");
    }
    auto first_wait = timeout(1h, answer);
    auto second_wait = timeout(1h, answer);
    expect_eq(co_await first_wait, "once");
    co_await expect_used_up(second_wait);
  });
}

}  // namespace
}  // namespace plait::test
