#pragma once

#include <plait/io/listener.hpp>
#include <plait/io/time_limit.hpp>
#include <plait/runtime/lowlevel/failure.hpp>
#include <plait/runtime/lowlevel/work.hpp>

namespace plait {

struct serve_options {
  /// The most handlers at once; further clients wait in the listener's backlog. Zero is no limit.
  quantity max_connections = 0;
  /// How long handlers may go on after the listener is closed, before they are cancelled. For ever by default.
  time_limit drain_timeout{};
};

namespace io_detail {

/// A handler with its type erased.
struct connection_handler {
  task<> (*start)(void* handler, descriptor_handle connection);
  void* handler;
};

task<> serve_connections(listener_base& listener, connection_handler handler, serve_options settings, spawn_site site);

class client_observer;

/// Tells the failures that a client caused from the others, in a handler's task and the tasks that it starts.
class served_client {
 public:
  void observe(descriptor_ref connection);

  /// Logs the exception being handled: at the debug level if the client caused it, and else as an error.
  void report_failure() const noexcept;

 private:
  client_observer* observer_ = nullptr;  // `scope_` owns it
  std::optional<lowlevel::failure_observer::scope> scope_;
};

template <class Stream, class Handler>
task<> handle_connection(void* handler, descriptor_handle connection) {
  served_client client;
  try {
    const descriptor_ref socket = connection.ref();
    Stream stream(std::move(connection));
    client.observe(socket);
    if constexpr (lowlevel::awaitable<std::invoke_result_t<Handler&, Stream>>) {
      static_cast<void>(co_await (*static_cast<Handler*>(handler))(std::move(stream)));
    } else {
      (*static_cast<Handler*>(handler))(std::move(stream));
    }
  } catch (const cancelled&) {
    throw;
  } catch (...) {
    client.report_failure();
  }
}

}  // namespace io_detail

/// Runs `handler(stream)` as a task of its own for each connection, until the listener, which it borrows, is closed and
/// the handlers have ended. One `handler` object serves them all, from several threads at once. Its exception ends only
/// its own connection, and is logged as an error unless that client caused it, by going away or by making a time-out
/// run out. When descriptors or memory run out, accepting pauses and resumes. Cancelled: so are the handlers, and it
/// waits for them.
template <std::derived_from<listener_base> Listener, std::invocable<typename Listener::stream_type> Handler>
task<> serve(Listener& listener PLAIT_LIFETIMEBOUND, Handler handler, serve_options settings = {},
             spawn_site site = PLAIT_HERE) {
  const io_detail::connection_handler erased{&io_detail::handle_connection<typename Listener::stream_type, Handler>,
                                             static_cast<void*>(std::addressof(handler))};
  co_await io_detail::serve_connections(listener, erased, settings, site);
}

}  // namespace plait
