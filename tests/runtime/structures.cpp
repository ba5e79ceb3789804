// The scheduler's structures by themselves: the queues with 4 slots, and the wheel on a made-up clock.
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <array>
#include <deque>
#include <memory>
#include <vector>

#include "common.hpp"
#include "runtime/src/config/tuning.hpp"
#include "runtime/src/memory/block_pool.hpp"
#include "runtime/src/processor/monitor_alarm.hpp"
#include "runtime/src/queue/fork_deque.hpp"
#include "runtime/src/queue/ring_buffer.hpp"
#include "runtime/src/reactor/reactor.hpp"
#include "runtime/src/reactor/timer_wheel.hpp"

namespace plait::test {
namespace {

using small_ring = detail::ring_buffer<int*, 4>;
using small_deque = detail::fork_deque<int*, 4>;

/// The owner pushes and pops while two threads call `steal`. Whoever gets an item increments it, with no atomic.
template <class Queue>
void expect_each_item_taken_once(void (*steal)(Queue&)) {
  Queue queue;
  std::vector<int> items(scaled(1'000'000));
  const auto pop = [&] {
    if (int* item = queue.pop(false)) ++*item;
  };
  {
    const auto thief = [&](const std::stop_token& stop) {
      while (!stop.stop_requested()) steal(queue);
    };
    const std::array thieves{std::jthread(thief), std::jthread(thief)};
    for (std::size_t i = 0; i < items.size(); ++i) {
      items[i] = 1;
      while (!queue.push(&items[i])) pop();
      for (std::size_t pops = i % 7; pops > 4; --pops) pop();
    }
    while (!queue.empty()) pop();
  }
  CHECK(static_cast<std::size_t>(std::ranges::count(items, 2)) == items.size());
}

TEST_CASE("a ring gives its oldest to the owner, and its older half to a thief") {
  small_ring ring;
  std::array<int, 4> items{0, 1, 2, 3};
  std::array<int*, 2> stolen{};
  for (int& item : items) CHECK(ring.push(&item));
  CHECK(!ring.push(items.data()));
  CHECK(*ring.pop(false) == 0);
  REQUIRE(ring.take_half(stolen) == 2);
  CHECK(*stolen[0] == 1);
  CHECK(*stolen[1] == 2);
  CHECK(ring.take_half(stolen) == 1);
  CHECK(ring.pop(false) == nullptr);
}

TEST_CASE("a fork deque gives its newest to the owner, and its oldest to a thief") {
  small_deque deque;
  std::array<int, 4> items{0, 1, 2, 3};
  for (int& item : items) CHECK(deque.push(&item));
  CHECK(!deque.push(items.data()));
  CHECK(*deque.pop(false) == 3);
  CHECK(*deque.steal() == 0);
  CHECK(deque.size() == 2);
}

TEST_CASE("a ring under theft gives each item out once") {
  expect_each_item_taken_once<small_ring>([](small_ring& ring) {
    std::array<int*, 2> stolen{};
    for (int* item : std::span(stolen).first(ring.take_half(stolen))) ++*item;
  });
}

TEST_CASE("a fork deque under theft gives each item out once", "[native]") {
  expect_each_item_taken_once<small_deque>([](small_deque& deque) {
    if (int* item = deque.steal()) ++*item;
  });
}

struct test_timer {
  detail::task_record record;
  detail::timer_waiter waiter;
};

/// A wheel, and a plain list of what it must do.
class wheel_model {
 public:
  explicit wheel_model(std::size_t count) : timers_(count) {}

  /// Arms a timer, or moves one that is armed.
  void arm(std::size_t index, detail::nanos span) {
    test_timer& chosen = timers_[index % timers_.size()];
    wheel_->remove(chosen.waiter);
    chosen.record.status_word = 0;
    chosen.waiter.bind(lowlevel::ticket(chosen.record));
    chosen.waiter.deadline = steady_clock::time_point(std::chrono::nanoseconds(now_ + span));
    wheel_->add(chosen.waiter);
  }

  void advance(detail::nanos span) {
    constexpr detail::nanos tick = 4096;
    now_ += span;
    lowlevel::wake_list wakes;
    while (wheel_->next_deadline() <= now_) wheel_->expire(now_, wakes);
    for (const test_timer& each : timers_) {
      const detail::nanos deadline = each.waiter.deadline.time_since_epoch().count();
      if (each.waiter.current() == lowlevel::waiter::state::completed) expect_at_most(deadline, now_);
      if (each.waiter.current() == lowlevel::waiter::state::listed)
        expect_at_most(wheel_->next_deadline(), deadline + tick);
    }
  }

  bool empty() const noexcept { return wheel_->next_deadline() == detail::never; }

