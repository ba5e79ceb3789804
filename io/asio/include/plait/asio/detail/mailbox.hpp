#pragma once

#include <plait/runtime/lowlevel/doorbell.hpp>
#include <plait/runtime/lowlevel/operation.hpp>

namespace plait::io_detail {

/// Where an Asio operation sends its handlers, for the task that awaits it to run.
class mailbox {
 public:
  /// Keeps the task waiting for as long as it lives. Only the task makes one; any thread may end it.
  class visit {
   public:
    explicit visit(mailbox& box) noexcept : box_(&box) { ++box.visits_; }
    visit(visit&& other) noexcept : box_(std::exchange(other.box_, nullptr)) {}
    visit& operator=(visit&&) = delete;
    ~visit() {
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
    deliver(*new letter_of<std::decay_t<F>>(std::forward<F>(f)));
  }

  /// Calls `f`, and keeps its exception for `rethrow`. Threads: the task, or one that holds a visit.
  template <class F>
  void guard(F&& f) noexcept {
    try {
      std::forward<F>(f)();
    } catch (...) {
      keep_exception();
    }
  }

  /// Runs what is posted. True once there are neither visits nor letters; false as soon as the task is cancelled, if
  /// that is to end it.
  task<bool> serve(bool cancellable);

  /// Waits until somebody else has posted.
  class [[nodiscard]] news_operation : public lowlevel::operation<news_operation> {
   public:
    static constexpr wait_reason reason = wait_reason::other;
    explicit news_operation(mailbox& box) noexcept : bell_(&box.bell_) {}
    bool attempt() const noexcept { return bell_->rung(); }
    bool enlist() noexcept { return bell_->enlist(*this); }
    void delist() noexcept { bell_->delist(*this); }
    static void take() noexcept {}

   private:
    lowlevel::doorbell* bell_;
  };

  /// An errand is a wait that the task does on the operation's behalf, which spares a second task. It must end as soon
  /// as there is news, or the task is cancelled.
  bool takes_errand() const noexcept { return in_owner() && !errand_.valid(); }
  void give_errand(task<> errand) noexcept {
    errand_ = std::move(errand);
    errand_revoked_ = false;
  }
  /// Until the errand starts.
  void revoke_errand() noexcept { errand_revoked_ = true; }
  bool errand_revoked() const noexcept { return errand_revoked_; }

  /// Throws the first exception that was kept.
  void rethrow() {
    if (error_) std::rethrow_exception(std::move(error_));
  }

 private:
  struct letter : lowlevel::frame_allocated {
    void (*open)(letter&);  // and destroy it
    letter* next = nullptr;
  };

  template <class F>
  struct letter_of : letter {
    explicit letter_of(F given) : letter{{}, &run}, f(std::move(given)) {}
    static void run(letter& self) {
      const std::unique_ptr<letter_of> owner(&static_cast<letter_of&>(self));
      std::move(owner->f)();
    }
    F f;
  };

  struct pile {
    void add(letter& sent) noexcept {
      (first == nullptr ? first : last->next) = &sent;
      last = &sent;
    }
    letter* take() noexcept { return std::exchange(first, nullptr); }

    letter* first = nullptr;
    letter* last = nullptr;
  };

  bool in_owner() const noexcept { return lowlevel::running_task() == owner_; }
  bool has_own_work() const noexcept { return own_letters_.first != nullptr || errand_.valid(); }
  void deliver(letter& sent) noexcept;
  void open_all(letter* first) noexcept;
  void keep_exception() noexcept;

  // The task's own: an operation that never leaves it takes the lock only to see that nobody else has called.
  const void* const owner_ = lowlevel::running_task();
  pile own_letters_;
  task<> errand_;
  bool errand_revoked_ = false;
  int visits_ = 0;

  lowlevel::doorbell bell_;  // its lock guards the rest
  pile letters_;
  int ended_elsewhere_ = 0;  // of `visits_`
  std::exception_ptr error_;
};

}  // namespace plait::io_detail
