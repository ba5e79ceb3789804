#include <plait/io/serve.hpp>
#include <plait/runtime/as_result.hpp>
#include <plait/runtime/lowlevel/holdup.hpp>
#include <plait/runtime/lowlevel/poller.hpp>
#include <plait/runtime/scope.hpp>

#include "descriptor/descriptor.hpp"
#include "sockets/rescue_queue.hpp"

namespace plait::io_detail {
namespace {

bool is_shortage(std::error_code code) noexcept {
  using enum std::errc;
  // The last is epoll's word for too many watches.
  constexpr std::array causes{too_many_files_open, too_many_files_open_in_system, no_buffer_space, not_enough_memory,
                              no_space_on_device};
  return std::ranges::any_of(causes, [&](std::errc cause) { return code == cause; });
}

}  // namespace

class server {
 public:
  server(listener_base& listener, connection_handler handler, serve_options settings, spawn_site site)
      : listener_(listener.ref()),
        claim_(rescue_queue_of(listener)),
        handler_(handler),
        settings_(settings),
        site_(site) {}

  /// Whichever of the two ends first, the service or the time for draining, cancels the other.
  task<> run() {
    return scope(
        [this](task_group& both) {
          both.spawn(serve_all(both), site_);
          both.spawn(limit_drain(both), site_);
        },
        site_);
  }

 private:
  static std::shared_ptr<rescue_queue> rescue_queue_of(const listener_base& listener) {
    if (!listener.rescue_queue_)
      throw io_error(io_errc::closed, "serve a listener that was moved from or never bound", {});
    return listener.rescue_queue_;
  }

  task<> serve_all(task_group& both) {
    const quantity limit = settings_.max_connections == 0 ? quantity(SIZE_MAX) : settings_.max_connections;
    co_await scope(limit, [this](task_group& handlers) { return accept_all(handlers); }, site_);
    both.cancel();
  }

  task<> limit_drain(task_group& both) const {
    co_await closed_operation(listener_);
    sleep_operation limit = sleep(settings_.drain_timeout.span());
    if (settings_.drain_timeout.span() > lowlevel::holdup_patience) {
      co_await sleep(lowlevel::holdup_patience);
      lowlevel::report_holdup(lowlevel::runtime_serial(),
                              "serve is still draining, since handlers have not ended (drain_timeout bounds that)");
    }
    co_await limit;
    both.cancel();
  }

  task<> accept_all(task_group& handlers) {
    for (back_off shortage;;) {
      if (settings_.max_connections != 0) co_await handlers.vacancy();
      result<descriptor_handle> next = co_await as_result(accept_operation<descriptor_handle>(listener_));
      if (next) {
        start(handlers, std::move(*next));
        shortage = {};
      } else if (next.error() == io_errc::closed) {
        break;
      } else {
        survive(next.error());
        co_await shortage.pause();
      }
    }
    for (descriptor_handle& waiting : claim_.take()) start(handlers, std::move(waiting));
  }

  void start(task_group& handlers, descriptor_handle connection) const {
    try {
      handler_.start(handler_.handler, std::move(connection), handlers, site_);
    } catch (const std::bad_alloc&) {
      lowlevel::log(lowlevel::log_level::warning, "serve: no memory for a connection, which is closed");
    }
  }

  /// Throws `cause` unless it may pass.
  void survive(std::error_code cause) {
    const auto error = [&] { return std::system_error(cause, "accept on " + name_of(listener_)); };
    if (!is_shortage(cause)) throw error();
    const steady_clock::time_point now = steady_clock::now();
    if (now < next_warning_) return;
    next_warning_ = now + std::chrono::minutes(1);
    try {
      lowlevel::log(lowlevel::log_level::warning, std::string(error().what()) + "; new clients wait");
    } catch (const std::bad_alloc&) {
      lowlevel::log(lowlevel::log_level::warning, "serve: no memory; new clients wait");
    }
  }

  descriptor_ref listener_;
  rescue_queue::claim claim_;
  connection_handler handler_;
  serve_options settings_;
  spawn_site site_;
  steady_clock::time_point next_warning_;
};

task<> serve_connections(listener_base& listener, connection_handler handler, serve_options settings, spawn_site site) {
  if (settings.max_connections < 0) throw io_error(io_status(EINVAL), "serve with a negative max_connections", {});
  server serving(listener, handler, settings, site);
  co_await serving.run();
}

}  // namespace plait::io_detail
