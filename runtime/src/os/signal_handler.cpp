#include <plait/runtime/lowlevel/signal_handler.hpp>

namespace plait::lowlevel {
namespace {

/// The kernel keeps these flags for any signal, and heeds them only for SIGCHLD. Copies of plait share nothing else.
constexpr int chain_mark = SA_NOCLDSTOP | SA_NOCLDWAIT;

}  // namespace

bool signal_handler::install(int number, function handler, interrupted_by nesting) noexcept {
  return install(number, handler, nesting, 0);
}

bool signal_handler::install_in_chain(int number, function handler) noexcept {
  return install(number, handler, interrupted_by::other_signals, chain_mark);
}

bool signal_handler::install(int number, function handler, interrupted_by nesting, int flags) noexcept {
  number_ = number;
  handler_ = handler;
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK | flags;
  if (nesting == interrupted_by::nothing) sigfillset(&action.sa_mask);
  // In two calls, because the handler may run, and read `displaced_`, before the call that installs it has returned.
  struct sigaction replaced{};
  if (sigaction(number, nullptr, &displaced_) != 0 || sigaction(number, &action, &replaced) != 0) return false;
  if (replaced.sa_handler != displaced_.sa_handler) displaced_ = replaced;  // another thread has come between
  return true;
}

void signal_handler::restore() noexcept {
  if (is_installed()) sigaction(number_, &displaced_, nullptr);
}

bool signal_handler::is_installed() const noexcept {
  struct sigaction present{};
  return handler_ != nullptr && sigaction(number_, nullptr, &present) == 0 && present.sa_sigaction == handler_;
}

bool signal_handler::is_reached() const noexcept {
  struct sigaction present{};
  return handler_ != nullptr && sigaction(number_, nullptr, &present) == 0 &&
         (present.sa_sigaction == handler_ || (present.sa_flags & chain_mark) == chain_mark);
}

bool signal_handler::displaced_a_handler() const noexcept {
  return displaced_.sa_handler != SIG_DFL && displaced_.sa_handler != SIG_IGN;
}

void signal_handler::pass_on(siginfo_t* info, void* context) const noexcept {
  if (!displaced_a_handler()) return;
  if ((displaced_.sa_flags & SA_SIGINFO) != 0) {
    displaced_.sa_sigaction(number_, info, context);
  } else {
    displaced_.sa_handler(number_);
  }
}

}  // namespace plait::lowlevel
