#pragma once

#include <plait/io/descriptor_stream.hpp>
#include <plait/io/listener.hpp>
#include <plait/io/time_limit.hpp>
#include <plait/runtime/lowlevel/failure.hpp>
#include <plait/runtime/scope.hpp>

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
  void (*start)(void* handler, descriptor_handle connection, task_group& handlers, spawn_site site);
  void* handler;
};

task<> serve_connections(listener_base& listener, connection_handler handler, serve_options settings, spawn_site site);

/// Tells the failures that a client caused from the others, in a handler's task and the tasks that it starts.
class served_client {
 public:
  explicit served_client(void* handler) noexcept : handler_(handler) {}
  /// Only before `start`.
  served_client(served_client&& other) noexcept : handler_(other.handler_) {}
  served_client& operator=(served_client&&) = delete;
  /// Takes the task's exception, and logs it: at the debug level if the client caused it, and else as an error.
  ~served_client();

  /// Call it in the handler's task. Returns the handler.
  void* start(const descriptor_stream& connection);

 private:
  // NOLINTBEGIN(readability-identifier-naming): it takes a private union's members for public ones
  union {  // so that the task's record fits in a smaller size class
    void* handler_;
    lowlevel::failure_observer::scope scope_;  // once `observing_`
  };
  // NOLINTEND(readability-identifier-naming)
  bool started_ = false;
  bool observing_ = false;
};

/// The callable of a handler's task. It lives in the task's record, so that a connection needs no frame but the
/// handler's own.
template <class Stream, class Handler>
struct connection_job {
  static void start(void* erased, descriptor_handle connection, task_group& handlers, spawn_site site) {
    handlers.spawn(connection_job{served_client(erased), Stream(std::move(connection))}, site);
  }

  decltype(auto) operator()() { return (*static_cast<Handler*>(client.start(stream)))(std::move(stream)); }

  served_client client;
  Stream stream;  // after `client`, so that it is closed while the task still counts as failed
};

}  // namespace io_detail

/// Runs `handler(stream)` as a task of its own for each connection, until the listener, which it borrows, is closed and
/// the handlers have ended. One `handler` object serves them all, from several threads at once. Its exception ends only
/// its own connection, and is logged as an error unless that client caused it, by going away or by making a time-out
/// run out. When descriptors or memory run out, accepting pauses and resumes. Cancelled: so are the handlers, and it
/// waits for them.
template <std::derived_from<listener_base> Listener, std::invocable<typename Listener::stream_type> Handler>
task<> serve(Listener& listener PLAIT_LIFETIMEBOUND, Handler handler, serve_options settings = {},
             spawn_site site = PLAIT_HERE) {
  const io_detail::connection_handler erased{&io_detail::connection_job<typename Listener::stream_type, Handler>::start,
                                             static_cast<void*>(std::addressof(handler))};
  co_await io_detail::serve_connections(listener, erased, settings, site);
}

}  // namespace plait
