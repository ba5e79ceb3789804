// Asio at its fastest, for the peer and the microbenchmarks.
#pragma once

// Older Asio uses std::exchange without including it.
#include <utility>
// Keep first.
#include <asio.hpp>
#include <asio/experimental/concurrent_channel.hpp>
#include <atomic>
#include <chrono>
#include <memory>

#if ASIO_VERSION < 102400
#include <asio/experimental/as_tuple.hpp>
#endif

namespace benchmarks::with_asio {

// A concrete executor type spares Asio the cost of its type-erased default.
using executor = asio::io_context::executor_type;
template <class T = void>
using task = asio::awaitable<T, executor>;
using channel = asio::experimental::concurrent_channel<executor, void(std::error_code, long)>;
using timer =
    asio::basic_waitable_timer<std::chrono::steady_clock, asio::wait_traits<std::chrono::steady_clock>, executor>;
using tcp_socket = asio::basic_stream_socket<asio::ip::tcp, executor>;
using acceptor = asio::basic_socket_acceptor<asio::ip::tcp, executor>;

#if ASIO_VERSION >= 102400
constexpr auto awaited = asio::deferred;  // Saves a frame for each operation.
constexpr auto awaited_as_tuple = asio::as_tuple(awaited);
#else
constexpr asio::use_awaitable_t<executor> awaited;
constexpr auto awaited_as_tuple = asio::experimental::as_tuple(awaited);
#endif

/// Starts `body(0)` to `body(tasks - 1)` and waits for all of them.
template <class Body>
task<> each(executor where, long tasks, Body body) {
  struct join {
    join(const executor& home, long count) : left(count), done(home, 1) {}
    std::atomic<long> left;
    channel done;
  };
  const auto shared = std::make_shared<join>(where, tasks);
  for (long i = 0; i < tasks; ++i) {
    asio::co_spawn(where, body(i), [&state = *shared, weak = std::weak_ptr(shared)](const std::exception_ptr&) {
      if (--state.left == 0) weak.lock()->done.try_send(std::error_code{}, 0);
    });
  }
  co_await shared->done.async_receive(awaited);
}

}  // namespace benchmarks::with_asio
