#pragma once

#include <plait/runtime/execution/bulk.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/this_task.hpp>

namespace plait::inline PLAIT_SENDERS {
namespace execution_detail {

template <class Env>
concept stoppable_env = !stop::unstoppable_token<stop::stop_token_of_t<Env>>;

/// It has no error, and is stopped only if its receiver can ask for that: `task` and `affine` require such a scheduler.
template <class Receiver>
class schedule_operation {
 public:
  using operation_state_concept = ex::operation_state_tag;

  schedule_operation(lowlevel::spawner on, spawn_site site, Receiver receiver)
      : on_(on), site_(site), receiver_(std::move(receiver)) {}
  schedule_operation(schedule_operation&&) = delete;

  void start() & noexcept {
    try {
      const lowlevel::spawner on = on_;
      on.spawn(run(), site_);
      return;
    } catch (...) {
      lowlevel::log_current_exception("a sender could not be scheduled");
    }
    complete(true);
  }

 private:
  task<> run() {
    complete(this_task::is_cancelled());  // only by the runtime's shutdown
    co_return;
  }

  void complete([[maybe_unused]] bool runtime_ends) noexcept {
    if constexpr (stoppable_env<ex::env_of_t<Receiver>>) {
      if (runtime_ends || stop::get_stop_token(ex::get_env(receiver_)).stop_requested())
        return ex::set_stopped(std::move(receiver_));
    }
    ex::set_value(std::move(receiver_));
  }

  lowlevel::spawner on_;
  spawn_site site_;
  Receiver receiver_;
};

class schedule_sender;

}  // namespace execution_detail

/// A scheduler that runs each piece of work as a task of a runtime, which must outlive its use. `bulk` with a parallel
/// policy runs on every free processor.
class runtime_scheduler {
  using value = execution_detail::ex::set_value_t;

 public:
  using scheduler_concept = execution_detail::ex::scheduler_tag;

  runtime_scheduler(lowlevel::spawner on, spawn_site site) noexcept : on_(on), site_(site) {}

  execution_detail::schedule_sender schedule() const noexcept;
  bool operator==(const runtime_scheduler& other) const noexcept { return on_ == other.on_; }

  static constexpr auto query(execution_detail::ex::get_forward_progress_guarantee_t /*query*/) noexcept {
    return execution_detail::ex::forward_progress_guarantee::parallel;
  }
  template <class... Env>
  runtime_scheduler query(execution_detail::ex::get_completion_scheduler_t<value> /*query*/,
                          const Env&... /*env*/) const noexcept {
    return *this;
  }
  template <class... Env>
  static execution_detail::runtime_domain query(execution_detail::ex::get_completion_domain_t<value> /*query*/,
                                                const Env&... /*env*/) noexcept {
    return {};
  }

  // For the adapter.
  lowlevel::spawner spawner() const noexcept { return on_; }
  spawn_site site() const noexcept { return site_; }

 private:
  lowlevel::spawner on_;
  spawn_site site_;
};

class [[nodiscard]] execution_detail::schedule_sender {
 public:
  using sender_concept = ex::sender_tag;

  explicit schedule_sender(runtime_scheduler on) noexcept : on_(on) {}

  template <class Self, class Env>
  static consteval auto get_completion_signatures() noexcept {
    if constexpr (stoppable_env<Env>) {
      return ex::completion_signatures<ex::set_value_t(), ex::set_stopped_t()>();
    } else {
      return ex::completion_signatures<ex::set_value_t()>();
    }
  }

  /// The scheduler answers the queries of where it completes.
  runtime_scheduler get_env() const noexcept { return on_; }

  template <class Receiver>
  schedule_operation<Receiver> connect(Receiver receiver) const
      noexcept(std::is_nothrow_move_constructible_v<Receiver>) {
    return {on_.spawner(), on_.site(), std::move(receiver)};
  }

 private:
  runtime_scheduler on_;
};

inline execution_detail::schedule_sender runtime_scheduler::schedule() const noexcept {
  return execution_detail::schedule_sender(*this);
}

inline runtime_scheduler get_scheduler(runtime& on, spawn_site site = PLAIT_HERE) noexcept {
  return {lowlevel::spawner(on), site};
}

/// For the runtime of the calling task. Throws `std::logic_error` outside one.
inline runtime_scheduler get_scheduler(spawn_site site = PLAIT_HERE) { return {lowlevel::spawner::current(), site}; }

}  // namespace plait::inline PLAIT_SENDERS
