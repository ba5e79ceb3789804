#pragma once

#include <plait/runtime.hpp>

#include "faults/faults.hpp"
#include "faults/scenario.hpp"

namespace plait::faults {

using namespace std::chrono_literals;

/// A scenario that is a task. Faults begin once its runtime has started, and last through the shutdown.
template <task<> (*Body)(), int Procs = 2, poller_kind Poller = poller_kind::automatic>
void armed() {
  runtime own({.procs = Procs, .poller = Poller});
  arm();
  own.block_on(Body());
}

/// Calls `f` when it is destroyed.
template <class F>
class [[nodiscard]] on_exit {
 public:
  explicit on_exit(F f) : f_(std::move(f)) {}
  on_exit(const on_exit&) = delete;
  on_exit& operator=(const on_exit&) = delete;
  ~on_exit() { f_(); }

 private:
  F f_;
};

}  // namespace plait::faults
