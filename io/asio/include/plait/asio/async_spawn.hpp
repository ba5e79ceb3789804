#pragma once

#include <plait/asio/detail/completion.hpp>

namespace plait::inline PLAIT_ASIO_FLAVOUR {
namespace asio_detail {

template <class T>
struct spawn_signature {
  using type = void(std::exception_ptr, T);
};
template <>
struct spawn_signature<void> {
  using type = void(std::exception_ptr);
};

template <class T, class Completion, class Work>
task<> run_for_asio(task<T> body, Completion done, [[maybe_unused]] Work work) {
  lowlevel::slot<T> result;
  std::exception_ptr error = co_await lowlevel::settle(std::move(body), result);
  if (lowlevel::is_cancellation(error)) error = std::make_exception_ptr(system_error(net::error::operation_aborted));
  if constexpr (std::is_void_v<T>) {
    done.dispatch(std::move(error));
  } else {
    const bool failed = static_cast<bool>(error);
    done.dispatch(std::move(error), failed ? T() : result.take());
  }
}

/// `make_work` returns what the task holds while it lives.
template <class MakeWork, class W, class Token>
auto async_spawn_on(lowlevel::spawner on, MakeWork make_work, W&& what, Token&& token,  // NOLINT(*-missing-std-forward)
                    spawn_site site) {
  using value = lowlevel::work_result<W>;
  static_assert(std::is_void_v<value> || std::default_initializable<value>,
                "Asio passes a value along with a failure: return a std::optional or a pointer");
  const auto start = [on, make_work, site](auto handler, task<value> body) {
    const auto slot = net::get_associated_cancellation_slot(handler);
    completion done(std::move(handler), net::system_executor());
    spawn_cancellable(on, slot, net::cancellation_type::terminal,
                      run_for_asio(std::move(body), std::move(done), make_work()), site);
  };
  return net::async_initiate<Token, typename spawn_signature<value>::type>(start, token,
                                                                           lowlevel::as_task(std::forward<W>(what)));
}

}  // namespace asio_detail

/// Spawns a task, an operation or a callable as an Asio operation, with any completion token. The signature is that of
/// `co_spawn`: `void(std::exception_ptr, T)`. The handler runs on its own executor, or else in the task.
/// Terminal cancellation cancels the task; one that ends by it returns Asio's `system_error(operation_aborted)`.
template <lowlevel::work W, class Token>
auto async_spawn(runtime& on, W&& what, Token&& token, spawn_site site = PLAIT_HERE) {
  return asio_detail::async_spawn_on(
      lowlevel::spawner(on), [] { return std::monostate(); }, std::forward<W>(what), std::forward<Token>(token), site);
}

/// The same on the runtime of a context, whose `join` then waits for the task.
template <lowlevel::work W, class Token>
auto async_spawn(asio_context& on, W&& what, Token&& token, spawn_site site = PLAIT_HERE) {
  const auto make_work = [&on] {
    return on.get_executor().require(asio_detail::net::execution::outstanding_work_t::tracked_t());
  };
  return asio_detail::async_spawn_on(asio_detail::pool_of(on).spawner(), make_work, std::forward<W>(what),
                                     std::forward<Token>(token), site);
}

}  // namespace plait::inline PLAIT_ASIO_FLAVOUR
