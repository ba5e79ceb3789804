#pragma once

#include <plait/asio/detail/handler_pool.hpp>
#include <plait/io/detail/descriptor.hpp>

#include <thread>

namespace plait::io_detail {

/// Polls Asio's reactor whenever its epoll set has events. That set is a member of the runtime's own, so the worker
/// that hears of an event also runs its handler. The runtime's shutdown ends the watching task, and other tasks may
/// still need Asio to unwind, so a thread then takes over.
class reactor_watch {
 public:
  reactor_watch(const reactor_watch&) = delete;
  reactor_watch& operator=(const reactor_watch&) = delete;

  /// After the pool has closed. Waits until nobody polls.
  void stop() noexcept;

 protected:
  explicit reactor_watch(handler_pool& pool) noexcept : pool_(&pool) {}
  ~reactor_watch() = default;

  handler_pool& pool() const noexcept { return *pool_; }
  /// Once only.
  void start(int epoll_set);

 private:
  class poll_operation;

  /// Submits a handler for each event. True if events may be left.
  virtual bool poll(bool block) noexcept = 0;
  /// Ends the present or the next blocking `poll`.
  virtual void unblock() noexcept = 0;

  task<> watch();

  handler_pool* pool_;
  descriptor_handle epoll_set_;
  join_handle<> task_;
  std::thread thread_;
};

}  // namespace plait::io_detail
