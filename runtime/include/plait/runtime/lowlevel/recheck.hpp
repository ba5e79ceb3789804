#pragma once

namespace plait::lowlevel {

/// Marks the attempts that this thread makes while it lives as a last look before their operation loses. A source that
/// remembers having nothing, as a socket does until the poller's next event, must then ask the kernel. Never keep one
/// across an await.
class recheck {
 public:
  recheck() noexcept;
  recheck(const recheck&) = delete;
  recheck& operator=(const recheck&) = delete;
  ~recheck();

  static bool is_active() noexcept;
};

}  // namespace plait::lowlevel
