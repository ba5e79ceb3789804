// Signal masks.
#pragma once

#include <pthread.h>

#include <csignal>

namespace plait::detail {

inline sigset_t all_signals() noexcept {
  sigset_t all;
  sigfillset(&all);
  return all;
}

/// Sets the calling thread's signal mask while it lives. A thread that is created meanwhile inherits that mask.
class signal_mask_guard {
 public:
  explicit signal_mask_guard(const sigset_t& mask) noexcept { pthread_sigmask(SIG_SETMASK, &mask, &saved_); }
  signal_mask_guard(const signal_mask_guard&) = delete;
  signal_mask_guard& operator=(const signal_mask_guard&) = delete;
  ~signal_mask_guard() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }

 private:
  sigset_t saved_{};
};

}  // namespace plait::detail
