#pragma once

#include <plait/runtime/runtime.hpp>

namespace plait::lowlevel {

/// A copyable reference to a runtime, which must outlive it, for a library that starts tasks from its own threads.
class spawner {
 public:
  explicit spawner(runtime& target) noexcept : scheduler_(&scheduler_of(target)) {}

  /// For the runtime of the calling task. Throws `std::logic_error` outside one.
  static spawner current() { return spawner(detail::this_scheduler()); }

  /// As `runtime::spawn`.
  template <work W>
  auto spawn(W&& what, spawn_site site = PLAIT_HERE) const {
    return detail::spawn_on(*scheduler_, site, std::forward<W>(what));
  }

  /// The same, but it stores the handle before the task can start, so the task may destroy `handle`.
  void spawn_into(join_handle<>& handle, task<> body, spawn_site site = PLAIT_HERE) const {
    auto& record = detail::make_record<detail::task_record>(site, std::move(body));
    handle = join_handle<>(record);
    detail::launch(*scheduler_, record);
  }

 private:
  explicit spawner(detail::scheduler& target) noexcept : scheduler_(&target) {}

  detail::scheduler* scheduler_;
};

}  // namespace plait::lowlevel
