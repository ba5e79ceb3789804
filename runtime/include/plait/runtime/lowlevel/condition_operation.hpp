#pragma once

#include <plait/runtime/lowlevel/operation.hpp>
#include <plait/runtime/lowlevel/wait_queue.hpp>

namespace plait::lowlevel {

/// The base of an operation that waits until `source.is_ready()`, which must need no lock. The source becomes ready
/// under the lock of its `queue()`, a `wait_queue`, and wakes every waiter. `Derived` supplies `reason` and `take`.
template <class Derived, class Source>
class condition_operation : public stateless_operation<Derived> {
 public:
  explicit condition_operation(Source& source) noexcept : source_(&source) {}

  bool attempt() const noexcept { return source_->is_ready(); }
  bool enlist() noexcept {
    return source_->queue().enlist_unless(*this, [this] { return attempt(); });
  }
  void delist() noexcept { source_->queue().delist(*this); }

 protected:
  Source& source() const noexcept { return *source_; }

 private:
  Source* source_;
};

/// A `condition_operation` that has no result.
template <class Source>
class [[nodiscard]] condition_wait : public condition_operation<condition_wait<Source>, const Source> {
 public:
  static constexpr wait_reason reason = wait_reason::event;
  explicit condition_wait(const Source& source) noexcept : condition_wait::condition_operation(source) {}
  static bool consumed() noexcept { return false; }
  static void take() noexcept {}
};

}  // namespace plait::lowlevel
