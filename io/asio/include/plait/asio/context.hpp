#pragma once

#include <plait/asio/detail/scheduler_link.hpp>
#include <plait/asio/executor.hpp>
#include <plait/runtime/log.hpp>

namespace plait::inline PLAIT_ASIO_FLAVOUR {

/// An Asio execution context over a runtime, in the place of an `asio::thread_pool`. Asio's own timers and sockets work
/// on it. The runtime must outlive it, and it must outlive its I/O objects, except those that pending handlers own.
///
/// With a `concurrency`, at most that many handlers have started and not ended, and they start in order. Below 1 it
/// throws `system_error(invalid_argument)`. With none, each handler is a job of the runtime, and none stalls another.
class asio_context : public asio_detail::net::execution_context {
 public:
  using executor_type = asio_executor;

  explicit asio_context(runtime& on) : asio_context(lowlevel::spawner(on), std::nullopt) {}
  asio_context(runtime& on, quantity concurrency) : asio_context(lowlevel::spawner(on), concurrency) {}
  /// On the runtime of the calling task. Outside a task, on a runtime of its own.
  asio_context() : asio_context(calling_runtime(), std::nullopt) {}
  /// On a runtime of its own.
  explicit asio_context(quantity concurrency) : asio_context(std::nullopt, concurrency) {}
  /// The same, for an Asio whose contexts take a `service_maker`.
  template <class Maker>
    requires std::constructible_from<execution_context, const Maker&>
  asio_context(quantity concurrency, const Maker& services) : asio_context(std::nullopt, concurrency, services) {}
  asio_context(const asio_context&) = delete;
  asio_context& operator=(const asio_context&) = delete;

  /// With a runtime of its own, it calls `stop` and `join`. On a shared one it waits for the functions that have been
  /// submitted, though not for outstanding work. Then it destroys the other handlers uncalled. No handler may call it.
  ~asio_context() {
    pool_->close();
    link_.stop();
    shutdown();  // here, because the services use the members
    pool_->finish();
    destroy();
  }

  executor_type get_executor() noexcept { return asio_executor(*this); }
  executor_type executor() noexcept { return asio_executor(*this); }

  /// Blocks until no handler, pending operation, work guard or tracked executor is left; after `stop`, only until the
  /// running handlers have ended. No handler runs afterwards. Throws `std::logic_error` inside one.
  void join() { pool_->join(); }
  void wait() { pool_->join(); }
  /// No handler starts after this. It does not wait. Threads: any.
  void stop() noexcept { pool_->stop(); }
  /// Raises the concurrency by one, and blocks until the context has stopped or been joined.
  void attach() { pool_->attach(); }

 private:
  friend asio_detail::scheduler_link;
  friend io_detail::handler_pool& asio_detail::pool_of(asio_context& context) noexcept;
  friend void asio_detail::on_first_work(asio_context& context) noexcept;

  template <class... Maker>
  asio_context(std::optional<lowlevel::spawner> on, std::optional<quantity> concurrency, const Maker&... services)
      : execution_context(services...),
        pool_(io_detail::handler_pool::create(this, on, concurrency)),
        link_(*this, *pool_) {}

  static std::optional<lowlevel::spawner> calling_runtime() {
    return lowlevel::running_task() != nullptr ? std::optional(lowlevel::spawner::current()) : std::nullopt;
  }
  static asio_detail::scheduler_link& link_of(execution_context& context) noexcept {
    return static_cast<asio_context&>(context).link_;
  }

  io_detail::handler_pool::owner pool_;
  asio_detail::scheduler_link link_;
};

inline io_detail::handler_pool& asio_detail::pool_of(asio_context& context) noexcept { return *context.pool_; }

inline void asio_detail::on_first_work(asio_context& context) noexcept {
  try {
    context.link_.ensure_connected();
  } catch (const std::exception&) {
    lowlevel::log_current_exception("an asio_context cannot complete Asio's operations yet");
  }
}

}  // namespace plait::inline PLAIT_ASIO_FLAVOUR
