#pragma once

#include <plait/io/detail/descriptor.hpp>

#include <csignal>
#include <initializer_list>
#include <memory>

namespace plait {
namespace io_detail {

struct signal_subscription;

class [[nodiscard]] signal_operation : public descriptor_operation<signal_operation> {
 public:
  explicit signal_operation(std::shared_ptr<signal_subscription> source) noexcept;

  bool attempt() noexcept;
  void restart() noexcept { forget_outcome(); }
  int take() const {
    check("wait for");
    return number_;
  }

 private:
  // NOLINTNEXTLINE(*-avoid-const-or-ref-data-members): moving copies, so a named wait can go into many selects
  const std::shared_ptr<signal_subscription> source_;
  int number_ = 0;
};

}  // namespace io_detail

/// Catches signals, on whichever thread they land, for as long as it lives. Every set that holds a signal hears of it,
/// and when the last has gone the signal is treated as it was before. If the creating thread blocks one of them, as
/// when the process inherited that, the set keeps a thread to receive it.
class signal_set {
 public:
  /// Throws `std::system_error(invalid_argument)` for a signal that cannot be caught, one that reports a fault, and
  /// SIGURG, which preemption uses.
  signal_set(std::initializer_list<int> numbers);
  signal_set(signal_set&&) noexcept = default;
  signal_set& operator=(signal_set other) noexcept {
    std::swap(subscription_, other.subscription_);
    return *this;
  }
  ~signal_set();

  /// Returns the number of a signal that has come since the set was created. Repeats that nobody has waited for
  /// collapse into one. Cancelled: no signal was taken. Threads: any number; each signal goes to one of them.
  io_detail::signal_operation wait() noexcept { return io_detail::signal_operation(subscription_); }

 private:
  std::shared_ptr<io_detail::signal_subscription> subscription_;
};

}  // namespace plait
