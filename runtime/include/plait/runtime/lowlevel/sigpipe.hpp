#pragma once

#include <cerrno>
#include <csignal>
#include <cstdint>

namespace plait::lowlevel {

/// Makes a write of `wanted` bytes that has no MSG_NOSIGNAL, and swallows the SIGPIPE that it may raise. `call` returns
/// a count, or a negated `errno`.
template <class Call>
std::int64_t without_sigpipe(std::size_t wanted, Call call) noexcept {
  sigset_t only_sigpipe;
  sigset_t before;
  sigemptyset(&only_sigpipe);
  sigaddset(&only_sigpipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &only_sigpipe, &before);
  const std::int64_t result = call();
  // A call that has moved some bytes raises the signal too, and reports only the bytes.
  if (result == -EPIPE || (result >= 0 && static_cast<std::size_t>(result) < wanted)) {
    const timespec at_once{};
    sigtimedwait(&only_sigpipe, nullptr, &at_once);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return result;
}

}  // namespace plait::lowlevel
