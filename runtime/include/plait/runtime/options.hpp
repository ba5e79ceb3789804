#pragma once

#include <plait/runtime/lowlevel/compiler.hpp>
#include <plait/runtime/quantity.hpp>

#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>

namespace plait {

enum class poller_kind : std::uint8_t { automatic, io_uring, epoll };

/// Zero or `automatic` means: the environment, else work it out. A value out of range makes the runtime's constructor
/// throw `std::system_error(invalid_argument)`.
struct options {
  /// Tasks that run at once, up to 1,024. `PLAIT_PROCS`; else the least of the CPUs, the creating thread's affinity
  /// mask and the cgroup's quota.
  quantity procs = 0;
  /// The most worker threads; 10,000 by default.
  quantity max_threads = 0;
  /// `PLAIT_POLLER`; else io_uring where the kernel allows it.
  poller_kind poller = poller_kind::automatic;
  /// With false, only check points and marked blocking give up a processor.
  bool preemption = true;
  /// How long a task may compute without an await while woken work waits for its processor. Other tasks wait ten times
  /// as long. At least 100 µs. `PLAIT_TIME_SLICE`; else 200 µs.
  std::chrono::duration<double> time_slice{};
  /// What `top` and debuggers call the workers: at most 15 bytes; "plait-worker" by default.
  std::string thread_name{};  // NOLINT(*-redundant-member-init): or designated initialisers that omit it are warned of
  /// Called on each worker thread before its first task and after its last. Threads come and go with blocking calls,
  /// and several may be in a hook at once. An exception is logged.
  std::function<void()> on_thread_start{};  // NOLINT(*-redundant-member-init)
  std::function<void()> on_thread_stop{};   // NOLINT(*-redundant-member-init)
  /// Logs a task that holds its thread this long without an await, outside a marked call. `PLAIT_STALL`; else never.
  std::chrono::duration<double> stall_threshold{};
  /// The signal, such as `SIGUSR1`, on which the runtime logs its `dump()`. `PLAIT_DUMP_SIGNAL`; else none.
  int dump_signal = 0;
};

}  // namespace plait
