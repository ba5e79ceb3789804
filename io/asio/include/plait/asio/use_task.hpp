// The completion token. Asio requires that the start of an operation, its intermediate handlers and its cancellation
// never overlap, so all three run in one place: in the awaiting task, or on the executor that the token names.
#pragma once

#include <plait/asio/detail/mailbox.hpp>
#include <plait/asio/flavour.hpp>
#include <plait/runtime/lowlevel/fallible.hpp>
#include <plait/runtime/this_task.hpp>

#include <tuple>

namespace plait::inline PLAIT_ASIO_FLAVOUR {

/// See `use_task`.
template <class Executor = void>
struct use_task_t {
  Executor executor;
};

template <>
struct use_task_t<void> {
  template <class Executor>
    requires(!std::derived_from<Executor, asio_detail::net::execution_context>)
  use_task_t<Executor> operator()(const Executor& executor) const {
    return {executor};
  }
  template <std::derived_from<asio_detail::net::execution_context> Context>
  auto operator()(Context& context) const {
    return (*this)(context.get_executor());
  }
};

/// Makes an Asio operation one that a task awaits: `co_await socket.async_read_some(buffer, use_task)`. It starts when
/// awaited. A leading error code is thrown as `std::system_error`, and a leading `exception_ptr` rethrown; the other
/// arguments are the result, in a tuple if there are several. An operation that Asio destroys unfinished throws
/// `system_error(operation_canceled)`.
/// Cancelled: sends the operation `cancellation_type::terminal`, and waits for it. If it completed all the same, it
/// returns its result.
/// Threads: its steps run in the task. `use_task(strand)` runs them on a strand, or on an `io_context` with one thread,
/// for an object that other code uses meanwhile.
inline constexpr use_task_t<> use_task;

namespace asio_detail {

/// Runs functions in the task that awaits an operation.
class task_executor {
 public:
  explicit task_executor(io_detail::mailbox& box) noexcept : box_(&box) {}

  template <class F>
  void execute(F&& f) const {
    box_->post(std::forward<F>(f));
  }
  static constexpr net::execution::blocking_t query(net::execution::blocking_t /*property*/) noexcept {
    return net::execution::blocking_t::never_t();
  }
  bool operator==(const task_executor&) const noexcept = default;
  io_detail::mailbox& box() const noexcept { return *box_; }

 private:
  io_detail::mailbox* box_;
};

/// What the task and the operation share. It lives in the task's frame.
template <class Arguments>
struct pending {
  io_detail::mailbox box;
  net::cancellation_signal cancellation;
  std::optional<Arguments> arguments;
};

template <class Arguments, class Executor>
class task_handler {
 public:
  using executor_type = Executor;
  using cancellation_slot_type = net::cancellation_slot;

  task_handler(pending<Arguments>& state, Executor executor) noexcept
      : state_(&state), work_(state.box), executor_(std::move(executor)), slot_(state.cancellation.slot()) {}

  executor_type get_executor() const noexcept { return executor_; }
  cancellation_slot_type get_cancellation_slot() const noexcept { return slot_; }

  template <class... Args>
  void operator()(Args&&... args) {
    state_->box.guard([&] { state_->arguments.emplace(std::forward<Args>(args)...); });
    work_.end();
  }

