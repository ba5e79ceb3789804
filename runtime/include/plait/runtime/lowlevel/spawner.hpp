#pragma once

#include <plait/runtime/runtime.hpp>

namespace plait::lowlevel {

/// While it lives, `runtime::wait_idle` does not wait for the running task, which must be one that `spawn` started. It
/// is for a library's task that waits for events as long as the library is in use. Shutdown still cancels and awaits
/// it.
class resident_task {
 public:
  resident_task();
  resident_task(const resident_task&) = delete;
  resident_task& operator=(const resident_task&) = delete;
  ~resident_task();

 private:
  detail::scheduler* scheduler_;
};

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

  /// The same for work that answers an event, such as a socket's. It waits behind nothing that the caller has spawned,
  /// inherits no task-local value, and is woken work unless the caller is ordinary work.
  template <work W>
  auto spawn_for_event(W&& what, spawn_site site = PLAIT_HERE) const {
    const event_scope scope(*scheduler_);
    return spawn(std::forward<W>(what), site);
  }

  /// As `spawn`, but it stores the handle before the task can start, so the task may destroy `handle`.
  void spawn_into(join_handle<>& handle, task<> body, spawn_site site = PLAIT_HERE) const {
    auto& record = detail::make_record<detail::task_record>(site, std::move(body));
    handle = join_handle<>(record);
    detail::launch(*scheduler_, record);
  }

  int procs() const noexcept;
  bool operator==(const spawner&) const noexcept = default;

 private:
  /// Sets the caller's task and submission aside.
  class event_scope {
   public:
    explicit event_scope(detail::scheduler& target) noexcept;
    event_scope(const event_scope&) = delete;
    event_scope& operator=(const event_scope&) = delete;
    ~event_scope();

   private:
    detail::task_record* task_;
    std::uint16_t submission_;
  };

  explicit spawner(detail::scheduler& target) noexcept : scheduler_(&target) {}

  detail::scheduler* scheduler_;
};

}  // namespace plait::lowlevel
