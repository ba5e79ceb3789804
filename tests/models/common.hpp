#pragma once

#include <plait/runtime/spawn.hpp>

#include "checker/checker.hpp"
#include "core/runtime_core.hpp"

namespace model {

/// One of the values from `least` to `most`.
inline int between(int least, int most) noexcept {
  return least + static_cast<int>(choose(static_cast<unsigned>(most - least + 1)));
}

/// A real runtime, with its workers and the thread that creates them. Unless `with_monitor` is set, nothing makes up
/// for a lost wake-up.
class runtime {
 public:
  explicit runtime(int procs, bool preemption = false)
      : core_(new plait::detail::runtime_core({.procs = procs,
                                               .procs_chosen = true,
                                               .max_threads = procs + 3,
                                               .poller = plait::poller_kind::epoll,
                                               .preemption = preemption,
                                               .time_slice = 50 * plait::detail::microsecond})) {}

  plait::detail::scheduler& shared() const noexcept { return core_->shared(); }
  void set_procs(int procs) const { core_->set_procs(procs); }
  void wait_idle() const noexcept { shared().roots().wait_until_all_finished(); }

  template <class Work>
  auto spawn(Work work) const {
    return plait::detail::spawn_on(shared(), PLAIT_HERE, std::move(work));
  }

 private:
  std::unique_ptr<plait::detail::runtime_core> core_;
};

/// Plain counts, so that whoever adds to one must be ordered after its maker and before its reader.
template <int Size>
class tally {
 public:
  static constexpr int size = Size;

  int* entry(int index) { return &counts_.at(static_cast<std::size_t>(index)); }
  void add(int index) { ++*entry(index); }
  void require_each_once() const {
    for (const int count : counts_) require(count == 1, count == 0 ? "something was lost" : "something came twice");
  }

 private:
  std::array<int, Size> counts_{};
};

}  // namespace model
