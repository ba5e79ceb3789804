#pragma once

#include <plait/runtime/lowlevel/operation.hpp>
#include <plait/runtime/lowlevel/spin_lock.hpp>

#include <condition_variable>
#include <mutex>

namespace plait::io_detail {

/// Counts the tasks that hold handlers of an `asio_context`, whose services must outlive them.
class activity {
 public:
  class share {
   public:
    share() noexcept = default;
    explicit share(activity& counted) noexcept : owner_(&counted) {}
    share(share&& other) noexcept : owner_(std::exchange(other.owner_, nullptr)) {}
    share& operator=(share other) noexcept {
      std::swap(owner_, other.owner_);
      return *this;
    }
    ~share() {
      if (owner_ != nullptr) owner_->leave();
    }

    /// Null if the share is empty.
    activity* owner() const noexcept { return owner_; }

   private:
    activity* owner_ = nullptr;
  };

  class [[nodiscard]] stop_operation : public lowlevel::operation<stop_operation> {
   public:
    static constexpr wait_reason reason = wait_reason::event;
    explicit stop_operation(activity& source) noexcept : source_(&source) {}
    bool attempt() const noexcept;
    bool enlist() noexcept;
    void delist() noexcept;
    static void take() noexcept {}

   private:
    activity* source_;
  };

  /// Empty once `stop` has been called.
  share enter() noexcept;
  /// Waits until it has. For those that hold a share.
  stop_operation stopping() noexcept { return stop_operation(*this); }
  /// Blocks until the last share has gone.
  void stop() noexcept;

 private:
  static constexpr std::size_t stopped = 1;
  static constexpr std::size_t one_share = 2;

  void leave() noexcept;

  std::atomic<std::size_t> state_{0};
  lowlevel::spin_lock lock_;
  lowlevel::wait_list<> waiters_;
  std::mutex idle_mutex_;
  std::condition_variable became_idle_;
  bool idle_ = false;
};

}  // namespace plait::io_detail
