// The kinds of work that a soak mixes. Each checks its own results, may be cancelled at any moment, and otherwise ends
// only if no wake-up is lost: none has a time-out that would rescue it.
#pragma once

#include <mutex>
#include <plait/sync.hpp>
#include <span>
#include <string>

#include "runtime/common.hpp"

namespace plait::test {

/// What the loads on one runtime share. It outlives the runtime.
struct commons {
  bool preemption = true;
  counter frames_made{0};
  counter frames_unwound{0};

  strand lane;
  occupancy on_lane;
  long lane_visits = 0;  // plain, so that ThreadSanitizer checks the strand's ordering

  mutex lock;
  occupancy in_lock;

  std::mutex thread_lock;
  std::string text;  // under `thread_lock`
};

struct load {
  const char* name;
  task<> (*step)(commons&);
};

task<> http_requests(commons& shared);
task<> lingering_closes(commons& shared);

std::span<const load> all_loads() noexcept;

/// A random number below `limit`.
int below(int limit);

/// A random span of up to `longest`, with short ones as likely as long ones on a logarithmic scale.
std::chrono::nanoseconds up_to(std::chrono::nanoseconds longest);

}  // namespace plait::test
