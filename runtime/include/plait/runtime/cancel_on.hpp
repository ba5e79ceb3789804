#pragma once

#include <plait/runtime/lowlevel/children.hpp>

#include <stop_token>

namespace plait {
namespace detail {

template <class T>
task<T> run_until_stopped(std::stop_token stop, task<T> body, spawn_site site) {
  lowlevel::children children;
  slot<T> result;
  children.start_body(std::move(body), result, site);
  // Its destructor waits for a call that another thread is still making.
  const std::stop_callback link(std::move(stop), [&children] { children.cancel(); });
  co_await children.join();
  if (children.interrupted()) children.throw_interrupted();
  co_return result.take();
}

}  // namespace detail

/// Awaits `what`. Once a stop is requested, from any thread, cancels it, waits for it to unwind, and throws
/// `std::system_error(operation_canceled)`. Work that completes all the same returns its result.
template <lowlevel::work W>
auto cancel_on(std::stop_token stop, W&& what, spawn_site site = PLAIT_HERE) {
  return detail::run_until_stopped(std::move(stop), lowlevel::as_task(std::forward<W>(what)), site);
}

}  // namespace plait
