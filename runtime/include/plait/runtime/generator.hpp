#pragma once

#include <plait/runtime/task.hpp>

namespace plait {

/// A coroutine that produces a sequence by `co_yield`, and may await in between. It runs as part of the task that asks
/// for a value, and only then. Destroying it between two values destroys its locals. Threads: one task at a time.
template <class T>
class [[nodiscard]] generator {
  static_assert(std::is_object_v<T>, "a generator gives values: for references, use std::reference_wrapper");

  /// The asking side, where the next value goes.
  struct request : detail::call {
    std::optional<T> value;
  };

 public:
  using value_type = T;

  class promise_type : public detail::promise_base {
   public:
    generator get_return_object() noexcept { return generator(coroutine::from_promise(*this)); }
    void return_void() const noexcept {}

    template <std::convertible_to<T> U = T>
    std::suspend_always yield_value(U&& value) {
      request_->value.emplace(std::forward<U>(value));
      detail::return_to(request_);
      return {};
    }

    void serve(request& asked) noexcept {
      request_ = &asked;
      called_from(&asked);
    }

   private:
    request* request_ = nullptr;
  };

  class [[nodiscard]] next_awaiter : request, public lowlevel::single_use {
   public:
    explicit next_awaiter(generator& owner) noexcept : owner_(&owner) {}

    bool await_ready() const noexcept { return false; }

    bool await_suspend(lowlevel::task_coroutine from) {
      detail::thread_context& thread = detail::this_thread();
      if (thread.task->is_cancelled()) lowlevel::throw_cancelled();
      if (!owner_->coroutine_) return false;
      const coroutine body = running_ = std::exchange(owner_->coroutine_, {});
      owner_->stage_ = stage::running;
      this->caller = from;
      body.promise().serve(*this);
      thread.budget -= lowlevel::cost::in_memory;
      if (thread.must_pause()) [[unlikely]] {
        detail::requeue(body);
        return true;
      }
      return !detail::call_in_place(thread, body, from);
    }

    void restart() noexcept {
      this->value.reset();
      this->error = nullptr;
      running_ = {};
    }

    std::optional<T> await_resume() {
      if (this->error) detail::set_unwinding(false);
      if (this->value) {
        owner_->coroutine_ = running_;
      } else if (!running_) {
        owner_->require_ended();  // here, where as_result can convert the error
      } else {
        owner_->stage_ = this->error ? stage::broken : stage::ended;
        if (this->error) std::rethrow_exception(std::move(this->error));
      }
      return std::move(this->value);
    }

   private:
    generator* owner_;
    std::coroutine_handle<promise_type> running_;
  };

  /// An empty sequence.
  generator() noexcept = default;
  generator(generator&& other) noexcept
      : coroutine_(std::exchange(other.coroutine_, {})), stage_(std::exchange(other.stage_, stage::ended)) {}
  generator& operator=(generator other) noexcept {
    std::swap(coroutine_, other.coroutine_);
    std::swap(stage_, other.stage_);
    return *this;
  }
  ~generator() {
    if (coroutine_) coroutine_.destroy();
  }

  /// Runs the coroutine to its next value, or throws its exception; empty at the end of the sequence.
  /// Cancelled: a wait inside the coroutine throws, as in any task. Once an exception has left the coroutine, later
  /// calls throw `std::system_error(operation_canceled)`, so that a broken sequence never passes for a whole one.
  next_awaiter next() & noexcept PLAIT_LIFETIMEBOUND { return next_awaiter(*this); }
  /// The same for a temporary generator, which the task then owns.
  task<std::optional<T>> next() && { return first_of(std::move(*this)); }

 private:
  using coroutine = std::coroutine_handle<promise_type>;
  /// Why there is no coroutine to resume.
  enum class stage : std::uint8_t { ended, running, broken };

  explicit generator(coroutine body) noexcept : coroutine_(body) {}

  static task<std::optional<T>> first_of(generator owned) { co_return co_await owned.next(); }

  void require_ended() const {
    if (stage_ == stage::running) lowlevel::throw_misuse("this generator is already making a value for another next()");
    if (stage_ == stage::broken)
      lowlevel::throw_error(std::make_error_code(std::errc::operation_canceled),
                            "this generator failed or was cancelled");
  }

  coroutine coroutine_;
  stage stage_ = stage::ended;
};

}  // namespace plait