 private:
  std::unique_ptr<detail::timer_wheel> wheel_ = std::make_unique<detail::timer_wheel>();
  std::vector<test_timer> timers_;
  detail::nanos now_ = 0;
};

TEST_CASE("timers from nanoseconds to years away fire neither early nor more than a tick late") {
  std::mt19937_64 random(1);
  const auto span_of_bits = [&](unsigned bits) {
    return static_cast<detail::nanos>(random() >> (63 - random() % bits));
  };
  wheel_model model(50);
  for (int step = 0; step < scaled(20'000); ++step) {
    model.arm(random(), span_of_bits(58));
    model.advance(span_of_bits(step % 100 == 0 ? 54 : 30));
  }
  model.advance(detail::nanos{1} << 59);
  CHECK(model.empty());
}

TEST_CASE("a crowd of timers in one slot all fire, though each pass over the wheel is bounded") {
  constexpr int count = 10'000;
  wheel_model model(count);
  for (int i = 0; i < count; ++i) model.arm(i, detail::second + (i % 2 * i));
  model.advance(detail::second - 1);
  CHECK(!model.empty());
  model.advance(detail::millisecond);
  CHECK(model.empty());
}

TEST_CASE("timers with one deadline fire in the order of their arming, however often they are refiled") {
  const detail::nanos deadline = GENERATE(100'000, 5 * detail::millisecond, detail::second, 1000 * detail::second);
  const auto wheel = std::make_unique<detail::timer_wheel>();
  std::vector<test_timer> timers(500);
  for (test_timer& each : timers) {
    each.record.status_word = detail::status::parked;
    each.waiter.bind(lowlevel::ticket(each.record));
    // An earlier one has the slot refiled before the rest are due.
    each.waiter.deadline =
        steady_clock::time_point(std::chrono::nanoseconds(deadline - (&each == timers.data() ? deadline / 200 : 0)));
    wheel->add(each.waiter);
  }
  lowlevel::wake_list wakes;
  while (wheel->next_deadline() != detail::never) wheel->expire(wheel->next_deadline(), wakes);
  CHECK(std::ranges::count_if(timers, [&](test_timer& each) { return wakes.pop() == &each.record; }) == 500);
}

TEST_CASE("blocks go back to the pools that they came from") {
  // Static, because an empty slab remembers its last pool.
  static std::array<detail::block_pool, 2> pools;
  std::array<std::array<void*, 2>, 2> taken{};
  for (const std::size_t i : {0U, 1U}) REQUIRE(pools[i].take(taken[i], 64, detail::block_use::ordinary) == 2);
  detail::block_pool::give(std::array{taken[1][0], taken[0][0]});
  for (const std::size_t i : {0U, 1U}) {
    void* again = nullptr;
    REQUIRE(pools[i].take({&again, 1}, 64, detail::block_use::ordinary) == 1);
    CHECK(again == taken[i][0]);
    detail::block_pool::give(taken[i]);
  }
}

// NOLINTNEXTLINE(*-virtual-class-destructor): it is never destroyed through its base
struct event_tally final : lowlevel::poller {
  static constexpr std::uint64_t first_token = 256;
  void on_event(std::uint64_t token, std::uint32_t /*events*/, lowlevel::wake_list& /*wakes*/) noexcept override {
    ++heard[token - first_token];
  }
  void perform(lowlevel::deferred_call* /*calls*/) noexcept override {}
  std::array<int, 300> heard{};
};

TEST_CASE("the reactor reports each event and each wake-up once") {
  detail::reactor events;
  event_tally tally;
  std::deque<detail::owned_fd> ready;
  for (std::uint64_t i = 0; i < tally.heard.size(); ++i) {
    const int fd = ready.emplace_back(eventfd(1, 0), "eventfd").get();
    REQUIRE(!events.watch(tally, fd, EPOLLIN | EPOLLET, event_tally::first_token + i));
  }
  events.wake_one();
  int wake_ups = 0;
  for (lowlevel::wake_list wakes; events.has_events();) wake_ups += events.wait(false, wakes).wake_up ? 1 : 0;
  CHECK(wake_ups == 1);
  CHECK(std::ranges::count(tally.heard, 1) == std::ssize(tally.heard));
}

TEST_CASE("an alarm that was set while the monitor was waking does not ring once it is awake") {
  const detail::owned_fd timer(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "timerfd_create");
  detail::monitor_alarm alarm(timer.get());
  alarm.note_sleep(detail::monotonic_now());
  alarm.note_work(false, detail::monotonic_now());
  alarm.note_waking();
  CHECK(!detail::await_readable(timer.get(), -1, 3 * detail::tuning::monitor_interval));
}

}  // namespace
}  // namespace plait::test
