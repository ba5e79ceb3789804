#pragma once

#include <plait/runtime/spawn.hpp>

#include "checker/checker.hpp"
#include "runtime/src/scheduler.hpp"

namespace model {

/// One of the values from `least` to `most`.
inline int between(int least, int most) noexcept {
  return least + static_cast<int>(choose(static_cast<unsigned>(most - least + 1)));
}

/// A real runtime, with its workers and steward. Unless `with_monitor` is set, nothing makes up for a lost wake-up.
class runtime {
 public:
  explicit runtime(int procs, bool preemption = false)
      : core_(new plait::detail::scheduler({.procs = procs,
                                            .procs_chosen = true,
                                            .max_threads = procs + 3,
                                            .poller = plait::poller_kind::epoll,
                                            .preemption = preemption})) {}

  plait::detail::scheduler& core() const noexcept { return *core_; }

  template <class Work>
  auto spawn(Work work) const {
    return plait::detail::spawn_on(*core_, PLAIT_HERE, std::move(work));
  }

 private:
  std::unique_ptr<plait::detail::scheduler> core_;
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
