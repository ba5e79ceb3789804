#pragma once

#include <plait/runtime/lowlevel/doorbell.hpp>
#include <plait/runtime/task.hpp>

namespace plait::detail {

/// Where an Asio operation sends its handlers, for the task that awaits it to run.
class mailbox {
 public:
  /// Keeps the task waiting for as long as it lives. Only the task makes one; any thread may end it.
  class visit {
   public:
    explicit visit(mailbox& box) noexcept;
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

  /// Throws the first exception that was kept.
  void rethrow() {
    if (error_) std::rethrow_exception(std::move(error_));
  }

 private:
  struct letter {
    void (*open)(letter&);  // and destroy it
    letter* next = nullptr;
  };

  template <class F>
  struct letter_of : letter {
    explicit letter_of(F given) : letter{&run}, f(std::move(given)) {}
    static void run(letter& self) {
      const std::unique_ptr<letter_of> owner(&static_cast<letter_of&>(self));
      std::move(owner->f)();
    }
    F f;
  };

  void deliver(letter& sent) noexcept;
  void keep_exception() noexcept;

  lowlevel::doorbell bell_;  // its lock guards the rest
  letter* first_ = nullptr;
  letter* last_ = nullptr;
  int visits_ = 0;
  std::exception_ptr error_;
};

}  // namespace plait::detail
