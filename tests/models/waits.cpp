// The claim on a wait: of all that could end it, exactly one does, and the task goes on once.
#include <plait/runtime/select.hpp>
#include <plait/runtime/sleep.hpp>
#include <plait/sync/channel.hpp>

#include "common.hpp"

namespace model {
namespace {

/// Two senders, a deadline and cancellation race for one `select`. A value is handed over only if the task gets it.
const definition claim("claim", [] {
  const std::array<plait::channel<int>, 2> sources;
  std::array<bool, 2> sent{};
  std::array<bool, 2> received{};
  int before_cancelling = 0;
  latch started;
  const runtime world(between(1, 2));
  auto chooser = world.spawn([&]() -> plait::task<> {
    started.count_down();
    try {
      for (;;) {
        const auto limit = std::chrono::microseconds(choose(4) == 0 ? 100 : 10'000'000);
        const auto chosen = co_await plait::select(sources[0].recv(), sources[1].recv(), plait::sleep(limit));
        if (chosen.index() == 2) continue;
        require((chosen.index() == 0 ? std::get<0>(chosen) : std::get<1>(chosen)) == 7, "the value was not delivered");
        require(!std::exchange(received[chosen.index()], true), "a value came twice");
      }
    } catch (const plait::cancelled&) {
      require(before_cancelling == 1, "the task was cancelled by nobody");
    }
  });
  const auto sender = [&](std::size_t index) {
    return [&, index] {
      for (int tries = 0; tries < 4 && !sent[index]; ++tries) {
        dawdle();
        sent[index] = sources[index].try_send(7).has_value();
      }
    };
  };
  started.wait();
  together(sender(0), sender(1), [&] {
    for (int rounds = between(1, 4); rounds > 0; --rounds) dawdle();
    before_cancelling = 1;
    chooser.cancel();
  });
  chooser.get();
  require(sent == received, "a value was sent and not received");
});

/// The end of a task races with its joiner, with `get()` running it on the spot, and with the dropping of its handle.
const definition join("join", [] {
  tally<2> ran;
  const auto result = std::make_shared<int>(7);
  {
    const runtime world(2);
    auto parent = world.spawn([&]() -> plait::task<> {
      for (int i = 0; i < ran.size; ++i) {
        auto child = plait::spawn([&, i] {
          ran.add(i);
          return std::shared_ptr(result);
        });
        dawdle();
        const unsigned way = choose(3);
        if (way == 0) require(co_await child == result, "an await gave the wrong result");
        if (way == 1) require(child.get() == result, "get() gave the wrong result");
      }
    });
    dawdle();
    parent.get();
  }
  ran.require_each_once();
  require(result.use_count() == 1, "a task's result was never destroyed");
});

}  // namespace
}  // namespace model
