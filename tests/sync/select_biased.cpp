#include "helpers.hpp"

namespace plait::test {
namespace {

TEST_CASE("a biased select takes the first ready case, and leaves the others") {
  in_order([]() -> task<> {
    channel<int> urgent(50);
    channel<int> ordinary(50);
    for (int i = 0; i < 50; ++i) expect(urgent.try_send(i) && ordinary.try_send(i));
    for (int round = 0; round <= 100; ++round) {
      const auto chosen = co_await select_biased(only_if(false, sleep(0s)), urgent.recv(), ordinary.recv(), otherwise);
      expect_eq(chosen.index(), 1 + round / 50);
    }
  });
}

TEST_CASE("after a wait, a case that took nothing gives way to an earlier one, and one that took something does not") {
  in_order([]() -> task<> {
    channel<int> first(1);
    channel<int> last(1);
    event stop;
    const auto choose = [&]() -> task<std::size_t> {
      const auto chosen = co_await select_biased(first.recv(), stop.wait(), last.recv());
      co_return chosen.index();
    };
    auto waiting = spawn(choose);
    co_await settle();
    stop.set();
    expect(first.try_send(1).has_value());
    expect_eq(co_await waiting, 0);
    expect_eq(first.size(), 0);

    stop.reset();
    waiting = spawn(choose);
    co_await settle();
    expect(last.try_send(1) && first.try_send(2));
    expect_eq(co_await waiting, 2);
    expect(first.try_recv() == 2);
    co_await expect_cancellable(spawn(choose));
  });
}

}  // namespace
}  // namespace plait::test
