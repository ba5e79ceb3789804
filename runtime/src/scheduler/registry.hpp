// The process's one list of runtimes, through which a task's record finds its scheduler.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace plait::detail {

class scheduler;

class registration {
 public:
  /// Takes an id. Throws `std::system_error` if none is left.
  registration();
  registration(const registration&) = delete;
  registration& operator=(const registration&) = delete;
  /// Waits for the visitors.
  ~registration();

  /// Lets others find a scheduler that is complete.
  void publish(scheduler& owner) noexcept;

  /// Never zero, and reused.
  std::uint16_t id() const noexcept { return id_; }
  /// Never zero, and not reused.
  std::uint64_t serial() const noexcept { return serial_; }

  /// Between these, the scheduler is not destroyed. Something else must keep it alive during the first.
  void add_visitor() noexcept { visitors_.fetch_add(1, std::memory_order_relaxed); }
  void remove_visitor() noexcept { visitors_.fetch_sub(1, std::memory_order_release); }

  /// For the id of a task that has not ended.
  static scheduler& find(std::uint16_t id) noexcept;
  /// For the child of a `fork`. The inherited schedulers keep their ids for good.
  static void mark_inherited() noexcept;
  /// Calls `visit` for each scheduler that is not inherited, as its visitor and with no lock held.
  static void for_each(const std::function<void(scheduler&)>& visit);

 private:
  std::uint16_t id_ = 0;
  std::uint64_t serial_ = 0;
  scheduler* owner_ = nullptr;
  alignas(64) std::atomic<int> visitors_{0};
};

}  // namespace plait::detail
