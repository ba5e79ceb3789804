#pragma once

#include <plait/runtime/lowlevel/doorbell.hpp>
#include <plait/runtime/task.hpp>

#include <memory>
#include <optional>

namespace plait {
namespace detail {

/// One call on a thread of its own. That thread and the awaiting task share it, and either may be the last.
class detached_call {
 public:
  explicit detached_call(spawn_site site) noexcept : site_(site) {}
  detached_call(const detached_call&) = delete;
  detached_call& operator=(const detached_call&) = delete;
  /// Logs an exception that nobody has received.
  virtual ~detached_call();

  /// Starts the thread, waits for the call, and throws what that threw.
  static task<> run(std::shared_ptr<detached_call> self);

 private:
  /// Calls the function, and destroys it.
  virtual void call() = 0;
  void perform() noexcept;

  spawn_site site_;
  std::exception_ptr error_;
  lowlevel::doorbell done_;
};

template <class F>
class detached_call_of final : public detached_call {
 public:
  using value_type = std::invoke_result_t<F&>;
  static_assert(!awaitable<value_type>, "blocking_detached() takes a plain function; await a coroutine directly");

  detached_call_of(F&& f, spawn_site site) : detached_call(site), f_(std::in_place, std::move(f)) {}
  value_type take() { return result_.take(); }

 private:
  void call() override {
    F f = std::move(*f_);  // NOLINT(bugprone-unchecked-optional-access): it is called once
    f_.reset();
    fill(result_, f);
  }

  std::optional<F> f_;
  [[no_unique_address]] slot<value_type> result_;
};

}  // namespace detail

/// Calls `f` on a new thread that belongs to no runtime, and returns its result or throws its exception. Throws
/// `std::system_error` if the system refuses the thread.
/// Cancelled: `f` is not called; once called, it is abandoned and runs on, perhaps after the runtime and `main` have
/// ended. So it must own all that it uses. Its result is then destroyed, and its exception logged.
template <class F>
  requires std::invocable<F&>
task<std::invoke_result_t<F&>> blocking_detached(F f, spawn_site site = PLAIT_HERE) {
  const auto call = std::make_shared<detail::detached_call_of<F>>(std::move(f), site);
  co_await detail::detached_call::run(call);
  co_return call->take();
}

}  // namespace plait
