// All that watches one runtime.
#pragma once

#include "observe/deadlock.hpp"
#include "observe/lookout.hpp"
#include "observe/meters.hpp"

#include <functional>

namespace plait::detail {

class observers : public lowlevel::list_links {
 public:
  observers(scheduler& runtime, const observation_settings& chosen)
      : owner(runtime), lookout(runtime, chosen), deadlock(runtime) {}

  /// Before the first worker. Throws `std::system_error`; `stop` must follow in any case.
  void start();
  /// After the last.
  void stop() noexcept;

  scheduler& owner;
  detail::lookout lookout;
  deadlock_watch deadlock;
  detail::meters meters;

 private:
  bool listed_ = false;
};

/// No runtime ends during its visit.
void for_each_runtime(const std::function<void(const scheduler&)>& visit);

/// The calling task's runtime, for `this_runtime::name`.
scheduler& observed_scheduler(const char* name);

}  // namespace plait::detail
