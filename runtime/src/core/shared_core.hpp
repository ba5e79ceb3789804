// A core that may outlive its `runtime` object, because tasks that `shutdown` has abandoned still need it.
//
// Whatever may take without bound is left to a *finisher* thread, which shares the core with the object. The last of
// the two to leave deletes it.
#pragma once

#include "core/runtime_core.hpp"

namespace plait::detail {

class shared_core : public runtime_core {
 public:
  using runtime_core::runtime_core;

  /// As `runtime::shutdown`. Threads: any number, but no worker.
  bool shut_down(nanos deadline) noexcept;

  /// For the object's destructor. It waits for the tasks, unless they have been abandoned.
  void let_go() noexcept;

 private:
  bool start_finisher() noexcept;
  void finish() noexcept;
  bool await_finish(nanos deadline) noexcept;
  void leave() noexcept;

  std::atomic<int> owners_{1};
  std::atomic<bool> shutdown_begun_{false};
  std::atomic<bool> finished_{false};
  event_count finish_news_;
  std::mutex finisher_mutex_;
  std::thread finisher_;
};

}  // namespace plait::detail
