#pragma once

#include <plait/runtime/lowlevel/doorbell.hpp>
#include <plait/runtime/lowlevel/operation.hpp>

namespace plait::io_detail {

/// Where an Asio operation sends its handlers, for the task that awaits it to run.
class mailbox {
 public:
  /// Keeps the task waiting for as long as it lives. Only the task creates one; any thread may end it.
  class work_guard {
   public:
    explicit work_guard(mailbox& box) noexcept : box_(&box) { ++box.guards_; }
    work_guard(work_guard&& other) noexcept : box_(std::exchange(other.box_, nullptr)) {}
    work_guard& operator=(work_guard&&) = delete;
    ~work_guard() {
      if (box_ != nullptr) end();
    }

    /// After this the mailbox, and all else of the task, may be gone.
    void end() noexcept;

   private:
    mailbox* box_;
  };

  /// Threads: any.
  template <class F>
  void post(F&& f) {
    deliver(*new message_of<std::decay_t<F>>(std::forward<F>(f)));
  }

  /// Calls `f`, and keeps its exception for `rethrow`. Threads: the task, or one that holds a work guard.
  template <class F>
  void guard(F&& f) noexcept {
    try {
      std::forward<F>(f)();
    } catch (...) {
      keep_exception();
    }
  }

  /// Runs what is posted. True once there are neither work guards nor messages; false as soon as the task is cancelled,
  /// if that is to end it.
  task<bool> serve(bool cancellable);

  /// Waits until somebody else has posted.
  class [[nodiscard]] post_wait : public lowlevel::operation<post_wait> {
   public:
    static constexpr wait_reason reason = wait_reason::other;
    explicit post_wait(mailbox& box) noexcept : bell_(&box.bell_) {}
    bool attempt() const noexcept { return bell_->rung(); }
    bool enlist() noexcept { return bell_->enlist(*this); }
    void delist() noexcept { bell_->delist(*this); }
    static void take() noexcept {}

   private:
    lowlevel::doorbell* bell_;
  };

  /// An inline wait is one that the task does on the operation's behalf, which spares a second task. It must end as
  /// soon as a message is posted, or the task is cancelled.
  bool takes_inline_wait() const noexcept { return in_owner() && !inline_wait_.valid(); }
  void set_inline_wait(task<> inline_wait) noexcept {
    inline_wait_ = std::move(inline_wait);
    inline_wait_revoked_ = false;
  }
  /// Until the inline wait starts.
  void revoke_inline_wait() noexcept { inline_wait_revoked_ = true; }
  bool inline_wait_revoked() const noexcept { return inline_wait_revoked_; }

  /// Throws the first exception that was kept.
  void rethrow() {
    if (error_) std::rethrow_exception(std::move(error_));
  }

 private:
  struct message : lowlevel::frame_allocated {
    void (*run)(message&);  // calls the function, and destroys the message
    message* next = nullptr;
  };

  template <class F>
  struct message_of : message {
    explicit message_of(F given) : message{{}, &call}, f(std::move(given)) {}
    static void call(message& self) {
      const std::unique_ptr<message_of> owner(&static_cast<message_of&>(self));
      std::move(owner->f)();
    }
    F f;
  };

  struct message_queue {
    void add(message& sent) noexcept {
      (first == nullptr ? first : last->next) = &sent;
      last = &sent;
    }
    message* take() noexcept { return std::exchange(first, nullptr); }

    message* first = nullptr;
    message* last = nullptr;
  };

  bool in_owner() const noexcept { return lowlevel::running_task() == owner_; }
  bool has_own_work() const noexcept { return own_messages_.first != nullptr || inline_wait_.valid(); }
  void deliver(message& sent) noexcept;
  void run_all(message* first) noexcept;
  void keep_exception() noexcept;

  // The task's own: an operation that never leaves it takes the lock only to see that nobody else has called.
  const void* const owner_ = lowlevel::running_task();
  message_queue own_messages_;
  task<> inline_wait_;
  bool inline_wait_revoked_ = false;
  int guards_ = 0;

  lowlevel::doorbell bell_;  // its lock guards the rest
  message_queue messages_;
  int ended_elsewhere_ = 0;  // of `guards_`
  std::exception_ptr error_;
};

}  // namespace plait::io_detail
