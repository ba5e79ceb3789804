// Searching for work on other processors.
//
// Moving a task costs several cache misses, and so does each message to it afterwards: two cores can be far slower than
// one. So a thief takes only what is still waiting at a second look. If it finds nothing, `searchers::back_off` says
// when the next search is.
#pragma once

#include "scheduler/enqueuer.hpp"

namespace plait::detail {

/// For a searching worker whose processor has no work.
class thief {
 public:
  thief(scheduler& shared, held_processor home) noexcept : shared_(shared), home_(home) {}

  /// False if the worker should sleep, and true if it should look at its own and the shared queues again.
  bool search() noexcept;

 private:
  bool steal_from_any() noexcept;
  bool steal_from(processor& victim) noexcept;
  bool take(processor& victim, source from, std::uint32_t switch_count) noexcept;

  scheduler& shared_;
  held_processor home_;
  bool saw_activity_ = false;  // some processor had work that it took itself
};

}  // namespace plait::detail
