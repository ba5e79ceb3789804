// The channel and its lock, used by plain threads.
#include <plait/runtime/select.hpp>
#include <plait/sync/channel.hpp>

#include "common.hpp"

namespace model {
namespace {

/// Threads gain and lose the bias while others come, and no two are ever inside.
const definition bias("bias", [] {
  plait::detail::prepare_fences();
  std::array<plait::lowlevel::biased_lock, 2> locks;
  std::array<int, 2> entries{};
  constexpr int rounds = 6;
  const auto visitor = [&] {
    for (int round = 0; round < rounds; ++round) {
      std::optional<plait::lowlevel::biased_guard> outer;
      if (choose(2) == 0) outer.emplace(locks[1]);
      {
        const plait::lowlevel::biased_guard guard(locks[0]);
        ++entries[0];
      }
      if (outer) ++entries[1];
    }
  };
  together(visitor, visitor, visitor);
  require(entries[0] == 3 * rounds, "two threads were inside the lock");
});

/// Two senders and two receivers. The channel is closed by the last sender to finish, or at any moment.
const definition channel("channel", [] {
  constexpr int each = 3;
  plait::detail::prepare_fences();
  const plait::channel<int> values(between(0, 3));
  tally<2 * each> fates;  // each value is received or refused
  latch all_sent(2);
  const auto sender = [&](int first) {
    return [&, first] {
      for (int value = first; value < first + each; ++value) {
        *fates.entry(value) = 0;
        if (choose(2) == 0 && values.try_send(value)) continue;
        try {
          values.blocking_send(value);
        } catch (const plait::channel_closed&) {
          fates.add(value);
        }
      }
      all_sent.count_down();
    };
  };
  const auto receiver = [&] {
    std::array<int, 2> last{-1, -1};
    while (const std::optional<int> value = values.blocking_recv()) {
      require(std::exchange(last.at(*value < each ? 0 : 1), *value) < *value, "a sender's values changed order");
      fates.add(*value);
    }
  };
  together(sender(0), sender(each), receiver, receiver, [&] {
    if (choose(4) != 0) all_sent.wait();
    dawdle();
    values.close();
  });
  fates.require_each_once();
});

/// Never happens, but sometimes keeps its `select` from parking.
struct false_alarm : plait::lowlevel::operation<false_alarm> {
  static bool attempt() { return false; }
  static bool enlist() { return choose(2) == 0; }
  static void delist() {}
  static void take() {}
};

/// No close comes to the rescue of a thread that waits in vain. The receiver frees the channel as soon as it has the
/// last value, though the sender may still be in a `select`, whose other case is about to look ready.
const definition last_value("last_value", [] {
  constexpr int count = 3;
  plait::detail::prepare_fences();
  auto owner = std::make_unique<plait::channel<int>>(between(0, 2));
  const plait::channel<int>& values = *owner;
  together(
      [&] {
        for (int value = 0; value < count; ++value) {
          if (choose(2) == 0) {
            values.blocking_send(value);
          } else {
            plait::lowlevel::wait_blocking(plait::select(values.send(value), false_alarm()));
          }
        }
      },
      [&] {
        for (int value = 0; value < count; ++value) require(values.blocking_recv() == value, "the wrong value came");
        owner.reset();
      });
});

}  // namespace
}  // namespace model
