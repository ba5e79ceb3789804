#pragma once

#include <csignal>

namespace plait::lowlevel {

/// A handler that a library puts on one signal of the process, with the action that it displaced. Calls of `install`
/// and `restore` must not overlap; the rest is async-signal-safe.
class signal_handler {
 public:
  using function = void (*)(int number, siginfo_t* info, void* context);

  /// What may interrupt the handler. With `nothing`, preemption cannot stop its thread half-way.
  enum class interrupted_by : bool { other_signals, nothing };

  /// The handler runs on the alternate stack, if there is one, and restarts the calls that it interrupts. False, with
  /// `errno` set, if the system refuses.
  bool install(int number, function handler, interrupted_by nesting = interrupted_by::other_signals) noexcept;
  /// The same for a handler that is never removed, and calls `pass_on` for every signal that is not its own. Those that
  /// it displaces, in other copies of plait, can tell. Not for `SIGCHLD`.
  bool install_in_chain(int number, function handler) noexcept;
  /// Puts the displaced action back, unless the program has installed another since.
  void restore() noexcept;

  /// False before `install`, and once another action has replaced it.
  bool is_installed() const noexcept;
  /// The same, but true also if its replacement was installed in a chain.
  bool is_reached() const noexcept;
  /// Whether the displaced action was a function.
  bool displaced_a_handler() const noexcept;
  /// Calls that function, if there is one.
  void pass_on(siginfo_t* info, void* context) const noexcept;

 private:
  bool install(int number, function handler, interrupted_by nesting, int flags) noexcept;

  int number_ = 0;
  function handler_ = nullptr;
  struct sigaction displaced_{};
};

}  // namespace plait::lowlevel
