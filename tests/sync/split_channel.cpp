// A channel that two threads use by turns, and whose ends therefore have a lock each.
#include <random>
#include <thread>

#include "support/process.hpp"
#include "sync/helpers.hpp"

namespace plait::test {
namespace {

using sync_detail::transfer;
using counted = std::shared_ptr<int>;

TEST_CASE("a split channel is full and empty when any other would be, and destroys what is left in it") {
  const std::size_t capacity = GENERATE(as<std::size_t>{}, 16, 700, unbounded);
  const bool closes = GENERATE(false, true);
  const auto lifetime = std::make_shared<int>();
  std::vector<int> numbers(20'000);
  auto state = sync_detail::channel_state<counted>::make(capacity);
  std::size_t sent = 0;
  std::size_t received = 0;
  const auto send = [&] {
    counted value(lifetime, &numbers.at(sent));
    sync_detail::outgoing<counted> offered(value);
    const bool has_room = sent - received < capacity;
    sent += has_room ? 1 : 0;
    return state->send(offered) == (has_room ? transfer::done : transfer::blocked);
  };
  const auto receive = [&] {
    std::optional<counted> value;
    const transfer outcome = state->receive(value);
    return sent == received ? outcome == transfer::blocked : value && value->get() == &numbers.at(received++);
  };

  for (int turn = 0; turn < 10; ++turn) {
    std::jthread(send).join();
    REQUIRE(receive());
  }
  REQUIRE(state->lock().ends != nullptr);

  std::minstd_rand random(1);
  bool is_right = true;
  for (int burst = 0; burst < 20; ++burst) {
    for (auto left = random() % 1000; left > 0; --left) is_right = (burst % 2 == 0 ? receive() : send()) && is_right;
    is_right = is_right && state->count() == sent - received;
  }
  CHECK(is_right);
  if (closes) {
    state->close();
    CHECK(state->count() == sent - received);
    CHECK(receive());
  }
  state.reset();
  CHECK(lifetime.use_count() == 1);
}

TEST_CASE("a stream of messages between two threads arrives in order, with its senders' temporaries") {
  const std::size_t capacity = GENERATE(as<std::size_t>{}, 16, 700);
  on_each_size([capacity](runtime& rt) {
    constexpr int count = scaled(20'000);
    const channel<std::unique_ptr<int>> values(capacity);
    auto sender = rt.spawn([&]() -> task<> {
      for (int value = 0; value < count; ++value) co_await values.send(std::make_unique<int>(value));
      values.close();
    });
    int next = 0;
    while (const auto value = values.blocking_recv()) next += **value == next ? 1 : 0;
    CHECK(next == count);
    sender.get();
  });
}

}  // namespace
}  // namespace plait::test
