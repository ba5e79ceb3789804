#pragma once

#include <plait/runtime/lowlevel/children.hpp>
#include <plait/runtime/lowlevel/frame_allocated.hpp>

namespace plait::detail {

/// Children that a large group has put under a lock of their own, so that they end without touching the cache line
/// that their spawner writes. Whoever takes both locks takes the group's first.
struct child_shard : lowlevel::list_links, lowlevel::frame_allocated {
  static constexpr std::size_t size = 64;

  lowlevel::intrusive_list<child_record> members;
  lowlevel::spin_lock lock;
  bool interrupted = false;  // a member has ended by cancellation
  bool cancel_sent = false;  // under the group's lock: its members have been cancelled
};

}  // namespace plait::detail
