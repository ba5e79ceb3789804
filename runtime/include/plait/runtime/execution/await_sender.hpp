// `co_await sender` in a task. It returns what the sender sends: nothing, a value, or a tuple of several. An error is
// thrown, a `std::error_code` as a `std::system_error`. Wherever the sender completes, the task goes on in its runtime.
//
// Cancelled: it requests a stop, and waits for the sender. A value that comes all the same is returned. A sender that
// stops without that throws `system_error(operation_canceled)`.
#pragma once

#include <plait/runtime/execution/scheduler.hpp>

#include <tuple>

namespace plait::inline PLAIT_SENDERS::execution_detail {

/// The library counts every awaitable as a sender too, but those a task awaits as they are.
template <class S>
concept declared_sender = std::derived_from<typename std::remove_cvref_t<S>::sender_concept, ex::sender_tag>;

/// What an awaited sender can learn of the task.
struct task_env {
  stop::inplace_stop_token query(stop::get_stop_token_t /*query*/) const noexcept { return token; }
  runtime_scheduler query(ex::get_scheduler_t /*query*/) const noexcept { return scheduler; }
  runtime_scheduler query(ex::get_start_scheduler_t /*query*/) const noexcept { return scheduler; }
  runtime_scheduler query(ex::get_delegation_scheduler_t /*query*/) const noexcept { return scheduler; }

  stop::inplace_stop_token token;
  runtime_scheduler scheduler;
};

template <class... Values>
struct packed {
  using type = std::tuple<std::decay_t<Values>...>;
};
template <class Value>
struct packed<Value> {
  using type = std::decay_t<Value>;
};
template <>
struct packed<> {
  using type = void;
};

template <class... Ways>
struct only_way {
  static_assert(sizeof...(Ways) == 0, "this sender sends several kinds of values: await into_variant(sender)");
  using type = void;
};
template <class Way, class... Others>
  requires(std::same_as<typename Way::type, typename Others::type> && ...)
struct only_way<Way, Others...> : Way {};

template <class Sender>
using sent_value = typename ex::value_types_of_t<Sender, task_env, packed, only_way>::type;

/// What the task and the receiver share.
template <class T>
struct awaited_outcome {
  stop::inplace_stop_source stopping;
  lowlevel::doorbell done;
  lowlevel::slot<T> result;
  std::exception_ptr error;
  bool is_stopped = false;
};

template <class T>
class task_receiver {
 public:
  using receiver_concept = ex::receiver_tag;

  explicit task_receiver(awaited_outcome<T>& outcome) : outcome_(&outcome), scheduler_(plait::get_scheduler()) {}

  template <class... Values>
  void set_value([[maybe_unused]] Values&&... values) && noexcept {
    complete([&] {
      if constexpr (!std::is_void_v<T>) outcome_->result.put(T(std::forward<Values>(values)...));
    });
  }

  template <class Error>
  void set_error(Error&& error) && noexcept {
    complete([&] {
      if constexpr (std::same_as<std::decay_t<Error>, std::exception_ptr>) {
        outcome_->error = std::forward<Error>(error);
      } else if constexpr (std::same_as<std::decay_t<Error>, std::error_code>) {
        outcome_->error = std::make_exception_ptr(std::system_error(error));
      } else {
        outcome_->error = std::make_exception_ptr(std::forward<Error>(error));
      }
    });
  }

  void set_stopped() && noexcept {
    complete([&] { outcome_->is_stopped = true; });
  }

  task_env get_env() const noexcept { return {outcome_->stopping.get_token(), scheduler_}; }

 private:
  template <class Store>
  void complete(Store store) noexcept {
    try {
      store();
    } catch (...) {
      outcome_->error = std::current_exception();
    }
    outcome_->done.ring();
  }

  awaited_outcome<T>* outcome_;
  runtime_scheduler scheduler_;
};

}  // namespace plait::inline PLAIT_SENDERS::execution_detail

namespace plait::detail {

template <execution_detail::declared_sender Sender>
inline constexpr bool has_own_adapter<Sender> = true;

template <execution_detail::declared_sender Sender>
class [[nodiscard]] foreign_awaiter<Sender> : public lowlevel::native_awaiter {
  using value = execution_detail::sent_value<Sender>;
  using receiver = execution_detail::task_receiver<value>;

 public:
  explicit foreign_awaiter(Sender&& sender) noexcept  // NOLINT(*-rvalue-reference-param-not-moved)
      : sender_(std::addressof(sender)) {}

  bool await_ready() const noexcept { return false; }

  bool await_suspend(lowlevel::task_coroutine coroutine) {
    if (this_task::is_cancelled()) throw_cancelled();
    link_.emplace(this_task::stop_token(), stopper{&outcome_.stopping});
    execution_detail::ex::start(connected_.emplace(*this).operation);
    return outcome_.done.wait(false).await_suspend(coroutine);
  }

  value await_resume() {
    outcome_.done.wait(false).await_resume();
    link_.reset();  // waits for a request that another thread is still making
    if (outcome_.error) std::rethrow_exception(std::move(outcome_.error));
    if (outcome_.is_stopped && outcome_.stopping.stop_requested()) throw_cancelled();
    if (outcome_.is_stopped) throw_error(std::make_error_code(std::errc::operation_canceled), "the sender was stopped");
    return outcome_.result.take();
  }

 private:
  struct stopper {
    void operator()() const noexcept { source->request_stop(); }
    execution_detail::stop::inplace_stop_source* source;
  };

  /// An operation state cannot be moved.
  struct connection {
    explicit connection(foreign_awaiter& owner)
        : operation(execution_detail::ex::connect(static_cast<Sender&&>(*owner.sender_), receiver(owner.outcome_))) {}
    execution_detail::ex::connect_result_t<Sender, receiver> operation;
  };

  std::remove_reference_t<Sender>* sender_;
  execution_detail::awaited_outcome<value> outcome_;
  std::optional<connection> connected_;
  std::optional<std::stop_callback<stopper>> link_;
};

}  // namespace plait::detail
