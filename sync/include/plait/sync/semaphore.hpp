#pragma once

#include <plait/runtime/lowlevel/biased_lock.hpp>
#include <plait/runtime/lowlevel/operation.hpp>
#include <plait/runtime/quantity.hpp>

namespace plait {

/// A fixed number of permits, granted in the order of asking: a large request is not overtaken by small ones.
/// Every member may be called from any thread.
class semaphore {
  struct request : lowlevel::waiter {
    std::int64_t count = 0;
  };

 public:
  /// The most permits that a semaphore can have.
  static constexpr std::int64_t most = std::int64_t{1} << 61;

  /// Holds permits until it is destroyed. It may move to another task or thread.
  class [[nodiscard]] permit {
   public:
    permit() noexcept = default;
    permit(permit&& other) noexcept : source_(other.source_), count_(std::exchange(other.count_, 0)) {}
    permit& operator=(permit other) noexcept {
      std::swap(source_, other.source_);
      std::swap(count_, other.count_);
      return *this;
    }
    ~permit() {
      if (count_ != 0) source_->release(count_);
    }

    /// Gives them back early. It does nothing if none are held.
    void release() noexcept { *this = permit(); }
    std::int64_t count() const noexcept { return count_; }
    explicit operator bool() const noexcept { return count_ != 0; }

   private:
    friend class semaphore;
    permit(semaphore& source, std::int64_t count) noexcept : source_(&source), count_(count) {}

    semaphore* source_ = nullptr;
    std::int64_t count_ = 0;
  };

  /// Returns a `Holder` of the permits. It never needs a second try, but a retrying operation yields before it takes
  /// rather than after, and so does not hold permits in the run queue.
  template <class Holder>
  class [[nodiscard]] operation : public lowlevel::retrying_operation<operation<Holder>, request> {
   public:
    static constexpr wait_reason reason = wait_reason::lock;
    operation(semaphore& source, quantity wanted) : source_(&source) { this->count = source.checked(wanted); }

    bool attempt() noexcept { return source_->try_take(this->count); }
    bool enlist() noexcept { return source_->enlist(*this); }
    void delist() noexcept { source_->delist(*this); }
    Holder take() const noexcept { return Holder(permit(*source_, this->count)); }
    static void restart() noexcept {}

   private:
    semaphore* source_;
  };
  using acquire_operation = operation<permit>;

  /// Throws `std::system_error(invalid_argument)` unless `permits` is from 0 to `most`.
  explicit semaphore(quantity permits);
  semaphore(const semaphore&) = delete;
  semaphore& operator=(const semaphore&) = delete;
  /// A holder that has just handed its permits over may still be leaving.
  ~semaphore() { const lowlevel::biased_guard last_user(lock_); }

  /// Waits for `count` permits, and returns them as one `permit`. Throws `std::system_error(invalid_argument)` if that
  /// is negative or more than the semaphore has in all. Cancelled: none were taken, and those behind move up.
  acquire_operation acquire(quantity count = 1) PLAIT_LIFETIMEBOUND { return {*this, count}; }

  /// Empty if there are too few, or if others are waiting.
  [[nodiscard]] std::optional<permit> try_acquire(quantity count = 1) {
    if (!try_take(checked(count))) return std::nullopt;
    return permit(*this, count);
  }

  /// `acquire` for a thread, or for plain code in a task.
  permit blocking_acquire(quantity count = 1) { return lowlevel::wait_blocking(acquire(count)); }

  /// The permits that nobody held at some recent moment.
  std::int64_t available() const noexcept {
    const lowlevel::biased_guard hold(lock_);
    return free_;
  }

 private:
  std::int64_t checked(std::int64_t count) const {
    if (count < 0 || count > total_) [[unlikely]]
      refuse(count);
    return count;
  }

  /// Needs the lock.
  bool can_grant(std::int64_t count) const noexcept { return (count <= free_ && waiters_.empty()) || count == 0; }

  bool try_take(std::int64_t count) noexcept {
    const lowlevel::biased_guard hold(lock_);
    if (!can_grant(count)) return false;
    free_ -= count;
    return true;
  }

  void release(std::int64_t count) noexcept {
    {
      const lowlevel::biased_guard hold(lock_);
      if (waiters_.empty()) [[likely]] {
        free_ += count;
        return;
      }
    }
    release_to_waiters(count);
  }

  [[noreturn]] void refuse(std::int64_t count) const;
  bool enlist(request& who) noexcept;
  void delist(request& who) noexcept;
  void release_to_waiters(std::int64_t count) noexcept;
  void grant(lowlevel::wake_list& wakes) noexcept;

  std::int64_t total_;
  mutable lowlevel::biased_lock lock_;  // guards the rest
  lowlevel::wait_list<request> waiters_;
  std::int64_t free_;
};

}  // namespace plait
