#pragma once

#include <plait/io/buffered_writer.hpp>
#include <plait/runtime/lowlevel/condition_operation.hpp>

#include <mutex>

namespace plait::http::internal {

/// Lets a connection gather output without holding it back for long. Before the connection's task runs users' code,
/// which may wait, it lends the writer to a second task, which flushes it if it is still lent a moment later.
class delayed_flush {
 public:
  explicit delayed_flush(buffered_writer& out) noexcept : out_(out) {}

  /// For the connection's task, which must not touch the writer between these two.
  void lend() {
    if (out_.size() == 0) return;
    set_lent(true);
    if (!wanted_.is_ready()) wanted_.set();
  }
  void reclaim() {
    if (lent_) set_lent(false);
  }

  /// For the second task: waits until a flush may be wanted.
  auto wanted() const noexcept { return lowlevel::condition_wait<lowlevel::event_flag>(wanted_); }
  /// Flushes as far as that needs no wait; false if something is left. A failure is for the next flush to meet.
  bool flush() {
    const std::lock_guard guard(mutex_);
    wanted_.reset();
    return !lent_ || out_.flush().try_complete();
  }

 private:
  void set_lent(bool lent) {
    const std::lock_guard guard(mutex_);
    lent_ = lent;
  }

  buffered_writer& out_;
  lowlevel::event_flag wanted_;
  std::mutex mutex_;
  bool lent_ = false;  // only the connection's task changes it
};

}  // namespace plait::http::internal
