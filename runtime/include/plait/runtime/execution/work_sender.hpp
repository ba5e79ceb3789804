#pragma once

#include <plait/runtime/execution/library.hpp>
#include <plait/runtime/lowlevel/spawner.hpp>

#include <optional>

namespace plait::inline PLAIT_SENDERS {

class runtime_scheduler;

namespace execution_detail {

template <class T>
struct value_signature {
  using type = ex::set_value_t(T);
};
template <>
struct value_signature<void> {
  using type = ex::set_value_t();
};

/// The runtime of the receiver's scheduler, if that is plait's, and else of the calling task.
template <class Env>
lowlevel::spawner runtime_for([[maybe_unused]] const Env& env) {
  if constexpr (requires {
                  { ex::get_scheduler(env) } -> std::convertible_to<const runtime_scheduler&>;
                }) {
    return ex::get_scheduler(env).spawner();
  } else {
    if (lowlevel::running_task() == nullptr) {
      lowlevel::throw_misuse(
          "as_sender(work) was started outside a runtime: write as_sender(rt, work), or start it on get_scheduler(rt)");
    }
    return lowlevel::spawner::current();
  }
}

template <class T, class Receiver>
class work_operation {
 public:
  using operation_state_concept = ex::operation_state_tag;

  work_operation(task<T> body, std::optional<lowlevel::spawner> on, spawn_site site, Receiver receiver)
      : body_(std::move(body)), on_(on), site_(site), receiver_(std::move(receiver)) {}
  work_operation(work_operation&&) = delete;

  void start() & noexcept {
    std::exception_ptr refusal;
    try {
      const lowlevel::spawner on = on_ ? *on_ : runtime_for(ex::get_env(receiver_));
      return on.spawn_into(task_, run(), site_);
    } catch (...) {
      refusal = std::current_exception();
    }
    ex::set_error(std::move(receiver_), std::move(refusal));
  }

 private:
  struct canceller {
    void operator()() const noexcept { target->cancel(); }
    const join_handle<>* target;
  };
  using stop_link = stop::stop_callback_for_t<stop::stop_token_of_t<ex::env_of_t<Receiver>>, canceller>;

  /// The receiver may destroy the operation, so completing comes last.
  task<> run() {
    lowlevel::slot<T> result;
    std::exception_ptr error;
    {
      [[maybe_unused]] const stop_link link(stop::get_stop_token(ex::get_env(receiver_)), canceller{&task_});
      error = co_await lowlevel::settle(std::move(body_), result);
    }
    if (!error) {
      if constexpr (std::is_void_v<T>) {
        ex::set_value(std::move(receiver_));
      } else {
        ex::set_value(std::move(receiver_), result.take());
      }
    } else if (lowlevel::is_cancellation(error)) {
      ex::set_stopped(std::move(receiver_));
    } else {
      ex::set_error(std::move(receiver_), std::move(error));
    }
  }

  task<T> body_;
  std::optional<lowlevel::spawner> on_;
  spawn_site site_;
  Receiver receiver_;
  join_handle<> task_;
};

}  // namespace execution_detail

/// See `as_sender`.
template <class T>
class [[nodiscard]] work_sender {
 public:
  using sender_concept = execution_detail::ex::sender_tag;

  work_sender(task<T> body, std::optional<lowlevel::spawner> on, spawn_site site) noexcept
      : body_(std::move(body)), on_(on), site_(site) {}

  template <class Self, class... Env>
  static consteval auto get_completion_signatures() noexcept {
    namespace ex = execution_detail::ex;
    return ex::completion_signatures<typename execution_detail::value_signature<T>::type,
                                     ex::set_error_t(std::exception_ptr), ex::set_stopped_t()>();
  }

  template <class Receiver>
  execution_detail::work_operation<T, Receiver> connect(Receiver receiver) && {
    body_.require_valid();
    return {std::move(body_), on_, site_, std::move(receiver)};
  }

 private:
  task<T> body_;
  std::optional<lowlevel::spawner> on_;
  spawn_site site_;
};

/// A sender that runs a task, an operation or a callable once, as a new task of `on`. It sends the result, or the
/// exception as an `std::exception_ptr`. A stop request cancels the task, and one that ends by cancellation is stopped.
template <lowlevel::work W>
work_sender<lowlevel::work_result<W>> as_sender(runtime& on, W&& what, spawn_site site = PLAIT_HERE) {
  return {lowlevel::as_task(std::forward<W>(what)), lowlevel::spawner(on), site};
}

/// The same on the runtime of the receiver's scheduler, or else of the task that starts it. With neither, it sends a
/// `std::logic_error`.
template <lowlevel::work W>
work_sender<lowlevel::work_result<W>> as_sender(W&& what, spawn_site site = PLAIT_HERE) {
  return {lowlevel::as_task(std::forward<W>(what)), std::nullopt, site};
}

}  // namespace plait::inline PLAIT_SENDERS