 private:
  pending<Arguments>* state_;
  io_detail::mailbox::work_guard work_;
  Executor executor_;
  net::cancellation_slot slot_;
};

template <class... Values>
auto pack(Values&... values) {
  if constexpr (sizeof...(Values) == 0) {
    return std::monostate();
  } else if constexpr (sizeof...(Values) == 1) {
    return (std::move(values), ...);
  } else {
    return std::tuple<Values...>(std::move(values)...);
  }
}

/// How the arguments of a handler divide into a failure and a result.
template <class... Args>
struct signature {
  using arguments = std::tuple<Args...>;
  using failure = void;
  using value = std::conditional_t<sizeof...(Args) == 0, void, decltype(pack(std::declval<Args&>()...))>;
  static auto take(Args&... values) { return pack(values...); }
};

template <class Failure, class... Args>
  requires(std::same_as<Failure, error_code> || std::same_as<Failure, std::error_code> ||
           std::same_as<Failure, std::exception_ptr>)
struct signature<Failure, Args...> {
  using arguments = std::tuple<Failure, Args...>;
  using failure = Failure;
  using value = typename signature<Args...>::value;
  static auto take(Failure& /*failure*/, Args&... values) { return pack(values...); }
};

/// Standalone Asio keeps `errno` values in a category of its own, which does not compare with `std::errc`.
inline std::error_code standard_code(const std::error_code& code) noexcept {
  const std::error_category& asios = net::error::get_system_category();
  return code.category() == asios ? std::error_code(code.value(), std::system_category()) : code;
}

inline bool is_abort(const std::error_code& code) noexcept {
  return standard_code(code) == std::errc::operation_canceled;
}

[[noreturn]] inline void rethrow_failure(const std::exception_ptr& error, bool cancelled) {
  try {
    std::rethrow_exception(error);
  } catch (const system_error& known) {
    if (cancelled && is_abort(known.code())) lowlevel::throw_cancelled();
    throw;
  }
}

template <class Signature>
typename lowlevel::fallible<typename Signature::value>::outcome conclude(pending<typename Signature::arguments>& state,
                                                                         bool cancelled) {
  using failure = typename Signature::failure;
  using outcome = typename lowlevel::fallible<typename Signature::value>::outcome;
  const auto fail = [cancelled](std::error_code code, const char* what) {
    if (cancelled && is_abort(code)) lowlevel::throw_cancelled();
    return outcome(std::in_place_index<1>, standard_code(code), what);
  };
  state.box.rethrow();
  if (!state.arguments)
    return fail(std::make_error_code(std::errc::operation_canceled), "Asio destroyed the operation unfinished");
  if constexpr (std::same_as<failure, std::exception_ptr>) {
    if (const failure& error = std::get<0>(*state.arguments)) rethrow_failure(error, cancelled);
  } else if constexpr (!std::is_void_v<failure>) {
    if (const failure& code = std::get<0>(*state.arguments)) return fail(code, "Asio operation");
  }
  return outcome(std::in_place_index<0>, std::apply(&Signature::take, *state.arguments));
}

/// Calls `step` on the token's executor. The task waits for that too.
template <class Executor, class Step>
void run_step([[maybe_unused]] const use_task_t<Executor>& token, io_detail::mailbox& box, Step step) {
  box.guard([&] {
    if constexpr (std::is_void_v<Executor>) {
      step();
    } else {
      net::dispatch(token.executor,
                    [work = io_detail::mailbox::work_guard(box), &box, step = std::move(step)]() mutable {
                      box.guard(Step(std::move(step)));
                      work.end();
                    });
    }
  });
}

template <class Signature, class Executor, class Initiation, class... Args>
lowlevel::fallible<typename Signature::value> await_operation(use_task_t<Executor> token, Initiation initiation,
                                                              Args... args) {
  if (this_task::is_cancelled()) lowlevel::throw_cancelled();
  pending<typename Signature::arguments> state;
  const auto make_handler = [&] {
    if constexpr (std::is_void_v<Executor>) {
      return task_handler(state, task_executor(state.box));
    } else {
      return task_handler(state, token.executor);
    }
  };
  run_step(token, state.box,
           [&, handler = make_handler()]() mutable { std::move(initiation)(std::move(handler), std::move(args)...); });
  const bool cancelled = !co_await state.box.serve(true);
  if (cancelled) {
    run_step(token, state.box, [&state] {
      if (!state.arguments) state.cancellation.emit(net::cancellation_type::terminal);
    });
    co_await state.box.serve(false);
  }
  co_return conclude<Signature>(state, cancelled);
}

template <class Signature, class Executor, class Initiation, class... Args>
lowlevel::fallible<typename Signature::value> initiate(use_task_t<Executor> token, Initiation initiation,
                                                       Args... args) {
  // A coroutine that `co_spawn` starts runs on its own executor whatever the handler's is, so it is cancelled there.
  if constexpr (std::is_void_v<Executor> && std::same_as<typename Signature::failure, std::exception_ptr> &&
                requires { initiation.get_executor(); }) {
    auto there = token(initiation.get_executor());
    return await_operation<Signature>(std::move(there), std::move(initiation), std::move(args)...);
  } else {
    return await_operation<Signature>(std::move(token), std::move(initiation), std::move(args)...);
  }
}

}  // namespace asio_detail
}  // namespace plait::inline PLAIT_ASIO_FLAVOUR

template <class Executor, class Result, class... Args>
class PLAIT_ASIO::async_result<plait::use_task_t<Executor>, Result(Args...)> {
  using signature = plait::asio_detail::signature<std::decay_t<Args>...>;

 public:
  using return_type = plait::lowlevel::fallible<typename signature::value>;

  template <class Initiation, class... InitiationArgs>
  static return_type initiate(Initiation initiation, plait::use_task_t<Executor> token, InitiationArgs... args) {
    return plait::asio_detail::initiate<signature>(std::move(token), std::move(initiation), std::move(args)...);
  }
};
