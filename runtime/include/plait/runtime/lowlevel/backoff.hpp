#pragma once

namespace plait::lowlevel {

/// Waits for another thread to finish a few instructions: `for (backoff wait; !ready();) wait.pause();`.
class backoff {
 public:
  /// The first calls spin for longer and longer, the next yield the CPU, and the rest sleep for 20 µs. It leaves
  /// `errno` as it was, and is async-signal-safe.
  void pause() noexcept;

 private:
  int round_ = 0;
};

}  // namespace plait::lowlevel
