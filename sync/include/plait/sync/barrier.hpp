#pragma once

#include <plait/runtime/lowlevel/condition_operation.hpp>
#include <plait/runtime/quantity.hpp>

namespace plait {

/// Holds tasks until a fixed number of them have arrived, and then starts again.
class barrier {
 public:
  /// Throws `std::system_error(invalid_argument)` unless `parties` is positive.
  explicit barrier(quantity parties);

  /// Waits for the rest of this round. True for one task of each round, the last to arrive.
  /// Cancelled: the arrival is taken back, so the round needs another.
  task<bool> arrive_and_wait() PLAIT_LIFETIMEBOUND;

 private:
  struct round;

  std::int64_t parties_;
  std::int64_t arrived_ = 0;
  std::atomic<std::uint64_t> rounds_ended_{0};
  lowlevel::wait_queue queue_;
};

}  // namespace plait
