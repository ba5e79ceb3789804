// A processor's queues and their thieves: each item is taken exactly once, by a thread that sees what was put in it.
#include <plait/runtime/this_task.hpp>
#include <plait/runtime/when_all.hpp>

#include "common.hpp"

namespace model {
namespace {

/// The owner writes to an item just before queueing it, and the taker adds to that.
template <class Queue, class Steal>
void share_with_two_thieves(Steal steal) {
  constexpr int mark = 2;
  Queue queue;
  tally<7> items;
  const auto take = [](int* item) {
    if (item != nullptr) *item -= mark - 1;
    return item != nullptr;
  };
  const auto owner = [&] {
    for (int i = 0; i < items.size; ++i) {
      *items.entry(i) = mark;
      while (!queue.push(items.entry(i))) take(queue.pop(false));
      if (choose(3) == 0) take(queue.pop(false));
    }
    while (take(queue.pop(false))) {
    }
  };
  const auto thief = [&] {
    for (int round = 0; round < 3; ++round) steal(queue, take);
  };
  together(owner, thief, thief);
  items.require_each_once();
}

const definition ring("ring", [] {
  share_with_two_thieves<plait::detail::ring_buffer<int*, 4>>([](auto& queue, auto take) {
    require(queue.size() <= 7, "the ring seemed to hold more than was ever pushed");
    std::array<int*, 2> taken{};
    for (int* item : std::span(taken).first(queue.take_half(taken))) take(item);
  });
});

const definition deque("deque", [] {
  share_with_two_thieves<plait::detail::fork_deque<int*, 4>>([](auto& queue, auto take) { take(queue.steal()); });
});

/// Switches often enough to enter owner-only mode, and goes on using the rings, the `next` slot and the offers.
const definition owner_only("owner_only", [] {
  tally<7> ran;
  const auto leaf = [&](int index) -> plait::task<> {
    ran.add(index);
    dawdle();
    co_return;
  };
  const runtime world(between(2, 3));
  world.spawn([&]() -> plait::task<> {
    for (int i = 0; i < 4; ++i) {
      co_await plait::yield();
      auto child = plait::spawn(leaf(i));
      if (choose(4) == 0) co_await child;
      dawdle();
    }
    co_await plait::when_all(leaf(4), leaf(5), leaf(6));
  });
  world.wait_idle();
  ran.require_each_once();
});

}  // namespace
}  // namespace model
